-- What a param is to a transformer, by its use and by the words in its name: a config's, or a checkpoint's.

local Kinds = {}

-- By the last word of a name that has one of them.
local WORDS = {
  q = "q", query = "q", k = "k", key = "k", v = "v", value = "v", qkv = "v", o = "o", output = "o", gate = "up",
  up = "up", fc1 = "up", w1 = "up", w3 = "up", down = "down", fc2 = "down", w2 = "down",
  a = "other", b = "other", layer = "other",
}

-- By a name's ending, before any word is looked at.
local ENDINGS = {
  ["delta/project"] = "v", ["delta/o"] = "other", ["mamba/o"] = "other", ["short_conv/o"] = "other",
  ["moe/shared_gate"] = "router", ["attention/q_and_gate"] = "q", ["layer_input/gate"] = "other",
  ["layer_input/down"] = "other",
}

---The layer that a param is in, if it is in one.
---@param param graphcost.SchemeParam
---@return integer?
function Kinds.layer(param)
  return tonumber(param.name:match("[./_](%d+)[./_]") or "")
end

---A part that is not running, such as an idle tower, has no products to tell its matrices by.
---@param param graphcost.SchemeParam
function Kinds.is_linear(param)
  return param.use == "linear" or param.use == "last"
    or param.use == "other" and param.rank == 2 and param.name:find("_idle/", 1, true) ~= nil
    and param.name:sub(-#".weight") == ".weight"
end

---@param param graphcost.SchemeParam
---@return "head"|"router"|"q"|"k"|"v"|"o"|"up"|"down"|"other"
function Kinds.of(param)
  local name, kind = param.name, "other"
  if not Kinds.is_linear(param) then
    return kind
  elseif param.use == "last" and not param.in_layer then
    return "head"
  elseif param.routes then
    return "router"
  end
  local block, node = name:match("([%a_]-)_?%d*/([%w_]+)%.weight$")
  for word in name:gmatch("%w+") do
    kind = WORDS[word] or kind
  end
  return block and ENDINGS[block .. "/" .. node] or kind
end

return Kinds
