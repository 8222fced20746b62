local check = require "weir.check"
local duration = require "weir.duration"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

local NO_TIME = { kind = "none", why = "the output of :over with `following` rows has no time order" }

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local span = duration.on(input.clock, "not negative")
  local by_range = type(given) == "table" and given.range ~= nil
  local following = by_range and span or check.between(0, check.MAX_COUNT)
  local checkers = { rows = check.count, range = span, following = following }
  local node = window.options(":over", input, given, checkers, {}, "expire", "evict")
  if by_range == (node.rows ~= nil) then mistake.raise ":over needs either `rows` or `range`" end
  if by_range and not node.max_rows then
    mistake.raise ":over with `range` needs `max_rows`: the most rows held over all keys"
  end
  local is_unordered = not by_range and (node.following or 0) > 0
  node.waits = by_range and node.following ~= nil
  return window.add(input, node, {
    what = ":over",
    kind = by_range and "over_range" or "over_rows",
    tally_kind = by_range and not (node.following or node.expire or node.evict) and "over_tally" or nil,
    clock = input.clock,
    output = "rows",
    output_clock = is_unordered and NO_TIME or input.clock,
    bounds_rows = true,
    summary = window.summary(given, "rows", "range", "following"),
  })
end
