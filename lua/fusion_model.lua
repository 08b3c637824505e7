-- A model of fusion in relative units, for n operators over d elements.

---@class graphcost.FusionModel
---@field memory_access_cost number
---@field compute_cost number
---@field kernel_launch_cost number
---@field memory_bandwidth number Bytes per second.
local Model = {}
Model.__index = Model

local DEFAULTS = { memory_access_cost = 1, compute_cost = 0.1, kernel_launch_cost = 10, memory_bandwidth = 1e11 }

local function check_sizes(n, d)
  if type(n) ~= "number" or type(d) ~= "number" or n < 1 or d < 0 then
    error("the model needs at least 1 operator and 0 or more elements: model:cost_fused(n, d)", 3)
  end
end

---@param n integer
---@param d number
---@return number
function Model:cost_separate(n, d)
  check_sizes(n, d)
  return self.memory_access_cost * d * n + self.kernel_launch_cost * n
end

---@param n integer
---@param d number
---@return number
function Model:cost_fused(n, d)
  check_sizes(n, d)
  return 2 * self.memory_access_cost * d + self.kernel_launch_cost + self.compute_cost * n
end

---The share of the separate cost that fusing saves.
---@param n integer
---@param d number
---@return number
function Model:fusion_benefit(n, d)
  check_sizes(n, d)
  local separate = self:cost_separate(n, d)
  return separate > 0 and (separate - self:cost_fused(n, d)) / separate or 0
end

---@param bytes number
---@return number
function Model:seconds_saved(bytes)
  return bytes / self.memory_bandwidth
end

---@param fields? table<string, number>
---@return graphcost.FusionModel
function graphcost.fusion_model(fields)
  local model = {}
  for key, value in pairs(fields or {}) do
    if not DEFAULTS[key] then
      error(("fusion_model has no field '%s'; see graphcost-lua(5)"):format(key), 2)
    elseif type(value) ~= "number" or value < 0 or (value == 0 and key == "memory_bandwidth") then
      error(("%s cannot be %s; it must be a positive number"):format(key, value), 2)
    end
  end
  for key, value in pairs(DEFAULTS) do
    model[key] = (fields and fields[key] or value) + 0.0
  end
  return setmetatable(model, Model)
end
