-- The connectors that a pipeline opens, each once, however many sources or sinks use it.
local check = require "weir.check"
local connector = require "weir.connector"
local graph = require "weir.graph"
local identity = require "weir.identity"
local mistake = require "weir.mistake"
local spool = require "weir.spool"

local channels = {}

---@class weir.Channel
---@field connector table? its plan; nil where the host program stands in for it
---@field text string
---@field queues string?
---@field claims table<string, true>
---@field is_input boolean
---@field is_stream boolean?
---@field is_live boolean?
---@field steps integer[] its sources or sinks
---@field signature string? saved places go back to a channel that has the same
---@field is_replayed boolean? after a crash its input comes again, so a file is cut back to the checkpoint
---@field is_one_by_one boolean? each message passes through all steps before the next is decoded

---@class weir.ChannelList
---@field all weir.Channel[]
---@field by_key table<any, integer>

---What a connector holds that no other can at the same time: the ports and paths that it binds, and its spool.
---@param plan table?
---@return table<string, true>
local function claims_of(plan)
  if not plan then return {} end
  if plan.kind == "spool" then return check.merge(claims_of(plan.outlet), { [plan.dir] = true }) end
  local claims = check.merge(plan.claims or {})
  for _, endpoint in ipairs(plan.binds and plan.endpoints or {}) do
    claims[endpoint:match "^tcp://.*(:%d+)$" or endpoint] = true
  end
  return claims
end

---@param list weir.ChannelList
---@param key any what makes it the same channel
---@param from weir.Connector
---@param plan table?
---@param is_input boolean
---@return integer number
local function intern(list, key, from, plan, is_input)
  if not list.by_key[key] then
    table.insert(list.all, { connector = plan, text = from.text, queues = from.queues, claims = claims_of(plan),
                             is_input = is_input, is_stream = from.is_stream, is_file = from.is_stream, is_live = from.is_live,
                             steps = {} })
    list.by_key[key] = #list.all
  end
  return list.by_key[key]
end

---@param list weir.ChannelList
---@param node weir.Node
local function add_input(list, node)
  local from = graph.attachments[node].connector
  if from.check_source then from.check_source(graph.attachments[node].options) end
  local is_stdin = from.is_stream and from.plan.kind == "file" and not from.path
  local key = is_stdin and "stdin" or from.is_stream and node or from
  if is_stdin and list.by_key[key] then
    mistake.raise "standard input can feed only one source; use that stream twice"
  end
  node.channel = intern(list, key, from, from.plan and check.merge(from.plan), true)
  local channel = list.all[node.channel]
  table.insert(channel.steps, node.id)
  if from.is_live and channel.connector then
    channel.connector.subscriptions = channel.connector.subscriptions or {}
    for _, topic in ipairs(node.topics or { "" }) do table.insert(channel.connector.subscriptions, topic) end
  end
  local reading = from.is_stream and { from.plan, node.decoder.format, node.decoder.format == "csv" and node.fields }
  channel.signature = not node.is_static and identity.canonical { "in", node.name, reading or from.text } or nil
end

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
  local to = attachment.connector
  local plan = to.plan and spool.outlet_plan(to, attachment.options, node.encoder)
  if plan and plan.kind == "discard" then return end
  node.channel = intern(list, plan and identity.canonical(plan) or node, to, plan, false)
  local channel = list.all[node.channel]
  if channel.is_stream and channel.steps[1] then require_same_format(node, graph.nodes[channel.steps[1]], to.text) end
  table.insert(channel.steps, node.id)
end

---@param list weir.ChannelList
---@param path string?
---@return integer?
local function add_report(list, path)
  local file = path and connector.of_path(path, "out")
  return file and intern(list, path == "-" and identity.canonical(file.plan) or {}, file, file.plan, false)
end

---Whether a run that resumes reads again what came after the checkpoint.
---@return boolean
function channels.are_replayed()
  for node, attachment in pairs(graph.attachments) do
    local from = attachment.connector
    local can_go_back = from.is_rereadable or from.takes_key
    if node.kind == "source" and not can_go_back then return false end
  end
  return #graph.names "source" > 0
end

---Sets `channel` on sources and sinks.
---@return weir.Channel[] channels inputs first
---@return integer? rejects_channel
---@return integer? stats_channel
function channels.collect()
  local list = { all = {}, by_key = {} }
  for _, pass in ipairs { { "source", add_input }, { "sink", add_output } } do
    for _, node in ipairs(graph.nodes) do
      if node.kind == pass[1] then mistake.at(node.where, pass[2], list, node) end
    end
  end
  local rejects_channel = add_report(list, graph.settings.rejects)
  for _, channel in ipairs(list.all) do
    if not channel.is_input then
      channel.is_replayed = channel.is_stream and channel.connector.path ~= nil and channels.are_replayed()
      channel.signature = identity.canonical { "out", channel.text, channel.is_replayed }
    end
  end
  return list.all, rejects_channel, add_report(list, graph.settings.stats)
end

return channels
