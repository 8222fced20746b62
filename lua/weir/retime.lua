-- :retime gives a stream a new time, with the time options of a source.
local check = require "weir.check"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local source = require "weir.source"
local stream = require "weir.stream"
local timing = require "weir.timing"

local WHAT = ":retime"

---How the rows come, from all the sources above a node together. If any source is live, the supply is live.
---@param node weir.Node
---@param supply weir.Supply
---@param seen table<weir.Node, true>
---@return weir.Supply
local function add_supply(node, supply, seen)
  if seen[node] or node.is_static then return supply end
  seen[node] = true
  if node.kind == "rejects" then supply.is_live = true end
  if node.kind == "source" then
    local own = source.supply(graph.attachments[node])
    supply.is_live = supply.is_live or own.is_live
    supply.is_declared_live = supply.is_declared_live or own.is_declared_live
    supply.may_pause = supply.may_pause or own.may_pause
    -- The rows of a recording no longer carry their arrival times here, and so count as those of a file.
    supply.is_finite = supply.is_finite or own.is_finite or own.is_recorded
  end
  for _, id in ipairs(node.inputs) do add_supply(graph.nodes[id], supply, seen) end
  return supply
end

---@param input weir.Stream
---@param name string?
---@return weir.Clock
local function clock_of(input, name)
  if name then return timing.clock_of_field(input.fields, name) end
  local own = input.clock
  if own.kind == "none" then
    mistake.raise("%s needs `time`, the field that holds each row's time, as %s", WHAT, own.why)
  end
  return { kind = own.kind, unit = own.unit, field = own.field }
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local options = check.options(WHAT, given, timing.checkers)
  local supply = add_supply(input.node, {}, {})
  supply.is_finite = supply.is_finite and not supply.is_live
  local node = { kind = "retime", fields = input.fields, is_live = supply.is_live }
  local clock = timing.add(WHAT, node, options, clock_of(input, options.time), supply)
  node.identity = { time = node.time, clock_by = node.clock_by }
  node.summary = (node.time or "its own time") .. (node.clock_by and " by " .. table.concat(node.clock_by, ", ") or "")
  return stream.add({ input }, node, clock)
end
