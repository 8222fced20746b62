-- weir.mqtt: a broker's topics, to read or to write.
local check = require "weir.check"
local mistake = require "weir.mistake"
local secret = require "weir.connector.secret"
local value = require "weir.connector.value"

local DEFAULT_PORTS = { mqtt = 1883, mqtts = 8883 }
local DEFAULT_HWM = 1000
-- Messages on their way are numbered in 16 bits.
local MAX_HWM = 60000

---@type weir.Checker
local function url(text, label)
  if type(text) == "string" and text:find "@" then
    mistake.raise("%s must not hold credentials; use `username` and `password`", label)
  end
  local scheme, address = check.name(text, label):match "^(mqtts?)://([^/%s]+)/?$"
  local host, port = (address or ""):match "^%[(.+)%]:?(%d*)$"
  if not host then host, port = (address or ""):match "^([^:]+):?(%d*)$" end
  port = tonumber(port) or DEFAULT_PORTS[scheme]
  check.expect(host and port >= 1 and port <= 65535, label, 'a URL such as "mqtt://host" or "mqtts://host:8883"', text)
  return { url = text, host = host, port = port, uses_tls = scheme == "mqtts" }
end

---@type weir.Checker
local function filter(text, label)
  local levels = "/" .. check.name(text, label):gsub("/", "//") .. "/"
  check.expect(not levels:gsub("/#/$", ""):gsub("/%+/", ""):find "[+#]", label,
    "a topic in which + is a whole level, and # the whole last one", text)
  return text
end

local CHECKERS = {
  url = url, topic = check.list_of(filter), qos = check.between(0, 1), retain = check.boolean, client_id = check.name,
  hwm = check.between(1, MAX_HWM), username = secret, password = secret,
  ca_file = check.name, cert_file = check.name, key_file = check.name,
}

---@param options table
local function check_together(options)
  if options.password and not options.username then mistake.raise "`password` of weir.mqtt needs `username`" end
  if (options.cert_file == nil) ~= (options.key_file == nil) then
    mistake.raise "`cert_file` and `key_file` of weir.mqtt go together"
  end
  if (options.ca_file or options.cert_file) and not options.url.uses_tls then
    mistake.raise "certificates need an mqtts:// `url`; mqtt:// is not encrypted"
  end
  if options.topic and #options.topic == 0 then mistake.raise "`topic` of weir.mqtt must not be an empty list" end
end

---@param given table
---@return weir.Connector
return function(given)
  local options = check.options("weir.mqtt", given, CHECKERS, { "url" })
  check_together(options)
  local plan = check.merge({ kind = "mqtt", qos = 1, hwm = DEFAULT_HWM }, options, options.url)
  plan.topics, plan.topic = options.topic or { "#" }, nil
  return value.new {
    plan = plan,
    text = plan.url .. (options.topic and " " .. table.concat(options.topic, ", ") or ""),
    queues = ("%d messages going out, or one coming in"):format(plan.hwm),
    can_read = true, can_write = true, is_live = true,
    check_sink = function(sink)
      if sink.topic == nil and (#plan.topics > 1 or plan.topics[1]:find "[+#]") then
        mistake.raise "a sink to weir.mqtt needs one `topic` without wildcards, on the sink or on the connector"
      end
    end,
  }
end
