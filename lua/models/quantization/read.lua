-- Finds the section of a config that describes its quantisation, and reads it by its method.

local Config = require "models.parts.config"
local METHODS = require "models.quantization.methods"
local Scheme = require "models.quantization.scheme"

-- AutoFP8's "static" tells how the scales of its 8-bit floats were found.
local CACHES = { fp8 = "f8", fp8_e4m3 = "f8", fp8_e5m2 = "f8", static = "f8", nvfp4 = "f4", int4 = "i4" }

local function cache_dtype(scheme, cache)
  local name = type(cache) == "table" and (cache.type or "float") .. tostring(cache.num_bits or 8) or cache
  name = name and tostring(name):lower()
  local dtype = CACHES[name] or Scheme.PRODUCTS[name]
  if name and not dtype and name ~= "none" then
    scheme.warn("the cache's quantization '%s' is not known, so it counts unquantised; set state_dtype", name)
  end
  return dtype or scheme.state
end

local function method_of(q)
  local method = q.quant_method and tostring(q.quant_method):lower()
  if q.quant_algo ~= nil or q.kv_cache_quant_algo or method and method:find("^modelopt") then
    return "modelopt"
  elseif method then
    return ({ compressed_tensors = "compressed-tensors", sparseml = "compressed-tensors" })[method] or method
  elseif q.config_groups then
    return "compressed-tensors"
  elseif q.load_in_4bit or q.load_in_8bit or q._load_in_4bit or q._load_in_8bit then
    return "bitsandbytes"
  end
  return q.bits and q.group_size and "mlx" or "unnamed"
end

-- Lists and objects that the methods read, or that change no size.
local READ = {
  "weight_block_size", "modules_in_block_to_quantize", "dynamic", "extra_config", "config_groups", "sparsity_config",
  "kv_cache_scheme", "quantized_layers", "producer", "meta", "dataset", "exllama_config", "modules_to_fuse",
  "transform_config", "block_name_to_quantize", "global_quant_config", "layer_quant_config", "export", "algo_config",
  "kv_cache_quant_config", "bits", "quant_algo", "kv_cache_quant_algo", "moe_quant_algo", "bnb_4bit_compute_dtype",
  "pack_dtype", "scale_dtype", "store_dtype", "expert_dtype", table.unpack(Scheme.EXEMPTIONS),
}

-- A single value says how something is stored only if its key has one of these words.
local TYPE_WORDS = { "dtype", "bits", "algo" }

local function may_change_sizes(key, value)
  for _, word in ipairs(value and TYPE_WORDS or {}) do
    if key:find(word, 1, true) then
      return true
    end
  end
  return type(value) == "table" and next(value)
end

local EXPERT_TYPES = {
  fp4 = Scheme.packing(true, 4, 32, 8, "f8"), mxfp4 = Scheme.packing(true, 4, 32, 8, "f8"), fp8 = false,
}

---DeepSeek-V4 and MiMo keep their experts in a narrower type than their method says, each under a key of its own.
local function read_expert_type(scheme, name)
  if name and EXPERT_TYPES[name] == nil then
    scheme.warn("the experts' type '%s' is not known, so they count as the other layers do", name)
  end
  scheme.roles.expert = EXPERT_TYPES[name or ""] or scheme.roles.expert
end

local function read_section(scheme, q, method)
  for _, key in ipairs(READ) do
    scheme.read[key] = true
  end
  (METHODS[method] or Scheme.not_known("its method is %s", method))(scheme, q)
  scheme.state = cache_dtype(scheme, q.kv_cache_scheme or q.kv_cache_quant_algo)
  for _, key in ipairs(Scheme.sorted_keys(q)) do
    if not scheme.read[key] and may_change_sizes(key, q[key]) then
      scheme.warn("the quantization's key %s is not known, and is left out", key)
    end
  end
end

---The section that describes the checkpoint. hf_quant_config.json fills in what ModelOpt's own section leaves out.
local function section_of(config)
  local own = Config.nested(config, "quantization_config") or Config.nested(config, "compression_config")
    or type(config.quantization) == "table" and config.quantization
  local beside = Config.nested(config, "hf_quant_config")
  beside = beside and (Config.nested(beside, "quantization") or beside)
  if not beside then
    return own
  end
  local section = Config.merged({ quant_algo = false }, own or {})
  for key, value in pairs(beside) do
    section[key] = section[key] or value
  end
  return section
end

---@param config table
---@param warn fun(format: string, ...)
---@return graphcost.Scheme
return function(config, warn)
  local scheme, q = { roles = {}, rules = {}, read = {}, warn = warn }, section_of(config)
  if not q or not next(q) then
    return scheme
  end
  local method = method_of(q)
  local done, failure = pcall(read_section, scheme, q, method)
  if not done and getmetatable(failure) ~= Scheme.NotKnown then
    error(failure, 0)
  elseif not done then
    warn("the checkpoint's quantization is not known (%s), so params count unquantised; set param_dtype", failure.why)
    return { roles = {}, rules = {} }
  end
  scheme.roles.tower = not config.only_text_packed and scheme.roles.tower or nil
  read_expert_type(scheme, config.expert_dtype or q.expert_dtype or q.store_dtype)
  return scheme
end
