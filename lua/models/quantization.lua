-- From a config's quantization_config to the way its linear layers are stored.

---@class graphcost.Packing
---@field param_dtype string
---@field param_group_size? integer
---@field param_group_bits? integer

local INTEGER = { [2] = "i2", [4] = "i4", [8] = "i8" }

local function packing(dtype, group_size, group_bits)
  local grouped = group_size and group_size > 0
  return dtype and {
    param_dtype = dtype,
    param_group_size = grouped and group_size or nil,
    param_group_bits = grouped and group_bits or nil,
  }
end

-- Each group has a 16-bit scale, and a zero point as wide as its values.
local function zero_pointed(q)
  local bits = q.bits or q.w_bit or 4
  return packing(INTEGER[bits], q.group_size or q.q_group_size or 128, 16 + bits)
end

local function fp8(q)
  local block = q.weight_block_size
  return packing("f8", block and block[1] * block[2], 32)
end

local METHODS = {
  gptq = zero_pointed,
  awq = zero_pointed,
  fp8 = fp8,
  fbgemm_fp8 = fp8,
  mxfp4 = function()
    return packing("f4", 32, 8)
  end,
  bitsandbytes = function(q)
    if q.load_in_4bit or q._load_in_4bit then
      return packing("f4", 64, q.bnb_4bit_use_double_quant and 8 or 32)
    end
    return packing("i8")
  end,
  ["compressed-tensors"] = function(q)
    local name, group = next(q.config_groups or {})
    local all_linears = group and (not group.targets or table.concat(group.targets) == "Linear")
    local weights = all_linears and not next(q.config_groups, name) and group.weights
    if weights and weights.type == "float" then
      return packing("f" .. weights.num_bits, weights.group_size, 8)
    end
    return weights and packing(INTEGER[weights.num_bits], weights.group_size, 16)
  end,
}

-- The parts of a model, by the ends of the module names that a config may exempt.
local EXEMPTIONS = { self_attn = "attention", attn = "attention", mlp = "mlp", experts = "experts" }
local NEVER_PACKED = { lm_head = true, embed_tokens = true, router = true, gate = true }

---Returns how each part (attention, mlp, experts, head) is packed; a part that is not has no entry.
---`state` is the type of a quantised cache.
---@param config table
---@param warnings string[]
---@return table<string, graphcost.Packing|string>
function graphcost.quantization(config, warnings)
  local q = config.quantization_config
  if not q then
    return {}
  end
  local method = tostring(q.quant_method or "bitsandbytes"):lower()
  local packed = METHODS[method] and METHODS[method](q)
  if not packed then
    warnings[#warnings + 1] = ("this %s quantization is not known, so params count unquantised; set param_dtype")
      :format(method)
    return {}
  end
  local dense = method ~= "mxfp4" and packed or nil
  local parts = { attention = dense, mlp = dense, experts = packed, head = q.lm_head and dense or nil }
  local missed
  if q.kv_cache_scheme then
    parts.state = q.kv_cache_scheme.type == "int" and INTEGER[q.kv_cache_scheme.num_bits] or "f8"
  end
  for _, module in ipairs(q.modules_to_not_convert or q.llm_int8_skip_modules or q.ignore or q.ignored_layers or {}) do
    local last = tostring(module):match("([%w_]+)%$?$") or ""
    if EXEMPTIONS[last] and not module:find("%d") then
      parts[EXEMPTIONS[last]] = nil
    elseif not NEVER_PACKED[last] and not last:find("norm") then
      missed = module
    end
  end
  if missed then
    warnings[#warnings + 1] = ("single modules such as %s are exempt from quantization, but count as quantised")
      :format(missed)
  end
  return parts
end
