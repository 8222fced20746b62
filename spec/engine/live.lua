-- A pyzmq sender that a test drives message by message.
local peers = require "spec.connector.peers"
local support = require "spec.support"

local live = {}
local Sender = {}
Sender.__index = Sender

local RELAY = [[
out = socket(zmq.PUSH, sndhwm=0)
for line in sys.stdin:
    out.send_multipart([f.encode() if isinstance(f, str) else pack(f) for f in json.loads(line)])
]]

-- `sender.from` is the connector that reads it, as Lua text.
function live.sender()
  local endpoint = support.endpoint()
  local from = ("weir.zmq.pull { bind = %q }"):format(endpoint)
  return setmetatable({ process = peers.zmq(endpoint, RELAY), from = from, endpoint = endpoint }, Sender)
end

-- One message: text is a frame as it is, and a table a frame of msgpack.
function Sender:send(...)
  self.process:write { { ... } }
  return self
end

function Sender:send_each(records)
  for _, record in ipairs(records) do self:send(record) end
  return self
end

-- Reloads with a new script, and waits for the word on it.
function live.reload(process, script)
  local function answers() return select(2, process.stderr:gsub("reload%a* ", "")) end
  local before = answers()
  if script then process.folder:write("script.lua", 'local weir = require "weir"; ' .. script) end
  process:signal("hup"):wait_until(function() return answers() > before end, "the end of a reload")
end

-- One field of each row.
function live.column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[name] end
  return values
end

return live
