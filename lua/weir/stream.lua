-- Streams: what sources and steps return. Each method is a module under weir/step/, loaded when it is first used,
-- that returns `function(stream, ...)`.
local check = require "weir.check"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local senders = require "weir.senders"

local METHODS = check.merge({ retime = "weir.retime", sink = "weir.sink" }, (require "weir.step.row"),
  (require "weir.step.window"), (require "weir.step.join"))

---@class weir.Stream
---@field node weir.Node
---@field fields weir.Field[]
---@field clock weir.Clock

local stream = {}
local Stream = { __name = "weir.Stream" }

-- The method that is declaring a step.
local method_called

-- Lua gives every call in a chain the chain's first line. Only the lookup of a method has the method's own line, so the
-- line is taken here.
function Stream.__index(_, name)
  if not METHODS[name] then mistake.unknown("step", name, mistake.names(METHODS)) end
  local where = mistake.where()
  return function(self, ...)
    if not stream.is(self) then mistake.raise("write :%s with a colon, not a dot", name) end
    method_called = name
    local result = mistake.at(where, require(METHODS[name]), self, ...)
    graph.nodes[#graph.nodes].method = graph.nodes[#graph.nodes].method or name
    return result
  end
end

---@param value any
---@return boolean
function stream.is(value) return getmetatable(value) == Stream end

---@param node weir.Node
---@param clock weir.Clock
---@return weir.Stream
function stream.of(node, clock) return setmetatable({ node = node, fields = node.fields, clock = clock }, Stream) end

---A source above a node whose input has no end, if there is one. The table of a join does not count.
---@param node weir.Node
---@return weir.Node?
local function live_source_above(node)
  if #node.inputs == 0 then return node.is_live and node or nil end
  local left, right = graph.nodes[node.inputs[1]], graph.nodes[node.inputs[2]]
  return not left.only_at_end and live_source_above(left) or right and node.pacing and live_source_above(right) or nil
end

---@param node weir.Node
local function mention_endless_wait(node)
  local source = node.only_at_end and live_source_above(node)
  if not source then return end
  node.notice = ("it emits only at the end of input, and the source `%s` is live; for results as they come, %s"):format(
    source.name, node.kind == "sort" and "use :top with `early`, or sort each window" or "give it `early`")
end

---Adds a step to the graph, and returns its output.
---@param inputs weir.Stream[]
---@param node weir.Node its `fields` default to those of the first input
---@param clock weir.Clock? the time of the output; by default that of the first input
---@return weir.Stream
function stream.add(inputs, node, clock)
  node.fields = node.fields or inputs[1].fields
  node.inputs = {}
  for port, input in ipairs(inputs) do node.inputs[port] = input.node.id end
  clock = clock or inputs[1].clock
  if inputs[1] then
    senders.check((":%s"):format(method_called), inputs, node)
    if node.kind ~= "retime" and inputs[1].clock.by then
      clock = check.merge(clock, { by = senders.after(inputs[1], node) })
    end
  end
  node.time_kind = (inputs[1] and inputs[1].clock or clock).kind
  node.is_in_time_order = inputs[1] and node.kind ~= "retime" and node.time_kind ~= "none" and not inputs[1].clock.by
  mention_endless_wait(node)
  graph.add(node)
  return stream.of(node, clock)
end

return stream
