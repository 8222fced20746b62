-- Endpoints as they are typed on a command line.
local check = require "weir.check"
local file = require "weir.connector.file"
local kafka = require "weir.connector.kafka"
local mistake = require "weir.mistake"
local mqtt = require "weir.connector.mqtt"
local zeromq = require "weir.connector.zeromq"

---How to make a connector: `constructor(options)`, which a script writes as `name { ... }`.
---@class weir.ConnectorCall
---@field name string such as "weir.zmq.sub"
---@field options table

local SOCKET_TYPES = { ["in"] = { "sub", "pull" }, out = { "pub", "push" } }

---Readers connect and writers bind, unless told otherwise. A `*` can only be bound.
---@return function constructor
---@return weir.ConnectorCall
local function of_zeromq(text, direction, flags)
  local types = SOCKET_TYPES[direction]
  local socket_type = check.one_of(table.unpack(types))(flags.type or types[1], "the socket type")
  local binds = flags.bind
  if binds == nil then binds = direction == "out" or text:find "^tcp://%*" ~= nil end
  local options = check.merge(flags)
  options.type, options.bind = nil, nil
  options[binds and "bind" or "connect"] = text
  return zeromq[socket_type], { name = "weir.zmq." .. socket_type, options = options }
end

local function of_mqtt(text, _, flags)
  local url, topic = text:match "^(%l+://[^/]*)/?(.*)$"
  return mqtt, { name = "weir.mqtt", options = check.merge({ url = url, topic = topic ~= "" and topic or nil }, flags) }
end

local function of_kafka(text, _, flags)
  local brokers, topic = text:match "^kafka://([^/]+)/(.+)$"
  if not brokers then mistake.raise "a Kafka endpoint is written kafka://HOST:PORT/TOPIC" end
  return kafka, { name = "weir.kafka", options = check.merge({ brokers = brokers, topic = topic }, flags) }
end

---A reader binds, and a writer sends to that address.
local function of_udp(text, direction, flags)
  local options = check.merge({ [direction == "in" and "bind" or "connect"] = text:match "://(.*)" }, flags)
  return require "weir.connector.udp", { name = "weir.udp", options = options }
end

local function of_serial(text, _, flags)
  local options = check.merge({ path = text:match "://(.*)" }, flags)
  return require "weir.connector.serial", { name = "weir.serial", options = options }
end

local function of_http(text, direction, flags)
  if direction == "in" then mistake.raise "weir only sends to HTTP; to read a page, pipe curl into - (stdin)" end
  return require "weir.connector.http", { name = "weir.http", options = check.merge({ url = text }, flags) }
end

local SCHEMES = {
  tcp = of_zeromq, ipc = of_zeromq, mqtt = of_mqtt, mqtts = of_mqtt, kafka = of_kafka, udp = of_udp, serial = of_serial,
  http = of_http, https = of_http,
}

---@param text string a URL with one of those schemes, a path, or "-"
---@param direction "in"|"out"
---@param flags table? the connector's options; for ZeroMQ also `type` ("sub" and so on) and `bind` (true or false)
---@return weir.Connector
---@return weir.ConnectorCall? call nil for a path
return function(text, direction, flags)
  local scheme = text:match "^(%a+)://"
  if not scheme then return file.of_path(text, direction) end
  local parse = SCHEMES[scheme] or mistake.unknown("kind of endpoint", scheme, mistake.names(SCHEMES))
  local constructor, call = parse(text, direction, flags or {})
  local made = constructor(call.options)
  return direction == "in" and made.as_source or made, call
end
