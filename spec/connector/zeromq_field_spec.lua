-- ZeroMQ on a bad day: peers that stall, flood, or go on sending through a restart.
local peers = require "spec.connector.peers"
local support = require "spec.support"
local numbers = peers.numbers

describe("a PUB that live sources feed", function()
  it("drops for a subscriber that is stuck, and gives the others everything", function()
    local input, output = support.endpoint(), support.endpoint()
    local run = support.start(([[
      weir.source("in", { from = weir.zmq.pull { bind = %q }, fields = { n = "int", pad = "string(2000)" } })
        :sink("out", { to = weir.zmq.pub { bind = %q, subscribers = 2 } })]]):format(input, output))
    peers.zmq(output, 'stuck = socket(zmq.SUB, subscribe=b"", rcvhwm=1, rcvbuf=4096)')
    local healthy = peers.zmq(output, [[
source = socket(zmq.SUB, subscribe=b"", rcvhwm=0)
while True: show({"n": msgpack.unpackb(source.recv())["n"]})]])
    peers.zmq(input, 'out = socket(zmq.PUSH)\nfor n in range(1, 8001): out.send(pack({"n": n, "pad": "x" * 2000}))')
    assert.rows(numbers(1, 8000), healthy:wait_for('{"n": 8000}').rows)
    assert.is_true(run:stop().stats.sinks.out.overrun >= 1)
    assert.equal(0, run.status)
  end)
end)

describe("a PULL source", function()
  local input
  before_each(function() input = support.endpoint() end)
  local function pull() return ("weir.zmq.pull { bind = %q }"):format(input) end

  it("loses nothing that a peer goes on sending through clean stops", function()
    local folder = support.folder()
    local sender = peers.zmq(input, [[
import select
out, n = socket(zmq.PUSH, sndhwm=0), 0
while not select.select([sys.stdin], [], [], 0.0001)[0]:
    n += 1
    out.send(pack({"n": n}))
out.send(pack({"n": 0}))]])
    local function start() return support.start(peers.copy(pull(), 'weir.file "out.jsonl"'), { folder = folder }) end
    local function size() return #(folder:read "out.jsonl" or "") end
    for _ = 1, 5 do
      local before, run = size(), start()
      run:wait_until(function() return size() > before + 20000 end)
      assert.equal(0, run:stop().status)
    end
    sender:write("end\n")
    start():wait_until(function() return folder:read("out.jsonl"):sub(-8) == '{"n":0}\n' end)
    local rows = folder:rows "out.jsonl"
    for n = 1, #rows - 1 do assert(rows[n].n == n, "a gap after " .. n - 1) end
  end)

  it("takes all that several peers send while its mark rises and falls", function()
    local run = support.start(([[weir.source("in", { from = %s, fields = { n = "int" } })
      :group { agg = { weir.count() } }:sink "out"]]):format(pull()), { args = { "--count", 104000 } })
    local SEND = [[
out = socket(zmq.PUSH)
for size, count in (0, 12000), (200000, 2000), (0, 12000):
    message = pack({"n": 1, "pad": bytes(size)})
    for _ in range(count): out.send(message)
out.close()
context.term()
print("sent")]]
    peers.zmq(input, SEND):wait_for("sent")
    for _ = 1, 3 do peers.zmq(input, (SEND:gsub("200000", "100"))) end
    assert.rows({ { count = 104000 } }, run:wait().rows)
  end)

  if support.is_sanitized then return end

  it("holds about 64M of a peer's large messages while it waits", function()
    local run = support.start(peers.copy(pull(), ("weir.zmq.push { connect = %q }"):format(support.endpoint())))
    peers.zmq(input, [[
out, message = socket(zmq.PUSH, sndhwm=2, sndtimeo=1000), pack({"n": 1, "pad": bytes(1000000)})
out.send(message, zmq.NOBLOCK)
try:
    for _ in range(400): out.send(message)
except zmq.Again: pass
print("done")]]):wait_for("done")
    assert.is_true(run:wait_for("is waiting for"):rss() < 100 << 20)
  end)

  it("raises its limit on descriptors", function()
    local folder = support.folder()
    folder:write("script.lua", 'local weir = require "weir"; ' .. peers.copy(pull()))
    local run = support.spawn({ "prlimit", "--nofile=40:1024", support.binary, "run", "script.lua" },
      { folder = folder })
    peers.zmq(input, 'all = [socket(zmq.PUSH) for _ in range(100)]\nfor out in all: out.send(pack({"n": 1}))')
    assert.equal(100, #run:wait_rows(100))
  end)
end)

describe("a SUB source", function()
  it("leaves a connection that a relay has stopped serving, and takes each message once", function()
    local input, relayed = support.endpoint(), support.endpoint()
    local relay = support.python([[
import select, socket, sys
address = lambda text: ("127.0.0.1", int(text.rsplit(":")[-1]))
listener, others = socket.create_server(address(sys.argv[1])), {}
while True:
    for ready in select.select([listener, sys.stdin, *others], [], [])[0]:
        if ready is listener:
            near, far = listener.accept()[0], socket.create_connection(address(sys.argv[2]))
            others |= {near: far, far: near}
            print("accepted", len(others))
        elif ready is sys.stdin:
            frozen, others = (sys.stdin.readline(), others), {}
        elif ready in others:
            others[ready].sendall(ready.recv(65536))]], { args = { relayed, input }, stdin = true })
    local publisher = peers.zmq(input, [[
out = socket(zmq.XPUB, True, xpub_verbose=1)
print("bound")
for n in 1, 2:
    out.recv()
    out.send(pack({"n": n}))]])
    publisher:wait_for("bound")
    local run = support.start(peers.copy(("weir.zmq.sub { connect = %q }"):format(relayed)))
    run:wait_rows(1)
    relay:write("freeze\n")
    assert.rows(numbers(1, 2), run:wait_rows(2))
    assert.contains(run.stderr, "a new one has taken its place")
  end)
end)
