-- weir.udp: datagrams, each of which is one message.
local check = require "weir.check"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

---@type weir.Checker
local function address(text, label)
  local host, port = check.name(text, label):match "^%[([^%s/]+)%]:(%d+)$"
  if not host then host, port = text:match "^([^%s:/]+):(%d+)$" end
  check.expect(host, label, 'an address such as "127.0.0.1:5140" or "[::1]:5140"', text)
  check.expect(tonumber(port) >= 1 and tonumber(port) <= 65535, label, "on a port from 1 to 65535", text)
  return { address = text, host = host, port = tostring(tonumber(port)) }
end

---@param given table
---@return weir.Connector
return function(given)
  local options = check.options("weir.udp", given, { bind = address, connect = address })
  if (options.bind == nil) == (options.connect == nil) then
    mistake.raise "weir.udp needs either `bind`, to receive, or `connect`, to send"
  end
  local binds, plan = options.bind ~= nil, check.merge({ kind = "udp" }, options.bind or options.connect)
  if plan.host == "*" then
    check.expect(binds, "`connect` of weir.udp", "an address that names its host", plan.address)
    plan.host = "0.0.0.0"
  end
  plan.counts_lost = binds or nil
  plan.claims = binds and { ["udp:" .. plan.port] = true } or nil
  return value.new {
    plan = plan, text = ("udp %s %s"):format(binds and "bind" or "connect", plan.address),
    can_read = binds, can_write = not binds, is_live = true, drops = true, has_topics = false, default_format = "json",
  }
end
