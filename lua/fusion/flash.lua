-- `compiler`, after fusing each product-softmax-product so that its scores are never stored.

local BETWEEN = { elementwise = true, reduction = true, layout = true }

---All that follows from a product up to the next one, if that is attention. Exporters write softmax whole
---or in pieces, with any scaling, masking and casts around it.
---@param first graphcost.Node
---@param most integer
---@param readers_of table<graphcost.Node, graphcost.Node[]> Kept, as many products may lead to one node.
---@return graphcost.Node[]?
local function attention_from(first, most, readers_of)
  local group, seen, ops, last = { first }, {}, {}, nil
  for _, node in ipairs(group) do
    local readers = readers_of[node] or node.outputs[1].consumers
    readers_of[node] = readers
    for _, reader in ipairs(readers) do
      local family = reader.family
      if family == "matmul" and (last == nil or last == reader) then
        last = reader
      elseif not BETWEEN[family] or #group >= most then
        return nil
      elseif not seen[reader] then
        seen[reader], ops[reader.op], group[#group + 1] = true, true, reader
      end
    end
  end
  if last and (ops.softmax or (ops.exp and ops.reduce_sum)) then
    group[#group + 1] = last
    return group
  end
end

---Scores are a product of two activations. A router's logits also pass through a softmax, but have a param.
---@param node graphcost.Node
local function may_give_scores(node)
  local second = node.family == "matmul" and node.inputs[2]
  return second and not second.is_param
end

graphcost.fusion {
  name = "flash",
  base = "compiler",
  description = "as compiler, and attention without storing its scores",
  options = { max_attention_size = 16 },
  groups = function(graph, options)
    local groups, taken, readers_of = {}, {}, {}
    for _, node in ipairs(graph.nodes) do
      local group = may_give_scores(node) and not taken[node]
        and attention_from(node, options.max_attention_size, readers_of)
      if group and not taken[group[#group]] then
        groups[#groups + 1], taken[group[#group]] = group, true
      end
    end
    return groups
  end,
}
