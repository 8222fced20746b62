-- weir.mqtt: a broker's topics, to read or to write.
local check = require "weir.check"
local duration = require "weir.duration"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local secret = require "weir.connector.secret"
local value = require "weir.connector.value"

local DEFAULT_PORTS = { mqtt = 1883, mqtts = 8883 }
local DEFAULT_HWM = 1000
-- Messages on their way are numbered in 16 bits.
local MAX_HWM = 60000
local MAX_ID_BYTES = 128
local DEFAULT_KEEPALIVE_SECONDS = 30
local SHORTEST_PROBE = 200 * duration.UNITS.ms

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

---@type weir.Checker
local function keepalive(given, label)
  local seconds = duration.real(given, label) // duration.UNITS.s
  check.expect(seconds >= 5 and seconds <= 65535, label, 'from "5s" to "18h"', given)
  return seconds
end

---@type weir.Checker
local function will(given, label)
  local checkers = { topic = check.name, payload = check.text, retain = check.boolean }
  local options = check.options(label, given, checkers, { "topic" })
  check.expect(not options.topic:find "[+#]", "`topic` of " .. label, "a topic without + or #", options.topic)
  return check.merge({ payload = "" }, options)
end

---@type weir.Checker
local function client_id(given, label)
  check.expect(#check.name(given, label) <= MAX_ID_BYTES, label, "at most 128 bytes", given)
  return given
end

local CHECKERS = {
  url = url, topic = check.list_of(filter), qos = check.between(0, 1), retain = check.boolean, client_id = client_id,
  hwm = check.between(1, MAX_HWM), username = secret, password = secret,
  ca_file = check.name, cert_file = check.name, key_file = check.name,
  keepalive = keepalive, will = will, alpn = check.name, retained = check.boolean,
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
  if options.alpn and not options.url.uses_tls then mistake.raise "`alpn` needs an mqtts:// `url`" end
  if options.topic and #options.topic == 0 then mistake.raise "`topic` of weir.mqtt must not be an empty list" end
end

---@param plan table
---@param sources weir.Node[]
---@param has_own_topic boolean
local function plan_for_sources(plan, sources, has_own_topic)
  local filters, is_listed = {}, {}
  for _, node in ipairs(sources) do
    for _, text in ipairs(node.filters or { "#" }) do
      if not is_listed[text] then filters[#filters + 1], is_listed[text] = text, true end
    end
    -- An empty payload only deletes a retained message, unless a function of the script's makes something of it.
    plan.takes_empty = plan.takes_empty or node.decoder.format == "function"
    -- A dead link must be found before its silence reaches `idle`: probe after a third of `idle`, and wait another
    -- third for the answer.
    local probe_after = node.idle and math.max(node.idle // 3, SHORTEST_PROBE)
    if probe_after then plan.probe_after = math.min(plan.probe_after or probe_after, probe_after) end
  end
  if not has_own_topic then plan.topics = filters end
end

---@param plan table
---@return string
local function peer_of(plan) return plan.client_id and ("%s %s"):format(plan.url, plan.client_id) or plan.url end

---See runtime/connector/mqtt/subscriptions.h. All sources of one peer share the table `sessions`.
---@param plan table
---@param name string the name of the channel's first source
---@param taken table
local function name_session(plan, name, taken)
  plan.peer = peer_of(plan) -- anew, as its client id may have been made unique
  if not (plan.client_id or graph.settings.has_state) then return end -- its session ends with its connection
  plan.session = plan.client_id and plan.peer or name
  plan.claims = { ["mqtt " .. plan.session] = true }
  if not graph.settings.has_state then return end
  local key = "mqtt sessions " .. plan.peer
  taken[key] = taken[key] or {}
  taken[key][plan.session], plan.sessions = true, taken[key]
end

---A broker takes one connection for each client id, so each later channel with the same id gets its step's name
---appended.
---@param plan table
---@param name string
---@param taken table<string, true>
local function make_id_unique(plan, name, taken)
  if not plan.client_id then return end
  local key = ("mqtt %s:%d %s"):format(plan.host, plan.port, plan.client_id)
  if taken[key] then plan.client_id = ("%s-%s"):format(plan.client_id, name:sub(1, 64)) end
  taken[key] = true
  plan.claims = { [("mqtt %s %s"):format(plan.url, plan.client_id)] = true }
end

---@param given table
---@return weir.Connector
return function(given)
  local options = check.options("weir.mqtt", given, CHECKERS, { "url" })
  check_together(options)
  local defaults = { kind = "mqtt", qos = 1, hwm = DEFAULT_HWM, keepalive = DEFAULT_KEEPALIVE_SECONDS, retained = true }
  local plan = check.merge(defaults, options, options.url)
  plan.topics, plan.topic, plan.peer = options.topic or { "#" }, nil, peer_of(plan)
  local is_read, is_written = false, false
  return value.new {
    plan = plan,
    text = plan.url .. (options.topic and " " .. table.concat(options.topic, ", ") or ""),
    peer = plan.peer,
    queues = ("%d messages or 32 MiB going out, or one coming in"):format(plan.hwm),
    can_read = true, can_write = true, is_live = true, drops = true, can_wait = plan.qos > 0,
    check_source = function() is_read = true end,
    check_sink = function(sink)
      is_written = true
      if sink.topic == nil and (#plan.topics > 1 or plan.topics[1]:find "[+#]") then
        mistake.raise "a sink to weir.mqtt needs one `topic` without wildcards, on the sink or on the connector"
      end
    end,
    finish_plan = function(own, nodes, taken)
      local is_source = nodes[1].kind == "source"
      for option, is_used in pairs { retain = is_written, hwm = is_written, retained = is_read } do
        if options[option] ~= nil and not is_used then
          mistake.at(nodes[1].where, mistake.raise, "`%s` of weir.mqtt is for a %s", option,
            is_source and "sink" or "source")
        end
      end
      if taken[plan] then own.will = nil end -- only the connector's first connection has the will
      taken[plan] = true
      make_id_unique(own, nodes[1].name, taken)
      if not is_source then return end
      plan_for_sources(own, nodes, options.topic ~= nil)
      name_session(own, nodes[1].name, taken)
    end,
  }
end
