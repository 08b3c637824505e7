-- A finished graph's matrices, layer by layer, and how each is packed. Where layers differ in that, a block gets a
-- copy for each further way, called NAME_2 and so on.

local Config = require "models.parts.config"

local Sites = {}

local MOST_LAYERS = 500

---Where a walk through the blocks stands. `use` is the use in a layer's block that it went through.
---@class graphcost.Path
---@field names string[]
---@field role? string
---@field layer? integer
---@field use? table
---@field owner? table The block that has `use`.
---@field block? string The name of the innermost use.

local function choices_of(names)
  local choices = {}
  for name in (names .. "|"):gmatch("([^|]*)|") do
    choices[#choices + 1] = name
  end
  return choices
end

local UNNAMED = { names = "" }

local function inside(path, module, index)
  local names = {}
  module.choices = module.choices or choices_of(module.names)
  for _, outer in ipairs(path.names) do
    for _, name in ipairs(module.choices) do
      local joined = outer == "" and name or name == "" and outer or outer .. "." .. name
      names[#names + 1] = index and joined .. "." .. index or joined
    end
  end
  return {
    names = names, role = module.role or path.role, layer = index or path.layer, use = path.use, owner = path.owner,
  }
end

---Lists each matrix of each layer.
---@param path graphcost.Path
---@param sites graphcost.Site[]
local function collect(model, block, path, sites, by_layer)
  local function add(item, name)
    local module = model.modules[item]
    if module then
      local site = inside(path, module)
      site.item, site.role, sites[#sites + 1] = item, site.role or "linear", site
      site.name, site.block = name, path.block
      site.stacked = module.stacked and by_layer and inside(path, { names = module.stacked }) or nil
      if site.stacked then
        site.stacked.stands_for = site
      end
    end
  end
  for name, declaration in pairs(block.params or {}) do
    add(declaration, name)
  end
  for _, node in ipairs(block.nodes) do
    local module = model.modules[node] or UNNAMED
    if not node.block then
      add(node, node.name)
    elseif module.layers and by_layer then
      for layer = 0, math.min(module.layers, MOST_LAYERS) - 1 do
        collect(model, model.blocks[node.block], inside(path, module, layer), sites, by_layer)
      end
    elseif not (by_layer and module.holds) or module.holds(path.layer) then
      local inner = inside(path, module)
      inner.use, inner.owner = path.use or path.layer and node, path.owner or path.layer and block
      inner.block = node.name
      collect(model, model.blocks[node.block], inner, sites, by_layer)
    end
  end
  return sites
end

---@param by_layer boolean Without this, one layer stands for all.
---@return graphcost.Site[]
function Sites.collect(model, graph, by_layer)
  return collect(model, graph, { names = { "" } }, {}, by_layer)
end

local function pack(item, packing)
  for _, key in ipairs { "param_dtype", "param_group_size", "param_group_bits", "weight_only" } do
    item[key] = packing and packing[key] or nil
  end
end

---Adds a copy of a block, and of those that it uses, in which each item is packed as `packings` says.
---@param packings table<table, graphcost.Packing|false>
local function copy_block(model, name, suffix, packings)
  local block = Config.merged({}, model.blocks[name], { params = {}, nodes = {} })
  local function copy(item)
    local copied = Config.merged({}, item)
    if item.block then
      copied.block = copy_block(model, item.block, suffix, packings)
    elseif packings[item] ~= nil then
      pack(copied, packings[item])
    end
    return copied
  end
  for key, declaration in pairs(model.blocks[name].params or {}) do
    block.params[key] = copy(declaration)
  end
  for at, node in ipairs(model.blocks[name].nodes) do
    block.nodes[at] = copy(node)
  end
  model.blocks[name .. suffix] = block
  return name .. suffix
end

---The layers that pack one use's matrices alike.
---@alias graphcost.Way { layers: table<integer, boolean>, count: integer, packings: table<table, any> }

local function same_packing(a, b)
  return a == b or a and b and a.param_dtype == b.param_dtype and a.param_group_size == b.param_group_size
    and a.param_group_bits == b.param_group_bits and a.weight_only == b.weight_only
end

---@param by_layer table<integer, table> Each layer's packings.
---@return graphcost.Way[] ways The commonest first.
local function ways_of(by_layer)
  local ways = {}
  for layer = 0, MOST_LAYERS - 1 do
    local packings, found = by_layer[layer], nil
    for _, way in ipairs(packings and ways or {}) do
      local fits = not found
      for item, packing in pairs(packings) do
        fits = fits and (way.packings[item] == nil or same_packing(way.packings[item], packing))
      end
      found = fits and way or found
    end
    if packings and not found then
      found = { layers = {}, count = 0, packings = {}, first = layer }
      ways[#ways + 1] = found
    end
    if found then
      found.layers[layer], found.count = true, found.count + 1
      Config.merged(found.packings, packings)
    end
  end
  table.sort(ways, function(a, b)
    return a.count > b.count or a.count == b.count and a.first < b.first
  end)
  return ways
end

---Puts a copy of a use before it, and hands the layers of one way over to that copy.
---@param way graphcost.Way
local function split_use(model, owner, use, way, suffix, layers)
  local when = model:layer_pattern(function(layer)
    return way.layers[layer]
  end, layers)
  local before = {
    name = use.name .. suffix, block = copy_block(model, use.block, suffix .. "_" .. use.name, way.packings),
    ["in"] = use["in"], out = {}, with = use.with, when = ("(%s)*(%s)"):format(use.unsplit or 1, when),
  }
  use["in"] = Config.merged({}, use["in"] or {})
  for at, name in ipairs(use.out or { use.name }) do
    before.out[at], use["in"][at] = name .. suffix, name .. suffix
  end
  use.when = ("(%s)*((%s) == 0)"):format(use.when or 1, when)
  for at = #owner.nodes, 1, -1 do
    if owner.nodes[at] == use then
      table.insert(owner.nodes, at, before)
    end
  end
end

---@param sites graphcost.Site[]
function Sites.pack(model, sites)
  local uses = {}
  for _, site in ipairs(sites) do
    local entry = site.use and uses[site.use]
    if site.use and not entry then
      entry = { use = site.use, owner = site.owner, by_layer = {}, layers = 0 }
      uses[site.use], uses[#uses + 1] = entry, entry
    end
    if entry then
      entry.by_layer[site.layer] = entry.by_layer[site.layer] or {}
      entry.by_layer[site.layer][site.item], entry.layers = site.packing or false, site.layer + 1
    else
      pack(site.item, site.packing)
    end
  end
  for _, entry in ipairs(uses) do
    local ways, use = ways_of(entry.by_layer), entry.use
    for item, packing in pairs(ways[1].packings) do
      pack(item, packing)
    end
    use.unsplit = use.when
    for at = 2, #ways do
      split_use(model, entry.owner, use, ways[at], "_" .. at, entry.layers)
    end
    use.unsplit = nil
  end
end

return Sites
