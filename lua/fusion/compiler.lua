-- What a tensor compiler fuses. A group is either a product with its elementwise tail, or a loop of
-- elementwise nodes with the reductions and layout changes that they touch.

local PRODUCT = { matmul = true, conv = true, attention = true }
local LOOP = { elementwise = true, reduction = true, layout = true }
local PICK = { negative_log_likelihood_loss = true, gather_elements = true }

---@param count table<graphcost.Family, integer>
local function products(count)
  return count.matmul + count.conv + count.attention
end

---@param node graphcost.Node
local function is_log_softmax(node)
  return node.op == "log_softmax" or node.op == "class_log_softmax"
end

---@param node graphcost.Node
local function widens_logits(node)
  local reader = node.op == "cast" and node.outputs[1].consumers[1]
  return reader and is_log_softmax(reader)
end

graphcost.fusion {
  name = "compiler",
  description = "elementwise nodes, with reductions, layouts or one product",
  joins = true,
  shares_answers = true,
  fuse = function(producer, consumer, edge)
    local from, to = producer.family, consumer.family
    if PRODUCT[to] then
      return false, "a product reads its operands from memory"
    elseif from == "reduction" and is_log_softmax(producer) and PICK[consumer.op] then
      return edge.gain_ms -- Cross-entropy picks from each row while it is at hand.
    elseif not LOOP[to] or not (LOOP[from] or PRODUCT[from]) then
      return false, "gathers and opaque operators run alone"
    elseif from == "reduction" and consumer.op == "rotary_embedding" then
      return false, "a rotation pairs values across a row, so it needs the whole row first"
    elseif from ~= "elementwise" and to ~= "elementwise" then
      return false, "neither is elementwise"
    end

    local head, tail = edge.producer_count, edge.consumer_count
    if products(tail) > 0 then
      return false, "the consumer is already in a product's tail"
    elseif tail.reduction + tail.layout > 0 and products(head) > 0 then
      return false, "only elementwise nodes may follow a product"
    elseif head.matmul > 1 and head.reduction == 0 then
      return false, "joined products have no tail"
    elseif products(head) > 0 and widens_logits(consumer) then
      return false, "the loss widens the logits as it reads them"
    end

    local gain = edge.gain_ms
    return gain > -1e-12 and gain, "the group would be slower than its parts"
  end,
}
