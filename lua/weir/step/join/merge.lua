-- What the steps that merge two streams by time share. runtime/step/join/merge.h reads the result.
local check = require "weir.check"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local stream = require "weir.stream"
local tables = require "weir.step.join.tables"

local merge = {}

merge.DEFAULT_MAX_ROWS = 65536

-- A join may hold a key for each row of both sides.
merge.max_rows = check.between(1, check.MAX_COUNT // 2)

-- Kinds of step that give at most one row for each that they get, at once.
local STEADY = { derive = true, filter = true, live_join = true, number = true, scan = true, select = true,
                 slice = true, throttle = true }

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

---Whether one row from a source may become many by here.
---@param node weir.Node
---@return boolean
local function bursts(node)
  while STEADY[node.kind] do node = graph.nodes[node.inputs[1]] end
  return #node.inputs > 0
end

---Separate files run ahead of each other by chance, so rows of equal time wait to get one order on every run. Rows
---from one source have one already, and those from a live source should not wait.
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
  node.waits = clock.kind ~= "none"
  -- This depends on the steps above, so it stands apart from the options by which saved state is matched.
  node.pacing = {
    waits_for_ties = node.kind == "asof" or node.waits and waits_for_ties(left, right),
    bursts = { bursts(left.node), bursts(right.node) },
  }
  node.max_rows = node.max_rows or merge.DEFAULT_MAX_ROWS
  return stream.add({ left, right }, node, clock)
end

return merge
