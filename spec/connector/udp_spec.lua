local support = require "spec.support"
local devices = require "spec.connector.devices"
local peers = require "spec.connector.peers"
local lines, numbers = peers.lines, peers.numbers

local function start_listening(port, fields, prelude)
  local run = support.start(([[%s weir.source("in", { from = weir.udp { bind = "127.0.0.1:%d" }, fields = { %s } })
    :sink "out"]]):format(prelude or "", port, fields or 'n = "int"'))
  devices.wait_udp_bound(run, port)
  return run
end

describe("weir.udp", function()
  local port
  before_each(function() port = support.port() end)

  it("takes each datagram as JSON, with its sender's address as its topic", function()
    local run = start_listening(port, 'n = "int", from = { "string", meta = "topic" }')
    local first, second = devices.send_udp(port, [['{"n":1}']], 1), devices.send_udp(port, [['{"n":2}\n']], 1)
    assert.rows({ { n = 1, from = first }, { n = 2, from = second } }, run:wait_rows(2))
  end)

  it("rejects a datagram that is malformed or over the limit, and goes on", function()
    local run = start_listening(port, nil, 'weir.limits { message = "1K" }')
    devices.send_udp(port, [[("{", '{"n":1}' + " " * 2000, '{"n":2}')[i] ]], 3)
    assert.rows(numbers(2, 2), run:wait_rows(1))
    assert.same({ malformed = 2 }, run:stop().rejected)
    assert.contains(run.stderr, "a message of 2007 bytes is over the limit")
  end)

  it("counts what the kernel drops as lost, also at the end of a burst", function()
    local run = start_listening(port):signal("stop")
    devices.send_udp(port, [['{"n":%d}' % i + " " * 8000]], 2000)
    local counts = run:signal("cont"):stop().stats.sources["in"]
    assert.is_true(counts.lost > 0)
    assert.equal(2000, counts.received + counts.lost)
  end)

  it("sends each row as a datagram, to an address or a name", function()
    local receiver = start_listening(port)
    for i, host in ipairs { "127.0.0.1", "localhost" } do
      local script = peers.copy("weir.stdin()", ('weir.udp { connect = "%s:%d" }'):format(host, port))
      assert.equal(0, support.run(script, { stdin = lines(i * 50 - 49, i * 50) }).status)
    end
    assert.rows(numbers(1, 100), receiver:wait_rows(100))
  end)

  it("rejects a row that no datagram can hold, and needs no listener for the others", function()
    local run = support.run(([[weir.source("in", { from = weir.stdin(), fields = { s = "string(70000)" } })
      :sink("out", { to = weir.udp { connect = "127.0.0.1:%d" } })]]):format(port),
      { stdin = { { s = "a" }, { s = ("a"):rep(70000) }, { s = "a" }, { s = "a" } } })
    assert.same({ undelivered = 1 }, run.rejected)
    assert.equal(3, run.stats.sinks.out.written)
  end)

  it("fails the run if its port is taken", function()
    start_listening(port)
    assert.contains(support.run(peers.copy(('weir.udp { bind = "127.0.0.1:%d" }'):format(port))).stderr,
      "Address already in use")
  end)

  it("binds to receive and connects to send", function()
    assert.contains(support.mistake "weir.udp {}", "needs either `bind`")
    assert.contains(support.mistake 'weir.udp { bind = "5000" }', "an address such as")
    assert.contains(support.mistake 'weir.udp { bind = "a:1", hwm = 1 }', "`hwm` is no option")
    assert.contains(support.mistake(peers.copy 'weir.udp { connect = "a:1" }'), "a connector that reads")
  end)
end)
