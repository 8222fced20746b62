-- Where the example's messages travel. This is all that differs between ZeroMQ and Kafka.
-- The scripts' arguments are `zmq FIRST_PORT` or `kafka BROKERS`.
local weir = require "weir"

local transport, address = arg[1] or "zmq", arg[2]

if transport == "kafka" then
  local function topic(name) return weir.kafka { brokers = address or "127.0.0.1:9092", topic = name } end
  return { read = topic, feed = topic, publish = topic }
end
assert(transport == "zmq", "the first argument must be zmq or kafka")

local PORT_OFFSETS = { payment = 0, order = 1, sliding = 2, running = 3, matched = 4 }

local function endpoint(name) return "tcp://127.0.0.1:" .. (tonumber(address) or 5560) + PORT_OFFSETS[name] end

return {
  read = function(name) return weir.zmq.pull { bind = endpoint(name) } end,
  feed = function(name) return weir.zmq.push { connect = endpoint(name) } end,
  publish = function(name) return weir.zmq.pub { bind = endpoint(name) } end,
}
