-- Durations: nanoseconds, or plain integers where a stream's time is an `int`.
local check = require "weir.check"
local mistake = require "weir.mistake"

local duration = {}

duration.UNITS = { ns = 1, us = 1000, ms = 1000000, s = 1000000000, m = 60000000000, h = 3600000000000,
                   d = 86400000000000 }

---What a stream knows of its time.
---@class weir.Clock
---@field kind "time"|"int"|"none"
---@field unit integer? the unit in which this stream shows times, in nanoseconds
---@field field string? the field that holds the time, while the stream has it
---@field why string? if `kind` is "none", why the stream has no time, for a message
---@field on_duration function? called when a step takes a duration on this time

---Nanoseconds from text such as "250ms", of any sign.
---@type weir.Checker
function duration.parse(value, label)
  local amount, unit = tostring(value):match "^([-+]?[%d.]+) ?(%a+)$"
  local number = tonumber(amount)
  check.expect(type(value) == "string" and number, label, 'a duration such as "10s"', value)
  local scale = duration.UNITS[unit]
  -- No nearest name here: that of "min" would be "ms".
  if not scale then mistake.raise("`%s` is no unit of time; choose from ns, us, ms, s, m (minutes), h, d", unit) end
  check.expect(math.abs(number + 0.0) * scale < 2.0 ^ 63, label, "under 292 years", value)
  return math.type(number) == "integer" and number * scale or math.floor(number * scale + 0.5)
end

---@alias weir.Sign "positive"|"not negative"|"any"

---A checker for durations on a stream's time.
---@param clock weir.Clock
---@param sign weir.Sign
---@return weir.Checker
function duration.on(clock, sign)
  return function(value, label)
    if clock.kind == "none" then mistake.raise("%s needs time, but %s", label, clock.why) end
    if clock.on_duration then clock.on_duration() end
    if clock.kind == "int" then
      check.expect(type(value) == "number", label, "a plain integer, as the stream's time is an `int`", value)
    end
    local length = (clock.kind == "int" and check.integer or duration.parse)(value, label)
    check.expect(sign ~= "positive" or length > 0, label, "more than zero", value)
    check.expect(sign ~= "not negative" or length >= 0, label, "zero or more", value)
    return length
  end
end

---A positive duration on the machine's clock.
duration.real = duration.on({ kind = "time" }, "positive")

return duration
