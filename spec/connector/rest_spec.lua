local support = require "spec.support"
local peers = require "spec.connector.peers"

describe("the loop comes to rest", function()
  for sink, reader in pairs {
    ["push { bind = %q }"] = "socket(zmq.PULL)",
    ["push { connect = %q }"] = "socket(zmq.PULL, True)",
    ["pub { bind = %q, subscribers = 1 }"] = 'socket(zmq.SUB, subscribe=b"")',
  } do
    it("after a message, and after its peers have gone, with " .. sink, function()
      local from, to = support.endpoint(), support.endpoint()
      local weir = support.start(
        peers.copy(("weir.zmq.pull { bind = %q }"):format(from), "weir.zmq." .. sink:format(to)))
      local receiver = peers.zmq(to, ("show_rows(%s)"):format(reader))
      local sender = peers.zmq(from, 'out = socket(zmq.PUSH); out.send(pack({"n": 1}))')
      assert.rows(peers.numbers(1, 1), receiver:wait_rows(1))
      weir:wait_rest()
      sender:stop()
      receiver:stop()
      weir:wait_rest()
    end)
  end

  it("after a message, and after its broker has gone, with MQTT", function()
    local broker = peers.mosquitto():start()
    local function topic(name) return ("weir.mqtt { url = %q, topic = %q }"):format(broker.url, name) end
    local weir = support.start(peers.copy(topic "in" .. ', format = "json"', topic "out", 'format = "json"'))
    broker:wait_subscribed()
    local receiver = broker:subscribe "out"
    broker:publish("in", peers.lines(1, 1))
    assert.rows(peers.numbers(1, 1), receiver:wait_rows(1))
    weir:wait_rest()
    broker:stop()
    weir:wait_for("lost " .. broker.url):wait_rest()
  end)
end)
