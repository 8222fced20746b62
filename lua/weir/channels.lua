-- The connectors that a pipeline opens, each once, however many sources or sinks use it.
local check = require "weir.check"
local connector = require "weir.connector"
local graph = require "weir.graph"
local identity = require "weir.identity"
local mistake = require "weir.mistake"
local routing = require "weir.routing"
local spool = require "weir.spool"

local channels = {}

---@class weir.Channel
---@field number integer its position in the plan's list of channels
---@field has_batches boolean? a sink on it puts several rows in one message
---The connector's plan, with any `gatherer`, `batches` and `spool`; nil if the host program stands in for it.
---@field connector table?
---@field text string
---@field queues string?
---@field disk integer? the most bytes that it stores on disk
---@field claims table<string, true> what no other channel can hold at the same time, such as a port or a spool
---@field is_input boolean
---@field is_stream boolean?
---@field is_live boolean?
---@field steps integer[] the ids of its sources or sinks
---After a restart or a reload, a channel takes over the saved position of one with the same signature.
---@field signature string?
---@field ends_with_input boolean? true for an output file if the script has no live source
---@field format_1_signature string? the signature that it had in a checkpoint of format 1
---These tell apart inputs with the same signature, and match a file whose name has changed.
---@field traits { sources: string?, options: string }?
---True for an input whose messages neither the peer nor the journal can give again after a crash.
---@field is_unrepeatable boolean?
---@field tables integer[]? the ids of the joins whose live tables it fills
---True for an output file that a resumed run cuts back to the checkpoint, as it can read all input again.
---@field is_replayed boolean?
---@field is_appended boolean? an output file is added to, and never emptied
---@field is_optional boolean? it only keeps rejects, so the run goes on if it fails
---@field is_report boolean? it is written only at the end of a run, as the file of --stats is
---@field spool_names table<string, true>? the names of all this plan's spools in the state directory
---@field is_one_by_one boolean? each message passes through all steps before the next is decoded

---@class weir.ChannelList
---@field all weir.Channel[]
---@field by_key table<any, weir.Channel>
---@field connectors table<weir.Channel, weir.Connector>

local KEPT_REJECTS_BYTES = 16 << 20

---@param list weir.ChannelList
---@param key any calls with the same key get the same channel
---@param from weir.Connector
---@param plan table?
---@param is_input boolean
---@return weir.Channel
local function intern(list, key, from, plan, is_input)
  if not list.by_key[key] then
    local channel = { number = #list.all + 1, connector = plan and check.merge(plan), text = from.text,
                      queues = from.queues, is_input = is_input, is_stream = from.is_stream, is_live = from.is_live,
                      steps = {} }
    list.all[channel.number], list.by_key[key], list.connectors[channel] = channel, channel, from
  end
  return list.by_key[key]
end

---@param channel weir.Channel
---@return weir.Node[]
local function nodes_of(channel)
  local nodes = {}
  for i, id in ipairs(channel.steps) do nodes[i] = graph.nodes[id] end
  return nodes
end

-- Inputs -------------------------------------------------------------------------------------------------------------

---@param list weir.ChannelList
---@param node weir.Node
---@param key any
local function add_input(list, node, key)
  local attachment = graph.attachments[node]
  local from = attachment.connector
  if from.check_source then from.check_source(attachment.options) end
  if attachment.options.journal ~= nil and attachment.declared.is_finite and attachment.declared.is_rereadable
    and not attachment.options.is_overridden then
    mistake.raise("`journal` is for a source that cannot be read again, and %s can", attachment.declared.text)
  end
  local channel = intern(list, key, from, from.plan, true)
  node.channel = channel.number
  table.insert(channel.steps, node.id)
  if from.is_live and channel.connector then
    channel.connector.subscriptions = channel.connector.subscriptions or {}
    for _, topic in ipairs(node.topics or { "" }) do table.insert(channel.connector.subscriptions, topic) end
  end
  if node.is_static then return end
  local format = node.decoder.format
  local place = from.is_stream and { from.plan, format } or from.text
  channel.signature = channel.signature
    or identity.canonical(from.peer and { "in", from.peer } or { "in", node.name, place })
  channel.traits = channel.traits or { sources = node.name, options = "in as " .. format }
  channel.format_1_signature = identity.canonical {
    "in", node.name, from.is_stream and { from.plan, format, format == "csv" and node.fields } or from.text }
end

---Files and Kafka lose nothing by waiting, and their feeds choose what to read, so they are not read ahead.
---@param from weir.Connector
---@return boolean
local function is_read_directly(from) return from.is_rereadable and not (from.is_live and from.is_stream) or false end

---@param channel weir.Channel
---@return boolean
local function may_be_journaled(channel)
  local nodes = nodes_of(channel)
  local is_wanted = graph.attachments[nodes[1]].options.journal ~= false
  for _, node in ipairs(nodes) do
    if (graph.attachments[node].options.journal ~= false) ~= is_wanted then
      mistake.at(node.where, mistake.raise, "`%s` and `%s` share a connector, and so need the same `journal`",
        nodes[1].name, node.name)
    end
  end
  return is_wanted and graph.settings.has_state and channel.connector ~= nil and not nodes[1].is_static or false
end

---Gives the inputs their gatherers; see runtime/journal/gatherer.h.
---@param list weir.ChannelList
---@return boolean is_journaled whether any source is
local function add_gatherers(list)
  local is_needed = false
  for _, channel in ipairs(list.all) do
    is_needed = may_be_journaled(channel) and not is_read_directly(list.connectors[channel]) or is_needed
  end
  for _, channel in ipairs(list.all) do
    local from = list.connectors[channel]
    local is_journaled = is_needed and may_be_journaled(channel)
    channel.is_unrepeatable = not is_journaled and not from.is_rereadable and from.is_live
    if is_journaled or from.drops then
      channel.connector.gatherer = {
        is_journaled = is_journaled, is_direct = is_read_directly(from), drops = from.drops, can_wait = from.can_wait,
        is_live = from.is_live,
      }
    end
  end
  return is_needed
end

---@param list weir.ChannelList
local function find_live_tables(list)
  for _, node in ipairs(graph.nodes) do
    for _, origin in ipairs(node.kind == "live_join" and graph.nodes[node.inputs[2]].origins or {}) do
      local channel = list.all[graph.nodes[origin].channel]
      if channel then channel.tables = { node.id, table.unpack(channel.tables or {}) } end
    end
  end
end

-- Outputs ------------------------------------------------------------------------------------------------------------

---@param node weir.Node
---@param first weir.Node
---@param text string
local function require_same_format(node, first, text)
  local own, other = node.encoder and node.encoder.format, first.encoder and first.encoder.format
  if own == "csv" or other == "csv" or (own == "msgpack") ~= (other == "msgpack") then
    mistake.raise("`%s` and `%s` both write to %s, which CSV or a mix of formats cannot share", first.name, node.name,
      text)
  end
end

---@param list weir.ChannelList
---@param node weir.Node
local function add_output(list, node)
  local attachment = graph.attachments[node]
  local to, options = attachment.connector, attachment.options
  if to.check_sink then to.check_sink(options) end
  local plan = to.plan and check.merge(to.plan, to.plan_for_sink and to.plan_for_sink(node.encoder, options) or {})
  if plan and plan.kind == "discard" then return end
  local key = plan and identity.canonical { plan, to.is_live and options.spool or false } or node
  local channel = intern(list, key, to, plan, false)
  node.channel = channel.number
  if channel.is_stream and channel.steps[1] then require_same_format(node, graph.nodes[channel.steps[1]], to.text) end
  table.insert(channel.steps, node.id)
end

---How to halve a batch that the peer refuses. That needs all the channel's messages to be of one known format.
---@param sinks weir.Node[]
---@return table?
local function batches_of(sinks)
  local first = sinks[1].encoder
  for _, node in ipairs(sinks) do
    local encoder = node.encoder
    if not first or not encoder or encoder.format == "function" or encoder.format ~= first.format
      or encoder.compression ~= first.compression then
      return nil
    end
  end
  return first and { format = first.format, compression = first.compression } or nil
end

---Plans the spool, batch splitting and overrun of a channel to a socket, a broker or a server.
---@param channel weir.Channel
---@param is_journaled boolean
---@param spool_names table<string, true>
local function prepare_for_peer(channel, is_journaled, spool_names)
  local sinks, plan = nodes_of(channel), assert(channel.connector)
  local queue, may_overrun = spool.plan(sinks, plan, is_journaled), true
  for _, node in ipairs(sinks) do may_overrun = may_overrun and spool.may_overrun(node) end
  for _, node in ipairs(sinks) do
    node.may_overrun = may_overrun or nil
    if node.batch then channel.has_batches = true end
  end
  plan.may_overrun, plan.batches, plan.spool = may_overrun or nil, channel.has_batches and batches_of(sinks), queue
  if not queue then return end
  if queue.name then spool_names[queue.name] = true end
  if queue.keeps ~= "count" then plan.is_spooled, channel.disk = true, queue.size end
end

---@param list weir.ChannelList
---@param path string?
---@return weir.Channel?
local function add_report(list, path)
  local file = path and connector.of_path(path, "out")
  return file and intern(list, path == "-" and identity.canonical { file.plan, false } or {}, file, file.plan, false)
end

---@param list weir.ChannelList
---@return weir.Channel?
local function add_rejects(list)
  local channel = add_report(list, graph.settings.rejects)
  if not channel and graph.settings.has_state then
    local plan = { kind = "kept_rejects" }
    channel = intern(list, plan, { plan = plan, text = "the kept rejects" }, plan, false)
    channel.disk = KEPT_REJECTS_BYTES
  end
  -- If all input is files that can be read again, a failure to write rejects fails the run, as the next run then makes
  -- all the rejects again.
  local is_essential = graph.settings.rejects == "-" or channels.are_replayed() and not spool.has_live_source()
  if channel then channel.is_optional = #channel.steps == 0 and not is_essential end
  return channel
end

-- All ----------------------------------------------------------------------------------------------------------------

---Whether a run that resumes reads again what came after the checkpoint, with no journal.
---@return boolean
function channels.are_replayed()
  for node, attachment in pairs(graph.attachments) do
    local from = attachment.connector
    local is_read_again = is_read_directly(from) or from.is_rereadable and attachment.options.journal == false
    if node.kind == "source" and not is_read_again then return false end
  end
  return #graph.names "source" > 0
end

---@param plan table?
---@return table<string, true>
local function claims_of(plan)
  local claims = check.merge(plan and plan.claims or {})
  for _, endpoint in ipairs(plan and plan.binds and plan.endpoints or {}) do
    claims[endpoint:match "^tcp://.*(:%d+)$" or endpoint] = true
  end
  local queue = plan and plan.spool or {}
  for _, part in ipairs { "dir", "name", "peer" } do
    if queue[part] then claims[("spool %s %s"):format(part, queue[part])] = true end
  end
  return claims
end

---@param list weir.ChannelList
---@param is_journaled boolean
local function finish(list, is_journaled)
  local are_replayed, has_live_source, spool_names, taken = channels.are_replayed(), spool.has_live_source(), {}, {}
  for _, channel in ipairs(list.all) do
    local from = list.connectors[channel]
    if not channel.is_input then
      if from.is_live and channel.connector then prepare_for_peer(channel, is_journaled, spool_names) end
      channel.is_appended = has_live_source
      local is_file = channel.is_stream and channel.connector.path ~= nil and not from.is_live
      channel.is_replayed = is_file and are_replayed
      channel.ends_with_input = is_file and not has_live_source
      channel.traits = is_file and { options = "out to " .. channel.connector.kind } or nil
      channel.signature = identity.canonical { "out", channel.text, channel.is_replayed }
    end
    if from.finish_plan then from.finish_plan(channel.connector, nodes_of(channel), taken) end
    channel.claims, channel.spool_names = claims_of(channel.connector), spool_names
  end
end

---Sets `channel` on sources and sinks.
---@return weir.Channel[] channels inputs first
---@return integer? rejects_channel
---@return integer? stats_channel
function channels.collect()
  local list, keys = { all = {}, by_key = {}, connectors = {} }, routing.share()
  for _, node in ipairs(graph.nodes) do
    if node.kind == "source" then mistake.at(node.where, add_input, list, node, keys[node]) end
  end
  local is_journaled = add_gatherers(list)
  find_live_tables(list)
  for _, node in ipairs(graph.nodes) do
    if node.kind == "sink" then mistake.at(node.where, add_output, list, node) end
  end
  local rejects = add_rejects(list)
  finish(list, is_journaled)
  local stats = add_report(list, graph.settings.stats)
  if stats then stats.is_report = #stats.steps == 0 and stats ~= rejects end
  return list.all, rejects and rejects.number, stats and stats.number
end

return channels
