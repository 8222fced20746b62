-- What becomes of a sink's messages while its peer is slow or away: `when_full`, and the `spool` on disk.
local check = require "weir.check"
local graph = require "weir.graph"
local identity = require "weir.identity"
local mistake = require "weir.mistake"

local spool = {}

local DEFAULT_BYTES = 64 << 20
local MIN_BYTES = 64 << 10

---@class weir.SpoolPlan
---@field dir string? its folder, if the script names one
---@field name string? otherwise, the name of its folder among the spools of the state directory
---@field peer string? its connector's plan as text, by which a sink that was renamed finds its spool
---@field size integer
---@field keeps "all"|"taken"|"count" which messages it stores; see runtime/connector/spool/spool.c
---@field is_counted boolean? it counts what the peer has confirmed, which a replay of the journal needs

---@type weir.Checker
local function spool_option(given)
  if given == false then return false end
  local options = check.options("`spool`", given, { dir = check.name, size = check.bytes }, { "dir", "size" })
  check.expect(options.size >= MIN_BYTES, "`size` of `spool`", 'at least "64K"', given.size)
  return options
end

---@type table<string, weir.Checker>
spool.sink_checkers = { spool = spool_option, when_full = check.one_of("wait", "reject") }

---Whether any of the sources above `node` passes the test. A `weir.output` has no sources above it, so all sources
---count.
---@param node weir.Node?
---@param test fun(from: weir.Connector): boolean?
---@return boolean
local function has_source(node, test)
  local above = node and #node.origins > 0 and node.origins or nil
  for _, id_or_node in ipairs(above or graph.nodes) do
    local source = above and graph.nodes[id_or_node] or id_or_node
    if source.kind == "rejects" and node then return has_source(nil, test) end
    local is_read = source.kind == "source" and not source.is_static
    if is_read and test(graph.attachments[source].declared) then return true end
  end
  return false
end

---@return boolean
function spool.has_live_source()
  return has_source(nil, function(from) return from.is_live end)
end

---@param node weir.Node
---@return boolean
local function is_publisher(node) return graph.attachments[node].declared.plan.type == "pub" end

---@param node weir.Node
---@return boolean
local function has_default_spool(node)
  local is_open = not node.when_full and graph.attachments[node].options.spool == nil
  return graph.settings.has_state and is_open and not is_publisher(node) and spool.has_live_source() or false
end

---Whether a publisher drops messages for full subscribers rather than wait, as its live input cannot be read again.
---@param node weir.Node
---@return boolean
function spool.may_overrun(node)
  return is_publisher(node) and not node.when_full and not graph.attachments[node].options.spool
    and has_source(node, function(from) return from.is_live and not from.is_rereadable end)
end

---Refuses a sink that could hold the others up without the script saying so.
---@param node weir.Node
function spool.require_choice(node)
  local attachment = graph.attachments[node]
  if not attachment.connector.is_live or attachment.connector.is_host or node.when_full or attachment.options.spool then
    return
  end
  if has_default_spool(node) or spool.may_overrun(node) then return end
  -- A `weir.output` needs one handler that sends to it, so that handler does not count as another.
  local sinks, handlers = #graph.names "sink", #graph.names "each"
  if sinks == 1 and handlers <= (#node.inputs == 0 and 1 or 0) then return end
  local could_spool = attachment.options.spool == nil and not is_publisher(node) and spool.has_live_source()
  mistake.raise("while the peer of `%s` is slow or away, the other sinks and handlers would wait too; %schoose "
    .. '`when_full = "wait"` or `when_full = "reject"`', node.name,
    could_spool and "give --state, which adds a spool, or " or "")
end

---The spool of the channel that these sinks share, if it has one. With a state directory each channel has one, at least
---for the messages that are on their way: a checkpoint then never has to wait for a peer.
---@param sinks weir.Node[]
---@param plan table the plan of the sinks' connector
---@param is_journaled boolean
---@return weir.SpoolPlan?
function spool.plan(sinks, plan, is_journaled)
  local given = graph.attachments[sinks[1]].options.spool
  if given then return check.merge(given, { keeps = "all", is_counted = is_journaled }) end
  local keeps = "count"
  for _, node in ipairs(sinks) do keeps = spool.may_overrun(node) and keeps or "taken" end
  if not graph.settings.has_state or (keeps == "count" and not is_journaled) then return nil end
  for _, node in ipairs(sinks) do keeps = has_default_spool(node) and "all" or keeps end
  local name = sinks[1].name:sub(1, 64):gsub("[^%w_-]", function(byte) return ("%%%02X"):format(byte:byte()) end)
  return { name = name, peer = identity.canonical(plan), size = DEFAULT_BYTES, keeps = keeps,
           is_counted = is_journaled }
end

return spool
