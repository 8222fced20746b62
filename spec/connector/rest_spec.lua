local support = require "spec.support"
local peers = require "spec.connector.peers"

-- Waits until the loop's thread has gone a while without running at all, which one that spins or polls never does.
local function assert_comes_to_rest(weir)
  local function time_run() return require("pl.utils").readfile(("/proc/%d/schedstat"):format(weir.pid)) end
  weir:wait_until(function()
    local before = assert(time_run())
    support.execute { "sleep", "0.3" }
    return time_run() == before
  end, "rest")
end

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
      assert_comes_to_rest(weir)
      sender:stop()
      receiver:stop()
      assert_comes_to_rest(weir)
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
    assert_comes_to_rest(weir)
    broker:stop()
    assert_comes_to_rest(weir:wait_for("lost " .. broker.url))
  end)
end)
