-- ZeroMQ sockets: weir.zmq.sub, .pull, .pub and .push.
local check = require "weir.check"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

local DEFAULT_HWM = 1000
-- Each endpoint that connects takes one of the descriptors that the loop can sleep on.
local MAX_ENDPOINTS = 32
-- What a Unix socket's address has room for.
local MAX_IPC_PATH = 107

---@param binds boolean
---@return weir.Checker
local function endpoint(binds)
  return function(text, label)
    local scheme, address = check.name(text, label):match "^(%l+)://(.+)$"
    if scheme == "ipc" then
      check.expect(#address <= MAX_IPC_PATH and address ~= "*", label, "a path of at most 107 bytes", text)
      return text
    end
    local host, port = (address or ""):match "^(%S+):(%d+)$"
    check.expect(scheme == "tcp" and host, label,
      'an endpoint such as "tcp://127.0.0.1:5556" or "ipc:///run/feed"', text)
    check.expect(tonumber(port) >= 1 and tonumber(port) <= 65535, label, "on a port from 1 to 65535", text)
    check.expect(binds or host ~= "*", label, "an endpoint that names its host", text)
    -- libzmq binds to addresses and interfaces, but not to names.
    return binds and host == "localhost" and "tcp://127.0.0.1:" .. port or text
  end
end

---@param binds boolean
---@return weir.Checker
local function endpoints(binds)
  return function(given, label)
    local list, seen = check.list_of(endpoint(binds))(given, label), {}
    if #list == 0 or #list > MAX_ENDPOINTS then mistake.raise("%s takes 1 to %d endpoints", label, MAX_ENDPOINTS) end
    for _, text in ipairs(list) do
      if seen[text] then mistake.raise("%s names %s twice", label, text) end
      seen[text] = true
    end
    return list
  end
end

---@type weir.Checker
local function separator(text, label)
  check.expect(type(text) == "string" and text ~= "", label, "text of at least one byte", text)
  return text
end

---@type weir.Checker
local function curve(given, label) return require "weir.connector.curve"(given, label) end

local COMMON = {
  bind = endpoints(true), connect = endpoints(false), hwm = check.count, separator = separator, curve = curve,
}
local READING = check.merge(COMMON, { topic = check.list_of(check.text), frame = check.between(1, 64) })

---@param socket_type string
---@param checkers table<string, weir.Checker>
---@return fun(options: table): weir.Connector
local function socket(socket_type, checkers)
  local what, reads = "weir.zmq." .. socket_type, checkers == READING
  return function(given)
    local options = check.options(what, given, checkers)
    if (options.bind == nil) == (options.connect == nil) then
      mistake.raise("%s needs either `bind` or `connect`", what)
    end
    local plan = {
      kind = "zeromq", type = socket_type, binds = options.bind ~= nil, endpoints = options.bind or options.connect,
      hwm = options.hwm or DEFAULT_HWM, subscribers = options.subscribers, curve = options.curve,
      separator = not reads and options.separator or nil,
    }
    return value.new {
      plan = plan,
      text = ("zmq %s %s %s%s"):format(socket_type, plan.binds and "bind" or "connect",
        table.concat(plan.endpoints, ", "), plan.curve and " with curve" or ""),
      queues = ("%d messages per peer"):format(plan.hwm),
      can_read = reads, can_write = not reads, is_live = true,
      topic = options.topic, frame = options.frame, separator = options.separator,
    }
  end
end

return {
  sub = socket("sub", READING),
  pull = socket("pull", READING),
  pub = socket("pub", check.merge(COMMON, { subscribers = check.between(0, 1000) })),
  push = socket("push", COMMON),
}
