-- Silence is only time in which weir was listening, and a backlog is sorted before it is judged.
local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local rig = require "spec.time.rig"
local support = require "spec.support"

-- Were the outage taken for silence, it would move the watermark past the rows that follow it.
local OUTAGE, IDLE = 3500, 'time = "t", lateness = "0s", idle = "3s"'

describe("time in which weir was not listening", function()
  it("is no silence if it was frozen", function()
    local run, sender = rig.start(IDLE)
    sender:send { t = 1000 }
    run:wait_rows(1)
    run:signal "stop"
    rig.pass(OUTAGE)
    run:signal "cont"
    rig.pass(100) -- so that it finds its input empty first
    sender:send { t = 1001 }
    assert.same({ 1000, 1001 }, live.column(run:wait_rows(2), "t"))
  end)

  it("is no silence if it was cut off from a broker that keeps its messages", function()
    local broker = peers.mosquitto():start()
    local from = ('weir.mqtt { url = %q, topic = "in", client_id = "gateway" }'):format(broker.url)
    local run = support.start(rig.script(from, IDLE .. ', format = "json"'))
    broker:wait_subscribed()
    broker:publish("in", { { t = 1000 } })
    run:wait_rows(1)
    broker:stop()
    rig.pass(OUTAGE)
    broker:start():publish("in", { { t = 1001 } })
    assert.same({ 1000, 1001 }, live.column(run:wait_rows(2), "t"))
  end)

  it("is no silence if it was held back by a sink", function()
    local quiet, busy, to = live.sender(), live.sender(), support.endpoint()
    local run = support.start(rig.script(quiet.from, IDLE) .. ([[
      weir.source("busy", { from = %s, fields = { n = "int" } })
        :sink("slow", { to = weir.zmq.push { bind = %q }, when_full = "wait" })]]):format(busy.from, to))
    quiet:send { t = 1000 }
    run:wait_rows(1)
    busy:send { n = 1 }
    run:wait_for "slow is waiting"
    rig.pass(OUTAGE)
    peers.zmq(to, "show_rows(socket(zmq.PULL))"):wait_rows(1)
    quiet:send { t = 1001 }
    assert.same({ 1000, 1001 }, live.column(run:wait_rows(2), "t"))
  end)

  it("leaves the silence before a restart counted, so that held rows come out with no further row", function()
    local sender = live.sender()
    local script = rig.script(sender.from, 'time = "t", lateness = "1s", idle = "1s"')
    local first = support.start(script, { args = { "--state", "state" } })
    sender:send_each { { t = 1000 }, { t = 2000 } }
    first:wait_rows(1)
    local rows = first:stop().rows
    local second = support.start(script, { args = { "--state", "state" }, folder = first.folder })
    assert.same({ 2000 }, live.column(#rows == 2 and { rows[2] } or second:wait_rows(1), "t"))
  end)
end)

describe("a backlog", function()
  it("of several peers is sorted before it is judged, after a restart", function()
    local sender = live.sender()
    local script = rig.script(sender.from, 'time = "t", lateness = "0s", idle = false')
    local first = support.start(script, { args = { "--state", "state" } })
    sender:send { t = 0 }
    first:wait_rows(1)
    first:stop()
    local queued = peers.zmq(sender.endpoint, [[
peers = [socket(zmq.PUSH) for _ in range(3)]
for k, peer in enumerate(peers):
    for t in range(1, 301):
        peer.send(pack({"t": 1000 * t, "k": k}))
print("queued")]])
    queued:wait_for "queued"
    local second = support.start(script, { args = { "--state", "state" }, folder = first.folder })
    local times = live.column(second:wait_rows(900), "t")
    for i, time in ipairs(times) do assert.equal(1000 * ((i + 2) // 3), time) end
  end)

  it("in a Kafka partition whose broker is away holds the watermark, though it was once read to its end", function()
    local cluster = peers.kafka "in"
    local function fill(first, last)
      local rows = {}
      for t = first, last do rows[#rows + 1] = { t = t } end
      for partition = 0, 3 do cluster:produce("in", partition, rows) end
    end
    fill(1, 10)
    local run = support.start(rig.script(cluster:connector "in",
      'format = "json", time = "t", lateness = "0s", idle = false'))
    run:wait_rows(40)
    rig.pass(1200) -- the partitions stop counting after a second at their ends
    run:signal "stop"
    fill(11, 300)
    cluster:order "broker_set_down 2"
    rig.pass(1000)
    run:signal "cont"
    rig.pass(1500)
    cluster:order "broker_set_up 2"
    assert.equal(1200, #run:wait_rows(1200))
  end)
end)

describe("a pipe that stays open", function()
  it("holds no live source back", function()
    local sender = live.sender()
    local run = support.start('weir.source("log", { from = weir.stdin(), fields = { n = "int" } }):sink "lines"\n'
      .. rig.script(sender.from, ""), { stdin = true })
    sender:send { t = 7 }
    assert.rows({ { t = 7 } }, run:wait_rows(1))
  end)

  it("goes idle, as a live source does", function()
    local run = support.start(rig.script("weir.stdin()", 'time = "t", lateness = "100ms", idle = "50ms"',
      ':tumble { size = "100ms", agg = { weir.count() } }'), { stdin = true })
    assert.rows({ { window_start = 1000, window_end = 1100, count = 1 } }, run:write({ { t = 1000 } }):wait_rows(1))
  end)
end)

describe("a joined source that has never spoken", function()
  it("starts from the other side also when they share a connector", function()
    local sender = live.sender()
    local run = support.start(([[
      local shared = %s
      local function feed(name)
        return weir.source(name, { from = shared, topic = name, fields = { t = "time(ms)" }, time = "t",
          lateness = "0s", idle = "50ms" })
      end
      feed("pump"):join(feed "flow", { within = "100ms", how = "anti", max_rows = 10 }):sink "out"]])
      :format(sender.from))
    sender:send("pump", { t = 1000 })
    assert.rows({ { t = 1000 } }, run:wait_rows(1))
  end)
end)

describe("weir.every", function()
  it("goes on with its period after a restart", function()
    local script = [[
      local ticks, out = weir.state "ticks", weir.output "out"
      weir.every("100ms", function() ticks.n = (ticks.n or 0) + 1; out:send { n = ticks.n } end)
      weir.every("1500ms", function() out:send { slow = ticks.n } end)]]
    local first = support.start(script, { args = { "--state", "state" } })
    first:wait_rows(8)
    local second = support.start(script, { args = { "--state", "state" }, folder = first:stop().folder })
    local slow = second:wait_until(function()
      return (first.stdout .. second.stdout):match '"slow":(%d+)'
    end)
    assert.is_true(tonumber(slow) <= 15)
  end)
end)
