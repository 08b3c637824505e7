-- Runs before any other script. The time limit is checked between Lua instructions, so this closes the
-- ways in which one library call could run for ever, and removes what reaches files.

local check_limits, real_load, real_pcall, real_setmetatable = check_limits, load, pcall, setmetatable
local find, gsub, pack, unpack = string.find, string.gsub, table.pack, table.unpack

local MOST_STEPS = 2e9
local MOST_ITEMS = 1e8

_G.check_limits, _G.dofile, _G.loadfile, _G.collectgarbage, _G.warn, string.dump = nil, nil, nil, nil, nil, nil

for _, name in ipairs { "io", "os", "package", "debug" } do
  _G[name] = real_setmetatable({}, {
    __index = function(_, key)
      error(("%s.%s is not available: scripts have no access to files or processes"):format(name, key), 2)
    end,
  })
end

function _G.load(chunk, name, _, ...)
  return real_load(chunk, name, "t", ...)
end

-- The limits are not checked inside a message handler, so it runs after the stack has unwound.
function _G.xpcall(body, handler, ...)
  local results = pack(real_pcall(body, ...))
  if results[1] then
    return unpack(results, 1, results.n)
  end
  return false, handler(results[2])
end

function _G.setmetatable(object, metatable)
  if type(metatable) == "table" and rawget(metatable, "__gc") ~= nil then
    error("__gc is not available, because a finaliser runs outside the time limit", 2)
  end
  return real_setmetatable(object, metatable)
end

---Wraps a library function so that it refuses a call that could take more than `most` steps.
---@param library table
---@param name string
---@param most number
---@param steps fun(...): number
local function bound(library, name, most, steps)
  local real = library[name]
  library[name] = function(...)
    local known, count = real_pcall(steps, ...)
    if known and count > most then
      error(("this call of %s could run past the script's time or memory limit"):format(name), 2)
    elseif known and count > 1e5 then
      check_limits()
    end
    return real(...)
  end
end

-- At worst, a pattern tries every way to share the subject among its repeats, from every start.
local function matching_steps(subject, pattern, _, plain)
  if plain == true then
    return #subject * #pattern
  end
  local bare = gsub(gsub(pattern, "%%.", "."), "%b[]", ".")
  local _, repeats = gsub(bare, "[^^][*+-]", "")
  local _, options = gsub(bare, "%?", "")
  local steps = (find(pattern, "^^") and 1 or #subject) * 2.0 ^ options
  for i = 1, repeats do
    steps = steps * (#subject + i) / i
  end
  return steps
end

local function length(list)
  return #list
end

for _, name in ipairs { "find", "match", "gmatch", "gsub" } do
  bound(string, name, MOST_STEPS, matching_steps)
end
bound(string, "rep", 2 * MOST_ITEMS, function(text, count, separator)
  return math.max(#text + #(separator or ""), 1.0) * count
end)
bound(table, "move", MOST_ITEMS, function(_, first, last)
  return last + 0.0 - first
end)
bound(table, "sort", MOST_ITEMS, length)
bound(table, "concat", MOST_ITEMS, length)
bound(table, "insert", MOST_ITEMS, function(list, position, value)
  return value == nil and 0 or #list - position
end)
bound(table, "remove", MOST_ITEMS, function(list, position)
  return position and #list - position or 0
end)
