-- `weir.limits`: bounds on what a script and its input may take.
local check = require "weir.check"
local duration = require "weir.duration"
local graph = require "weir.graph"
local native = require "weir.native"

local limits = {}

---@param low integer
---@param high integer
---@param wanted string
---@return weir.Checker
local function bytes_between(low, high, wanted)
  return function(value, label)
    local bytes = check.bytes(value, label)
    check.expect(bytes >= low and bytes <= high, label, wanted, value)
    return bytes
  end
end

local CHECKERS = {
  lua_memory = check.bytes,
  call = duration.real,
  message = bytes_between(16, 1 << 28, 'from 16 bytes to "256M"'),
  depth = check.between(1, 1000),
}

local DEFAULTS = check.options("weir.limits", { lua_memory = "16M", call = "1s", message = "1M", depth = 32 }, CHECKERS)

---@return { lua_memory: integer, call: integer, message: integer, depth: integer }
function limits.current() return check.merge(DEFAULTS, graph.limits) end

---@param given table
function limits.set(given)
  graph.require_open()
  graph.limits = check.merge(graph.limits, check.options("weir.limits", given, CHECKERS))
  native.allow(limits.current().lua_memory, limits.current().call)
end

return limits
