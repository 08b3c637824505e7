graphcost.fusion {
  name = "elementwise",
  description = "connected elementwise nodes",
  shares_answers = true,
  fuse = function(producer, consumer)
    return producer.family == "elementwise" and consumer.family == "elementwise", "one of them is not elementwise"
  end,
}
