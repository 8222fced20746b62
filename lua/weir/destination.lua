-- What `:sink` and `weir.output` share: their options, and the node that writes.
local attach = require "weir.attach"
local check = require "weir.check"
local connector = require "weir.connector"
local duration = require "weir.duration"
local format = require "weir.format"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local spool = require "weir.spool"

local destination = {}

local MAX_TOPIC_BYTES = 1024
local DEFAULT_BATCH = { rows = 1000, wait = duration.UNITS.s }

---@type weir.Checker
local function text_or_function(value, label)
  local is_text = type(value) == "string" and #value <= MAX_TOPIC_BYTES
  check.expect(is_text or type(value) == "function", label, "a function, or text of up to 1024 bytes", value)
  return value
end

---@type weir.Checker
local function batch(value)
  return check.merge(DEFAULT_BATCH, check.options("`batch`", value, { rows = check.count, wait = duration.real }))
end

local CHECKERS = check.merge(format.sink_checkers, spool.sink_checkers, {
  to = attach.to, topic = text_or_function, key = text_or_function, batch = batch,
})

---@param to weir.Connector
---@param options table
local function refuse_unfit(to, options)
  if options.key and not to.takes_key then mistake.raise("`key` is for Kafka, not for %s", to.text) end
  if options.topic and to.takes_key then
    mistake.raise("%s has its topic in the connector; a sink takes a `key`", to.text)
  end
  if options.topic and (to.has_topics == false or not to.is_live) then mistake.raise("%s takes no `topic`", to.text) end
  if options.batch and (to.is_stream or not to.is_live) then
    mistake.raise("`batch` is for messages, and %s has none", to.text)
  end
  if options.spool ~= nil and not to.is_live then
    mistake.raise("`spool` is for a socket or a broker, not for %s", to.text)
  end
  if options.when_full == "reject" and not to.is_live then
    mistake.raise('`when_full = "reject"` is for a socket or a broker; %s is always waited for', to.text)
  end
end

---The node, not yet in the graph, and the topic or key of its messages.
---@param what string
---@param name string
---@param given table?
---@param list weir.Field[]? the fields of its rows; nil for `weir.output`
---@param clock weir.Clock? the time of those rows
---@return weir.Node, string|function|nil
function destination.node(what, name, given, list, clock)
  graph.require_new_name("sink", check.name(name, "the first argument of " .. what))
  local options = check.options(what, given or {}, CHECKERS)
  local own = options.to or connector.api.stdout()
  refuse_unfit(own, options)
  local attachment = attach.choose(name, "out", own, options)
  local to = attachment.connector
  if to.needs_time and clock and clock.kind ~= "time" then
    mistake.raise("%s is named by each row's time, but %s", to.text, clock.why or "this stream's time is an `int`")
  end
  if to.is_stream then attachment.options.batch = nil end
  local node = { kind = "sink", name = name, fields = {}, is_end = true, when_full = options.when_full,
                 batch = attachment.options.batch }
  if list or type(attachment.options.format) ~= "function" then
    node.encoder = format.writing(attachment.options, to, list, name, clock)
  end
  graph.attachments[node] = attachment
  if to.is_stream then return node end
  return node, options[to.takes_key and "key" or "topic"]
end

return destination
