local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

local NO_TIME = { kind = "none", why = "the output of :over with `following` rows has no time order" }
local COUNTS = { rows = true, count = true, missing = true, full = true }

---A key of a range window lasts as long as its newest row does, or until its `expire`.
---@param node table
local function settle_lifetime(node)
  node.format_1 = { expire = node.expire, had_times = node.expire ~= nil or node.evict == true }
  local lifetime = math.min(node.expire or node.range, node.range)
  node.expire = lifetime + math.min(node.following or 0, math.maxinteger - lifetime)
end

---Whether weir 0.1 ran this range window as a running tally, whose saved state has a layout of its own.
---@param node table
---@param input weir.Stream
---@return boolean
local function was_tally(node, input)
  for _, plan in ipairs(node.agg) do
    local is_sum = (plan.kind == "sum" or plan.kind == "avg") and fields.get(input.fields, plan.field).type ~= "float"
    if not (is_sum or COUNTS[plan.kind]) then return false end
  end
  return not (node.following or node.format_1.had_times)
end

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
  node.holds_rows = node.following ~= nil
  if by_range then settle_lifetime(node) end
  local output = window.add(input, node, {
    what = ":over",
    kind = by_range and "over_range" or "over_rows",
    identity = { following = (by_range or is_unordered) and node.following or false },
    clock = input.clock,
    output = "rows",
    output_clock = is_unordered and NO_TIME or input.clock,
    bounds_rows = true,
    summary = window.summary(given, "rows", "range", "following"),
  })
  if by_range then node.format_1.was_tally = was_tally(node, input) end
  return output
end
