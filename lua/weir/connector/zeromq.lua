-- ZeroMQ sockets: weir.zmq.sub, .pull, .pub and .push.
local check = require "weir.check"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

local DEFAULT_HWM, LOWEST_HWM = 1000, 64
local QUEUE_BYTES = 64 << 20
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

---@param list string[] endpoints to connect to
---@return boolean
local function has_names(list)
  for _, text in ipairs(list) do
    local host = text:match "^tcp://(.*):%d+$"
    if host and not host:find "^[%d.]+$" and not host:find "^%[" then return true end
  end
  return false
end

---The `hwm` at which a subscriber's queue stays within QUEUE_BYTES, for the widest messages of these sinks.
---@param sinks weir.Node[]
---@return integer
local function hwm_for(sinks)
  local widest = 1
  for _, node in ipairs(sinks) do
    local bytes = 0
    for _, field in ipairs(node.inputs[1] and graph.nodes[node.inputs[1]].fields or {}) do
      bytes = bytes + #field.name + (field.size or 8)
    end
    widest = math.max(widest, bytes * (node.batch and node.batch.rows or 1))
  end
  return math.max(math.min(QUEUE_BYTES // widest, DEFAULT_HWM), LOWEST_HWM)
end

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
      hwm = options.hwm or DEFAULT_HWM, adapts_hwm = reads and not options.hwm, subscribers = options.subscribers or 0,
      curve = options.curve, has_names = has_names(options.connect or {}),
      separator = not reads and options.separator or nil,
    }
    return value.new {
      plan = plan,
      text = ("zmq %s %s %s%s"):format(socket_type, plan.binds and "bind" or "connect",
        table.concat(plan.endpoints, ", "), plan.curve and " with curve" or ""),
      queues = plan.adapts_hwm and "about 64 MiB per peer"
        or ("%d messages%s"):format(plan.hwm, reads and " per peer" or " per peer, and 64 MiB in all"),
      can_read = reads, can_write = not reads, is_live = true, drops = socket_type == "sub",
      topic = options.topic, frame = options.frame, separator = options.separator,
      finish_plan = function(own, nodes)
        if own.may_overrun and not options.hwm then own.hwm = hwm_for(nodes) end
      end,
    }
  end
end

return {
  sub = socket("sub", READING),
  pull = socket("pull", READING),
  pub = socket("pub", check.merge(COMMON, { subscribers = check.between(0, 1000) })),
  push = socket("push", COMMON),
}
