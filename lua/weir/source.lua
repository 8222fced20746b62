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
local timing = require "weir.timing"

local source = {}

local WHAT = "weir.source"
local ARRIVAL = { kind = "time", unit = duration.UNITS.ms }

---The time of rows that are stamped as they come.
source.ARRIVAL = ARRIVAL

local CHECKERS = check.merge(format.source_checkers, routing.checkers, attach.source_checkers, timing.checkers,
  { from = attach.from, fields = check.table, sequence = check.text })

---@param name string
---@param attachment weir.Attachment
---@param list weir.Field[]
---@return weir.Clock
local function clock_of(name, attachment, list)
  local options, from = attachment.options, attachment.connector
  if options.time then return timing.clock_of_field(list, options.time) end
  timing.require_none(WHAT, options)
  if from.is_live or from.is_recorded then return ARRIVAL end
  return { kind = "none", why = ("the source `%s` reads %s and names no `time` field"):format(name, from.text) }
end

---Whether a path is a pipe is known only once it is open, so any file may pause.
---@param attachment weir.Attachment
---@return weir.Supply
function source.supply(attachment)
  local from = attachment.connector
  return { is_live = from.is_live, is_recorded = from.is_recorded, is_finite = from.is_finite and not from.is_recorded,
           may_pause = from.is_finite and from.plan.kind == "file", is_declared_live = attachment.declared.is_live }
end

---The first time field that is read from the messages.
---@param list weir.Field[]
---@param declared table the option `fields`
---@return string?
local function first_time_field(list, declared)
  for _, field in ipairs(list) do
    local long_form = type(declared[field.name]) == "table" and declared[field.name] or {}
    if field.type == "time" and long_form.meta ~= "arrival" then return field.name end
  end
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
    is_recorded = from.is_recorded, is_finite = from.is_finite or from.is_recorded, has_arrival_time = clock == ARRIVAL,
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
  local unused = node.has_arrival_time and first_time_field(node.fields, options.fields)
  if unused then clock = timing.suspect_unused(node, clock, unused) end
  if options.time then clock = timing.add(WHAT, node, attachment.options, clock, source.supply(attachment)) end
  local time = node.decoder.fields[options.time]
  if time and time.zone then
    time.repeated_hour = { lateness = node.lateness, clock_by = node.clock_by, max_keys = node.max_keys }
  end
  routing.add(node, attachment, options.from)
  node.sequence = options.sequence
  if node.sequence and fields.get(node.fields, node.sequence).type ~= "int" then
    mistake.raise("the `sequence` field `%s` must be an int", node.sequence)
  end
  graph.attachments[node] = attachment
  return stream.add({}, node, clock)
end

return source
