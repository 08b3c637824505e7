-- Mixers that carry a state of a fixed size from token to token, instead of a cache that grows.

local Config = require "models.parts.config"
local Parallel = require "models.parts.parallel"

local Scans = {}

-- Training starts each sequence afresh, and keeps no state after it.
local KEPT = "batch*(training == 0)"

local function state_of(model, channels, taps, shape)
  local config = model.config
  local dtype = config.mamba_ssm_cache_dtype or config.mamba_ssm_dtype
  model.has_scans = true
  return {
    tail = { KEPT, ("max(%s - 1, 0)"):format(taps), channels },
    recurrent = { shape = { KEPT, table.unpack(shape) }, dtype = dtype ~= "auto" and dtype or "f32" },
  }
end

---With `cp`, the devices trade positions for heads around a scan, which leaves each the same amount of work.
local function trade(model, name)
  return Parallel.collective(model, "seq_parts > 1", name, "all_to_all", "cp")
end

local function convolve(input, bias)
  return {
    name = "conv", op = "causal_conv", ["in"] = { input, "tail", "conv.weight", bias and "conv.bias" or nil },
    out = { "conv", "new_tail" }, activation = "silu",
  }
end

local function by_head(name, input, count, size)
  return { name = name, op = "reshape", ["in"] = input, shape = { "batch", "own_seq", count, size } }
end

local function gated_by_z()
  return {
    { name = "joined", op = "reshape", shape = { "batch", "own_seq", "inner" } },
    { name = "gate", op = "silu", ["in"] = "z" },
    { name = "gated", op = "mul", ["in"] = { "joined", "gate" } },
  }
end

---@class graphcost.MambaSizes
---@field heads integer
---@field head_dim integer
---@field state integer
---@field groups integer
---@field taps integer
---@field bias? boolean
---@field conv_bias? boolean

---Mamba-2's mixer.
---@param sizes graphcost.MambaSizes
---@return graphcost.Part
function Scans.mamba(sizes)
  return function(model)
    model:dim("scan_heads", sizes.heads)
    model:dim("scan_dim", sizes.head_dim)
    model:dim("scan_state", sizes.state)
    model:dim("scan_groups", sizes.groups)
    Parallel.split(model, "scan_heads", "Mamba heads")
    Parallel.split(model, "scan_groups", "Mamba groups", true)
    local heads = { "own_scan_heads" }
    return {
      dims = { inner = "own_scan_heads*scan_dim", shared = "own_scan_groups*scan_state", mixed = "inner + 2*shared" },
      params = {
        ["conv.weight"] = { "mixed", sizes.taps }, ["conv.bias"] = sizes.conv_bias and { "mixed" } or nil,
        decay = heads, skip = heads, step_bias = heads,
      },
      state = state_of(model, "mixed", sizes.taps, { "own_scan_heads", "scan_dim", "scan_state" }),
      nodes = model.sequence(
        model:linear("in_proj", "project", "x", "inner + mixed + own_scan_heads", sizes.bias),
        trade(model, "to_heads"),
        model.split("parts", nil, { "z", "xbc", "step" }, { "inner", "mixed", "own_scan_heads" }),
        convolve("xbc", sizes.conv_bias),
        model.split("conv_parts", nil, { "u", "b", "c" }, { "inner", "shared", "shared" }),
        by_head("u_heads", "u", "own_scan_heads", "scan_dim"),
        by_head("b_groups", "b", "own_scan_groups", "scan_state"),
        by_head("c_groups", "c", "own_scan_groups", "scan_state"),
        { name = "scan", op = "selective_scan", out = { "scan", "new_recurrent" },
          ["in"] = { "u_heads", "step", "b_groups", "c_groups", "recurrent", "decay", "skip", "step_bias" } },
        gated_by_z(),
        model:norm("norm"),
        trade(model, "to_positions"),
        model:linear("out_proj", "o", nil, "d", sizes.bias)
      ),
    }
  end
end

---The nodes that yield qkv, z, strength and step. Qwen3-Next has two matrices for them, and Qwen3.5 four.
local function delta_projections(model)
  if not model.family.split_projections then
    return {
      model:linear("in_proj_qkvz", "project", "x", "mixed + inner"),
      trade(model, "to_heads"),
      model.split("parts", nil, { "qkv", "z" }, { "mixed", "inner" }),
      model:linear("in_proj_ba", "rates", "x", "2*own_scan_heads"),
      model.split("rate_parts", nil, { "strength", "step" }),
    }
  end
  return {
    model:linear("in_proj_qkv", "project", "x", "mixed", nil, "qkv"),
    model:linear("in_proj_z", "project_z", "x", "inner", nil, "qkv"),
    Config.merged(trade(model, "qkv"), { ["in"] = "project" }),
    Config.merged(trade(model, "z"), { ["in"] = "project_z" }),
    model:linear("in_proj_b", "strength", "x", "own_scan_heads", nil, "rates"),
    model:linear("in_proj_a", "step", "x", "own_scan_heads", nil, "rates"),
  }
end

---Qwen's gated delta rule mixer.
---@param model graphcost.Model
---@return table block
function Scans.delta(model)
  local taps, heads = model:count("linear_conv_kernel_dim"), { "own_scan_heads" }
  model:dim("scan_heads", model:count("linear_num_value_heads"))
  model:dim("scan_key_heads", model:count("linear_num_key_heads"))
  model:dim("scan_dim", model:size("linear_value_head_dim"))
  model:dim("scan_key_dim", model:size("linear_key_head_dim"))
  Parallel.split(model, "scan_heads", "linear attention heads")
  Parallel.split(model, "scan_key_heads", "linear attention key heads", true)
  return {
    dims = { inner = "own_scan_heads*scan_dim", keyed = "own_scan_key_heads*scan_key_dim", mixed = "inner + 2*keyed" },
    params = { ["conv.weight"] = { "mixed", taps }, decay = heads, step_bias = heads },
    state = state_of(model, "mixed", taps, { "own_scan_heads", "scan_key_dim", "scan_dim" }),
    nodes = model.sequence(
      delta_projections(model),
      convolve("qkv"),
      model.split("conv_parts", nil, { "q", "k", "v" }, { "keyed", "keyed", "inner" }),
      by_head("q_heads", "q", "own_scan_key_heads", "scan_key_dim"),
      by_head("k_heads", "k", "own_scan_key_heads", "scan_key_dim"),
      by_head("v_heads", "v", "own_scan_heads", "scan_dim"),
      { name = "scan", op = "delta_scan", out = { "scan", "new_recurrent" },
        ["in"] = { "q_heads", "k_heads", "v_heads", "step", "strength", "recurrent", "decay", "step_bias" } },
      model:norm("norm"),
      gated_by_z(),
      trade(model, "to_positions"),
      model:linear("out_proj", "o", nil, "d")
    ),
  }
end

return Scans
