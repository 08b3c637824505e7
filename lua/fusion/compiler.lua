-- What a tensor compiler fuses. A group is either a product with its elementwise tail, or a loop of
-- elementwise nodes with the reductions and layout changes that they touch.

local PRODUCT = { matmul = true, conv = true, attention = true }
local LOOP = { elementwise = true, reduction = true, layout = true }
local LOG_SOFTMAX = { log_softmax = true, class_log_softmax = true }
local PICK = { negative_log_likelihood_loss = true, gather_elements = true }

---@param count table<graphcost.Family, integer>
local function products(count)
  return count.matmul + count.conv + count.attention
end

---@param node graphcost.Node
local function widens_logits(node)
  local reader = node.op == "cast" and node.outputs[1].consumers[1]
  return reader and LOG_SOFTMAX[reader.op]
end

---@param consumer graphcost.Node
---@param edge graphcost.Edge One of its groups has a product.
---@return string?
local function why_no_tail(consumer, edge)
  local head, tail = edge.producer_count, edge.consumer_count
  if products(tail) > 0 then
    return "the consumer is already in a product's tail"
  elseif tail.reduction + tail.layout > 0 then
    return "only elementwise nodes may follow a product"
  elseif head.matmul > 1 and head.reduction == 0 then
    return "joined products have no tail"
  elseif widens_logits(consumer) then
    return "the loss widens the logits as it reads them"
  end
end

graphcost.fusion {
  name = "compiler",
  description = "elementwise nodes, with reductions, layouts or one product",
  compiles = true,
  joins = true,
  shares_answers = true,
  fuse = function(producer, consumer, edge)
    local to = consumer.family
    if PRODUCT[to] then
      return false, "a product reads its operands from memory"
    end

    local from = producer.family
    if from == "reduction" and LOG_SOFTMAX[producer.op] and PICK[consumer.op] then
      return edge.gain_ms -- Cross-entropy picks from each row while it is at hand.
    elseif not LOOP[to] or not (LOOP[from] or PRODUCT[from]) then
      return false, "gathers and opaque operators run alone"
    elseif from == "reduction" and consumer.op == "rotary_embedding" then
      return false, "a rotation pairs values across a row, so it needs the whole row first"
    elseif from ~= "elementwise" and to ~= "elementwise" then
      return false, "neither is elementwise"
    end

    local refusal = (PRODUCT[from] or products(edge.count) > 0) and why_no_tail(consumer, edge)
    if refusal then
      return false, refusal
    end
    return "gain"
  end,
}
