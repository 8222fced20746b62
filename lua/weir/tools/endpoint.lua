-- An endpoint from the command line, with its options, as a connector and as the plan of a channel.
local check = require "weir.check"
local connector = require "weir.connector"
local mistake = require "weir.mistake"

---@class weir.EndpointRequest
---@field text string
---@field is_input boolean
---@field attachment "bind"|"connect"|nil
---@field with string? the text of --with: options as a script writes them, without the braces
---@field is_pipeline boolean use a PULL or PUSH socket
---@field topics string[]
---@field subscribers integer 0 if not given
---@field format string? the format of the messages that are sent

---@class weir.Endpoint
---@field request weir.EndpointRequest
---@field connector weir.Connector
---@field call weir.ConnectorCall? nil for a path
---@field kind "zeromq"|"mqtt"|"kafka"|"udp"|"serial"|"http"|"file"
local Endpoint = {}
Endpoint.__index = Endpoint

local KINDS = {
  tcp = "zeromq", ipc = "zeromq", mqtt = "mqtt", mqtts = "mqtt", kafka = "kafka", udp = "udp", serial = "serial",
  http = "http", https = "http",
}
local HAS_NO_TOPICS = { udp = true, serial = true, http = true }

---The message shows none of the text, which may hold a secret.
---@param text string?
---@return table
local function options_in(text)
  local chunk = load("return {" .. (text or "") .. "\n}", "=--with", "t", {})
  local is_read, options = pcall(chunk or error)
  if not is_read then error([[--with takes options as a script writes them, such as 'qos = 0, client_id = "a"']], 0) end
  return options --[[@as table]]
end

---@param request weir.EndpointRequest
---@param kind string
local function refuse_misplaced(request, kind)
  local has_topics = #request.topics > 0
  if kind ~= "zeromq" and (request.attachment or request.is_pipeline or request.subscribers > 0) then
    error("--bind, --connect, --pull, --push and --subscribers are for tcp:// and ipc://", 0)
  end
  if request.is_pipeline and request.subscribers > 0 then error("--subscribers is for PUB, not --push", 0) end
  if kind == "file" and (has_topics or request.with) then error("--topic and --with are for sockets and brokers", 0) end
  if has_topics and kind == "kafka" then error("a Kafka topic is part of the endpoint, not a --topic", 0) end
  if has_topics and HAS_NO_TOPICS[kind] then error("--topic is for ZeroMQ and MQTT", 0) end
  if has_topics and request.is_input and request.is_pipeline then error("--topic is for SUB, not --pull", 0) end
end

---@param request weir.EndpointRequest
---@param kind string
---@return table flags for `connector.of_endpoint`
local function flags_of(request, kind)
  local flags, topics = {}, request.topics
  if #topics > 0 and (request.is_input or kind == "mqtt") then flags.topic = #topics > 1 and topics or topics[1] end
  if request.is_pipeline then
    flags.type = request.is_input and "pull" or "push"
  elseif kind == "zeromq" and not request.is_input then
    flags.subscribers = math.max(request.subscribers, 1)
  end
  if request.attachment then flags.bind = request.attachment == "bind" end
  return check.merge(flags, options_in(request.with))
end

---Calls `fn`, and raises its mistakes without a file and line, as there is no script.
---@param fn function
---@return any, any
local function without_place(fn, ...)
  local is_done, first, second = pcall(mistake.at, "", fn, ...)
  if not is_done then error((tostring(first):gsub("^: ", "")), 0) end
  return first, second
end

---@param request weir.EndpointRequest
---@return weir.Endpoint
function Endpoint.new(request)
  local scheme = request.text:match "^(%a+)://"
  local kind = KINDS[scheme] or "file"
  if KINDS[scheme] or not scheme then refuse_misplaced(request, kind) end
  local made, call = without_place(connector.of_endpoint, request.text, request.is_input and "in" or "out",
    flags_of(request, kind))
  return setmetatable({ request = request, connector = made, call = call, kind = kind }, Endpoint)
end

---See lua/weir/channels.lua. With `needs_topics`, each message that is sent must bring one.
---@return table
function Endpoint:channel()
  local made, is_input = self.connector, self.request.is_input
  local has_own_topic = self.kind == "kafka" or self.kind == "mqtt" and assert(self.call).options.topic ~= nil
  if not is_input and has_own_topic then without_place(made.check_sink, {}) end
  local format = self.request.format or made.default_format
  if not is_input and self.kind == "serial" then without_place(made.check_sink, { format = format }) end
  local for_sink = not is_input and made.plan_for_sink and made.plan_for_sink({ format = format }, {}) or {}
  return {
    connector = check.merge(made.plan, for_sink, { subscriptions = is_input and (made.topic or { "" }) or nil }),
    text = made.text, is_input = is_input, is_stream = made.is_stream, is_live = made.is_live, format = format,
    has_own_topic = has_own_topic, needs_topics = self.kind == "mqtt" and not has_own_topic,
  }
end

return Endpoint
