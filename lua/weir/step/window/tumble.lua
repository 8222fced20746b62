local check = require "weir.check"
local duration = require "weir.duration"
local format = require "weir.format"
local mistake = require "weir.mistake"
local periodic = require "weir.step.window.periodic"
local window = require "weir.step.window.window"

local MONTHS_IN = { mo = 1, y = 12 }
local MAX_MONTHS = 600

---A checker for a duration, or for calendar months, which it gives as `{ months = N }`.
---@param clock weir.Clock
---@return weir.Checker
local function size_on(clock)
  return function(value, label)
    local amount, unit = tostring(value):match "^([-+]?[%d.]+) ?(%a+)$"
    if clock.kind ~= "time" or not MONTHS_IN[unit] then return duration.on(clock, "positive")(value, label) end
    local months = math.tointeger((tonumber(amount) or 0) * MONTHS_IN[unit])
    check.expect(months and months >= 1 and months <= MAX_MONTHS, label, "whole months, up to 50 years", value)
    return { months = months }
  end
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
local function by_rows(input, given)
  if given.size then mistake.raise ":tumble takes either `size` or `rows`, not both" end
  local what = ":tumble with `rows`"
  local node = window.options(what, input, given, { rows = check.count }, {}, "expire")
  node.waits = node.expire ~= nil
  return window.add(input, node, {
    what = what,
    kind = "tumble_rows",
    identity = { node.rows },
    clock = input.clock,
    output = "keys",
    output_clock = window.clock_after(input),
    bounds_rows = true,
    summary = window.summary(given, "rows"),
  })
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  if type(given) == "table" and given.rows ~= nil then return by_rows(input, given) end
  local function zone(value, label)
    if input.clock.kind == "int" then mistake.raise("%s needs a `time` field, not an `int`", label) end
    return format.zone(value, label)
  end
  return periodic("tumble", input, given, { size = size_on(input.clock), zone = zone, rows = check.count }, { "size" })
end
