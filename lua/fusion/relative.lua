-- Elementwise groups, judged by the relative model. A pair gains almost nothing in that model, so whole
-- chains are grown first and judged afterwards.

-- A search for a path gives up, and leaves the nodes apart, past this many other nodes or this many edges.
local MOST_SEARCHED, MOST_EDGES = 64, 512

---Each node's distinct producers, found when first asked for.
---@return table<graphcost.Node, graphcost.Node[]>
local function producer_lists()
  return setmetatable({}, {
    __index = function(lists, node)
      local list, seen = {}, {}
      for _, tensor in ipairs(node.inputs) do
        local producer = tensor and tensor.producer
        if producer and not seen[producer] then
          list[#list + 1], seen[producer] = producer, true
        end
      end
      lists[node] = list
      return list
    end,
  })
end

---Whether the nodes can run as one step: no path leaves them and comes back.
---@param nodes graphcost.Node[]
---@param group_of table<graphcost.Node, graphcost.Node[]>
---@param producers_of table<graphcost.Node, graphcost.Node[]>
local function can_run_together(nodes, group_of, producers_of)
  local inside, seen, queue, first = {}, {}, table.move(nodes, 1, #nodes, 1, {}), math.huge
  for _, node in ipairs(nodes) do
    inside[node], first = true, math.min(first, node.index)
  end
  local edges = 0
  for _, node in ipairs(queue) do
    edges = edges + #producers_of[node]
    if edges > MOST_EDGES then
      return false
    end
    for _, producer in ipairs(producers_of[node]) do
      if inside[producer] then
        if not inside[node] then
          return false
        end
      elseif not seen[producer] then
        -- Another group runs as one step, so all of it is upstream.
        local upstream = group_of[producer] or { producer }
        local matters = upstream[#upstream].index > first
        for _, other in ipairs(matters and upstream or {}) do
          seen[other], queue[#queue + 1] = true, other
        end
      end
    end
    if #queue > #nodes + MOST_SEARCHED then
      return false
    end
  end
  return true
end

---Each node joins its producers' groups, as long as there is room.
---@param graph graphcost.Graph
---@param max_size integer
local function grow_chains(graph, max_size)
  local group_of, producers_of = {}, producer_lists()
  for _, node in ipairs(graph.nodes) do
    if node.family == "elementwise" then
      local group = { node }
      group_of[node] = group
      for _, producer in ipairs(producers_of[node]) do
        local earlier = group_of[producer]
        if earlier and earlier ~= group and #earlier + #group <= max_size then
          local joined = table.move(group, 1, #group, #earlier + 1, { table.unpack(earlier) })
          if can_run_together(joined, group_of, producers_of) then
            group = joined
            for _, member in ipairs(group) do
              group_of[member] = group
            end
          end
        end
      end
    end
  end
  return group_of
end

graphcost.fusion {
  name = "relative",
  description = "elementwise groups that gain enough in the relative model",
  options = {
    min_benefit = 0.1, max_size = 8,
    memory_access_cost = 1, compute_cost = 0.1, kernel_launch_cost = 10, memory_bandwidth = 1e11,
  },
  groups = function(graph, options)
    local model = graphcost.fusion_model {
      memory_access_cost = options.memory_access_cost,
      compute_cost = options.compute_cost,
      kernel_launch_cost = options.kernel_launch_cost,
      memory_bandwidth = options.memory_bandwidth,
    }
    local group_of, groups = grow_chains(graph, options.max_size), {}
    for _, node in ipairs(graph.nodes) do
      local group = group_of[node]
      if group and #group > 1 and group[#group] == node then
        local elements = 0
        for _, member in ipairs(group) do
          elements = math.max(elements, member.outputs[1].elements)
        end
        if model:fusion_benefit(#group, elements) >= options.min_benefit then
          groups[#groups + 1] = group
        end
      end
    end
    return groups
  end,
  shares_answers = true,
  -- Only gives the reasons for what `groups` left apart.
  fuse = function(producer, consumer, edge, options)
    if producer.family ~= "elementwise" or consumer.family ~= "elementwise" then
      return false, "one of them is not elementwise"
    elseif edge.group_size > options.max_size then
      return false, "the group would be over max_size"
    end
    return false, "the chain's benefit is below min_benefit, or another path runs between them"
  end,
}
