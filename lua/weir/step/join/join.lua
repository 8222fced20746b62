-- :join, which joins two streams within an interval. A join with a table is declared by the table's own `join`.
local check = require "weir.check"
local duration = require "weir.duration"
local merge = require "weir.step.join.merge"
local mistake = require "weir.mistake"
local pairing = require "weir.step.join.pairing"
local stream = require "weir.stream"
local tables = require "weir.step.join.tables"

local WHAT = ":join of two streams"

---A checker for `within`, which gives `{ low, high }`.
---@param clock weir.Clock
---@return weir.Checker
local function interval(clock)
  return function(value, label)
    if type(value) ~= "table" then
      local reach = duration.on(clock, "not negative")(value, label)
      return { -reach, reach }
    end
    local ends = check.list_of(duration.on(clock, "any"))(value, label)
    check.expect(#ends == 2, label, "a duration, or { low, high }", value)
    if ends[1] > ends[2] then mistake.raise("%s is { low, high }, but %s is after %s", label, value[1], value[2]) end
    return ends
  end
end

---@param left weir.Stream
---@param right weir.Stream
---@param given table
---@return weir.Stream
local function join_streams(left, right, given)
  merge.require_one_time(WHAT, left, right)
  local options = check.options(WHAT, given, {
    on = pairing.on(left.fields, right.fields),
    how = pairing.TWO_SIDED,
    within = interval(left.clock),
    max_rows = merge.max_rows,
  }, { "within", "max_rows" })
  local node = pairing.node(left.fields, right.fields, options)
  node.kind, node.max_rows = "interval_join", options.max_rows
  node.low, node.high = table.unpack(options.within)
  node.identity = { node.low, node.high, node.left_on, node.right_on, node.how == "anti" }
  local within = type(given.within) == "table" and table.concat(given.within, " to ") or given.within
  node.summary = ("%s, within %s"):format(node.summary, within)
  -- Unless no match is later than its left row, the left time field no longer holds the row's time.
  local keeps_left_time = node.high <= 0 and node.how ~= "right" and node.how ~= "full"
  local clock = keeps_left_time and left.clock or { kind = left.clock.kind, unit = left.clock.unit }
  return merge.add(left, right, node, clock)
end

---@param left weir.Stream
---@param right weir.Stream|weir.Table
---@param given table?
---@return weir.Stream
return function(left, right, given)
  if tables.is(right) then return right.join(left, given or {}) end
  check.expect(stream.is(right), "the first argument of :join", "a stream or a weir table", right)
  return join_streams(left, right --[[@as weir.Stream]], given or {})
end
