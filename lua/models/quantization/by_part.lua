-- graphcost.quantization, for a script that builds its own nodes.

local read_scheme = require "models.quantization.read"

local PARTS = {
  attention = { "linear", "self_attn", "attn" }, mlp = { "linear", "mlp" }, experts = { "expert", "experts" },
  head = { "head", "lm_head" },
}

---@param config table
---@param warnings string[]
---@return table<string, graphcost.Packing|string>
return function(config, warnings)
  local scheme = read_scheme(config, function(format, ...)
    warnings[#warnings + 1] = format:format(...)
  end)
  local parts, exempt, missed = { state = scheme.state }, {}, nil
  for _, rule in ipairs(scheme.rules) do
    local last = not rule.pattern:find("%d") and not rule.packing and rule.pattern:match("([%w_]+)%W*$")
    exempt[last or ""], missed = true, missed or not last and rule.pattern
  end
  for part, names in pairs(PARTS) do
    local packing = not exempt[names[2]] and not exempt[names[3] or names[2]] and scheme.roles[names[1]]
    parts[part] = packing and {
      param_dtype = packing.param_dtype, param_group_size = packing.param_group_size,
      param_group_bits = packing.param_group_bits,
    } or nil
  end
  if missed then
    warnings[#warnings + 1] = ("single modules such as %s are set apart by the quantization, but count as the rest do")
      :format(missed)
  end
  return parts
end
