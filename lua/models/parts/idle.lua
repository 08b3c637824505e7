-- A part that does not always run, such as an image tower, keeps its params on the device all the same.

local Config = require "models.parts.config"

local NORM_PARAMS = { rms_norm = { "weight" }, layer_norm = { "weight", "bias" } }

---Declares in `params` what a node would make, given the size of its input's last axis.
local function declare_made(model, params, node, width)
  if node.op == "linear" and node.features then
    params[node.name .. ".weight"] = model:named({ shape = { width, node.features } }, model.modules[node])
    params[node.name .. ".bias"] = node.bias and { node.features }
  elseif #(node["in"] or {}) < 2 then
    for _, suffix in ipairs(NORM_PARAMS[node.op] or {}) do
      params[node.name .. "." .. suffix] = { width }
    end
  end
end

---No param depends on these dims, and a use may not set a dim that nothing reads.
local function without_extents(dims)
  local kept = Config.merged({}, dims or {})
  kept.batch, kept.own_seq = nil, nil
  return kept
end

---Adds a copy of a block that has its params and no work, and returns its name; nil if it has no params.
---Every input of the block is taken to be d wide. A node that changes that must state its `features` or `shape`.
local function params_of(model, name)
  local block = model.blocks[name]
  local params, uses, widths, width = {}, {}, {}, "d"
  for key, declaration in pairs(block.params or {}) do
    params[key] = model:named(Config.merged({}, declaration), model.modules[declaration])
  end
  for _, node in ipairs(block.nodes) do
    width = node["in"] and (widths[node["in"][1]] or "d") or width
    local inner = node.block and params_of(model, node.block)
    uses[#uses + 1] = inner and model:named({
      name = node.name, block = inner, ["in"] = { "x" }, when = node.when, ["repeat"] = node["repeat"],
      with = without_extents(node.with),
    }, model.modules[node]) or nil
    declare_made(model, params, node, width)
    width = node.features or node.shape and node.shape[#node.shape] or width
    widths[node.name] = width
  end
  if next(params) or uses[1] then
    model.blocks[name .. "_idle"] = {
      inputs = { "x" }, outputs = { "x" }, dims = block.dims, params = params, nodes = uses,
    }
    return name .. "_idle"
  end
end

---Puts before a use with a `when` another one, which holds the block's params whenever the first does not run.
---@param model graphcost.Model
---@param use table
---@return table[] nodes
return function(model, use)
  local block = params_of(model, use.block)
  return model.sequence(block and model:named({
    name = use.name .. "_idle", block = block, ["in"] = use["in"] and { use["in"][1] },
    when = ("(%s) == 0"):format(use.when),
  }, model.modules[use]), use)
end
