-- `weir.source`: where streams begin.
local attach = require "weir.attach"
local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local format = require "weir.format"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local routing = require "weir.routing"
local stream = require "weir.stream"

local source = {}

local WHAT = "weir.source"
local DEFAULT_BUFFER = 65536
local DEFAULT_MAX_AHEAD = duration.UNITS.h
local ARRIVAL = { kind = "time", unit = duration.UNITS.ms }

---The time of rows that are stamped as they come.
source.ARRIVAL = ARRIVAL

-- Durations are checked later, once the kind of time is known.
local CHECKERS = check.merge(format.source_checkers, routing.checkers, attach.source_checkers, {
  from = attach.from, fields = check.table, time = check.text, sequence = check.text, buffer = check.count,
  lateness = check.any, max_ahead = check.any, idle = check.any,
})

---@param list weir.Field[]
---@param name string
---@return weir.Clock
local function event_clock(list, name)
  local field = fields.get(list, name)
  if field.optional or (field.type ~= "time" and field.type ~= "int") then
    mistake.raise("the `time` field `%s` must be a time or an int, and not optional; it is %s", name,
      fields.type_text(field))
  end
  return { kind = field.type, unit = field.unit, field = name }
end

---@param name string
---@param attachment weir.Attachment
---@param list weir.Field[]
---@return weir.Clock
local function clock_of(name, attachment, list)
  local options, from = attachment.options, attachment.connector
  if options.time then return event_clock(list, options.time) end
  for _, option in ipairs { "lateness", "buffer", "max_ahead" } do
    if options[option] then
      mistake.raise("`%s` of %s needs `time`, the field that holds each row's time", option, WHAT)
    end
  end
  if from.is_live or from.is_recorded then return ARRIVAL end
  return { kind = "none", why = ("the source `%s` reads %s and names no `time` field"):format(name, from.text) }
end

---@param options table
---@param name string
---@param clock weir.Clock
---@param sign weir.Sign
---@return integer|false|nil
local function duration_option(options, name, clock, sign)
  return options[name] and duration.on(clock, sign)(options[name], ("`%s` of %s"):format(name, WHAT))
end

---@param node weir.Node
---@param attachment weir.Attachment
---@param clock weir.Clock
local function add_guard(node, attachment, clock)
  local from, max_ahead = attachment.connector, duration_option(attachment.options, "max_ahead", clock, "not negative")
  if max_ahead == nil and clock.kind == "time" then max_ahead = DEFAULT_MAX_AHEAD end
  if not max_ahead then return end
  if from.is_file then
    node.guard, node.max_ahead = "neighbours", max_ahead
  elseif clock.kind == "time" and (from.is_live or from.is_recorded) then
    node.guard, node.max_ahead = "clock", max_ahead
  elseif attachment.declared.is_live then
    mistake.raise "`max_ahead` on a live source compares with the machine's clock, so its time cannot be an `int`"
  end
end

---@param node weir.Node
---@param attachment weir.Attachment
---@param clock weir.Clock
local function add_event_time(node, attachment, clock)
  local options, from = attachment.options, attachment.connector
  if not options.lateness then
    mistake.raise("%s with `time` needs `lateness`: how far out of order rows may come, such as %s", WHAT,
      clock.kind == "int" and "0" or '"0s"')
  end
  node.time, node.lateness = options.time, duration_option(options, "lateness", clock, "not negative")
  add_guard(node, attachment, clock)
  local idle = duration_option(options, "idle", clock, "not negative")
  if idle and clock.kind == "int" and attachment.declared.is_live then
    mistake.raise "`idle` moves the watermark at the clock's pace, which `int` time has not; only `idle = false` fits"
  end
  node.idle = clock.kind == "time" and (from.is_live or from.is_recorded) and idle or nil
  local never_holds = node.lateness == 0 and node.guard ~= "clock" and not from.is_live
  node.buffer = never_holds and 0 or options.buffer or DEFAULT_BUFFER
end

---The time field first, then by name.
---@param list weir.Field[]
---@param clock weir.Clock
---@return weir.Field[]
local function in_order(list, clock)
  local sorted = fields.sorted(list)
  local time, position = fields.find(sorted, clock.field)
  if time then table.insert(sorted, 1, table.remove(sorted, position)) end
  return sorted
end

---A source's node, not yet in the graph. Static tables use it too.
---@param name string
---@param attachment weir.Attachment
---@return weir.Node, weir.Clock
function source.node(name, attachment)
  local from = attachment.connector
  local list, decoder = format.reading(attachment.options, from)
  local clock = clock_of(name, attachment, list)
  return {
    kind = "source", name = name, fields = in_order(list, clock), decoder = decoder, is_live = from.is_live,
    is_recorded = from.is_recorded, is_finite = from.is_file or from.is_recorded, has_arrival_time = clock == ARRIVAL,
  }, clock
end

---@param name string
---@param given table
---@return weir.Stream
function source.declare(name, given)
  graph.require_new_name("source", check.name(name, "the first argument of " .. WHAT))
  local options = check.options(WHAT, given, CHECKERS, { "from", "fields" })
  local attachment = attach.choose(name, "in", options.from, options)
  local node, clock = source.node(name, attachment)
  if options.time then add_event_time(node, attachment, clock) end
  routing.add(node, attachment, options.from)
  node.sequence = options.sequence
  if node.sequence and fields.get(node.fields, node.sequence).type ~= "int" then
    mistake.raise("the `sequence` field `%s` must be an int", node.sequence)
  end
  graph.attachments[node] = attachment
  return stream.add({}, node, clock)
end

return source
