-- What the steps that merge two streams by time share. runtime/step/join/interleave.h reads the result.
local check = require "weir.check"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local stream = require "weir.stream"
local tables = require "weir.step.join.tables"

local merge = {}

local DEFAULT_MAX_ROWS = 65536

-- A join may hold a key for each row of both sides.
merge.max_rows = check.between(1, check.MAX_COUNT // 2)

-- For each kind of step that gives at most one row for each that it gets: the option that bounds the rows which it
-- may let go at once, or false if it holds none back. The runtime sees for itself whether a table repeats a key.
local HELD_BACK = {
  derive = false, filter = false, live_join = false, number = false, over_rows = false,
  scan = false, select = false, slice = false, table_join = false, throttle = false,
  asof = "max_rows", over_range = "max_rows", union = "max_rows",
  session = "max_keys", tumble = "max_keys", tumble_rows = "max_keys",
}

---@param what string
---@param other any
function merge.require_stream(what, other)
  if tables.is(other) then mistake.raise("%s needs a stream, not a table; use :join for that", what) end
  check.expect(stream.is(other), "the first argument of " .. what, "a stream", other)
end

---@param what string
---@param left weir.Stream
---@param right weir.Stream
function merge.require_one_time(what, left, right)
  for i, clock in ipairs { left.clock, right.clock } do
    if clock.kind == "none" then
      mistake.raise("%s needs time on its %s side, but %s", what, i == 1 and "left" or "right", clock.why)
    end
  end
  if left.clock.kind ~= right.clock.kind then
    mistake.raise("%s cannot compare an `int` time with a real one; give both sides the same kind", what)
  end
end

---The sources above a node, as a set. Those of static tables do not count.
---@param node weir.Node
---@param found table<weir.Node, boolean>? every node seen so far, and whether it is a source
---@return table<weir.Node, boolean>
local function sources_above(node, found)
  found = found or {}
  if found[node] == nil and not node.is_static then
    found[node] = #node.inputs == 0
    for _, id in ipairs(node.inputs) do sources_above(graph.nodes[id], found) end
  end
  return found
end

---The most rows that a node may send beyond one for each row from a source. Infinite where there is no bound.
---@param node weir.Node
---@return number
local function burst_of(node)
  if #node.inputs == 0 then return 0 end
  local option = HELD_BACK[node.kind]
  if not node.burst and (option == nil or node.empty) then return math.huge end
  local burst = node.burst or option and node.waits and node[option] or 0
  for port = 1, node.kind == "union" and 2 or 1 do burst = burst + burst_of(graph.nodes[node.inputs[port]]) end
  return burst
end

---Each side reserves room for a burst, up to half of `max_rows`. Where that may not be enough, its sources must not run
---ahead: they send one row at a time, and files take turns strictly by time.
---@param side weir.Stream
---@param node table
---@return { reserve: integer, is_one_by_one: boolean }
local function pace_of(side, node)
  local burst, half = node.waits and burst_of(side.node) or 0, node.max_rows // 2
  local goes_to_file = node.can_spill and burst < math.huge
  return { reserve = math.min(burst, half), is_one_by_one = burst > half and not goes_to_file }
end

---Separate files run ahead of each other by chance, so rows of equal time wait to get one order on every run. Rows from
---one source have an order already, and those from a live source should not wait.
---@param left weir.Stream
---@param right weir.Stream
---@return boolean
local function waits_for_ties(left, right)
  local above_left, above_right = sources_above(left.node), sources_above(right.node)
  for node, is_source in pairs(check.merge(above_left, above_right)) do
    if is_source and (node.is_live or above_left[node] and above_right[node]) then return false end
  end
  return true
end

---Adds a step that merges two streams.
---@param left weir.Stream
---@param right weir.Stream
---@param node table
---@param clock weir.Clock
---@return weir.Stream
function merge.add(left, right, node, clock)
  node.can_spill, node.holds_rows = not node.max_rows, true
  node.waits, node.max_rows = clock.kind ~= "none", node.max_rows or DEFAULT_MAX_ROWS
  node.pacing = {
    waits_for_ties = node.kind == "asof" or node.waits and waits_for_ties(left, right),
    sides = { pace_of(left, node), pace_of(right, node) },
  }
  node.needs_timeline = node.pacing.sides[1].is_one_by_one or node.pacing.sides[2].is_one_by_one
  return stream.add({ left, right }, node, clock)
end

return merge
