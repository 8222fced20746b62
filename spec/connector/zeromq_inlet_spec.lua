local support = require "spec.support"
local peers = require "spec.connector.peers"
local copy, numbers = peers.copy, peers.numbers

local function socket(kind, options, ...) return ("weir.zmq.%s { %s }"):format(kind, options:format(...)) end

describe("a ZeroMQ source", function()
  local endpoint
  before_each(function() endpoint = support.endpoint() end)

  local function run(script, count) return support.run(script, { args = { "--count", count } }) end

  it("loses none of the rows that were queued before it started", function()
    peers.zmq(endpoint, [[
push = socket(zmq.PUSH)
for n in range(1, 501): push.send(pack({"n": n}))
print("queued")]]):wait_for("queued")
    assert.rows(numbers(1, 500), run(copy(socket("pull", "bind = %q, hwm = 10", endpoint)), 500).rows)
  end)

  it("wakes for every message, when each waits for the one before", function()
    local back = support.endpoint()
    support.start(copy(socket("pull", "connect = %q", endpoint), socket("push", "bind = %q", back)))
    peers.zmq(endpoint, ([[
push = socket(zmq.PUSH, True)
endpoint = %q
pull = socket(zmq.PULL)
for n in range(300):
    push.send(pack({"n": n}))
    assert msgpack.unpackb(pull.recv()) == {"n": n}
print("all came back")]]):format(back)):wait_for("all came back")
  end)

  it("reads several endpoints", function()
    local other = support.endpoint()
    peers.zmq(endpoint, 'out = publisher()\nfor n in range(1, 201): out.send(pack({"n": n}))')
    peers.zmq(other, 'out = publisher()\nfor n in range(201, 401): out.send(pack({"n": n}))')
    local rows = run(copy(socket("sub", "connect = { %q, %q, %q }", endpoint, support.endpoint(), other)), 400).rows
    assert.rows(numbers(1, 400), rows, { any_order = true })
  end)

  it("subscribes to its topics only, also when it binds", function()
    peers.zmq(endpoint, [[
out = publisher(bind=False, topics=2)
for n, topic in enumerate([b"x", b"a.1", b"b"]): out.send_multipart([topic, pack({"n": n})])]])
    assert.rows(numbers(1, 2), run(copy(socket("sub", 'bind = %q, topic = { "a", "b" }', endpoint)), 2).rows)
  end)

  it("gets all 50 topics again from a publisher that restarts, with hwm = 10", function()
    local weir = support.start("local topics = {}; for i = 1, 50 do topics[i] = ('t%02d'):format(i) end\n" ..
      copy(socket("sub", "connect = %q, hwm = 10, topic = topics", endpoint)))
    for round = 1, 2 do
      local publisher = peers.zmq(endpoint, [[
out = publisher(topics=50)
for n in range(1, 51): out.send_multipart([b"t%02d" % n, pack({"n": n})])]])
      assert.rows(numbers(1, 50), { table.unpack(weir:wait_rows(50 * round), 50 * round - 49) })
      publisher:stop()
    end
  end)

  for kind, sender in pairs { sub = "publisher()", pull = "socket(zmq.PUSH, True)" } do
    it("counts a message over the limit, and loses nothing behind it, on " .. kind, function()
      peers.zmq(endpoint, ("out = %s\n"):format(sender) ..
        'for message in pack({"n": 1}), bytes(3 << 20), pack({"n": 2}): out.send(message)')
      local weir = run(copy(socket(kind, "connect = %q", endpoint)), 3)
      assert.rows(numbers(1, 2), weir.rows)
      assert.same({ malformed = 1 }, weir.rejected)
      assert.contains(weir.stderr, "a message of 3145728 bytes is over the limit of 1.0 MiB; raise `message`")
    end)
  end

  it("counts a frame that is too large to hold, and connects anew", function()
    peers.zmq(endpoint, [[
out = publisher()
out.send(pack({"n": 1}))
out.send(bytes(40 << 20))
while out.recv() != b"\1": pass
out.send(pack({"n": 2}))]])
    local weir = run(copy(socket("sub", "connect = %q", endpoint)), 3)
    assert.rows(numbers(1, 2), weir.rows)
    assert.same({ malformed = 1 }, weir.rejected)
    assert.contains(weir.stderr, "larger than 33.0 MiB, and was connected anew")
  end)

  it("counts such a frame when it binds, and the sender comes back", function()
    local weir = support.start(copy(socket("pull", "bind = %q", endpoint)))
    local sender = peers.zmq(endpoint, [[
push = socket(zmq.PUSH)
for message in pack({"n": 1}), bytes(40 << 20), pack({"n": 2}):
    push.send(message)
    sys.stdin.readline()]])
    weir:wait_rows(1)
    sender:write("\n")
    weir:wait_for("ended with messages unread")
    sender:write("\n")
    assert.rows(numbers(1, 2), weir:wait_rows(2))
    assert.same({ malformed = 1 }, weir:stop().rejected)
  end)

  it("reports the tail that libzmq drops on ipc:// when a sender closes on a full queue", function()
    local feed = "ipc://" .. support.folder():path("feed")
    local weir = support.start(copy(socket("pull", "bind = %q, hwm = 10", feed), socket("push", "bind = %q", endpoint)))
    local sender = peers.zmq(feed, [[
push = socket(zmq.PUSH)
push.send(pack({"n": 0}))
sys.stdin.readline()
# More than weir queues, but so few that the kernel takes the rest however they are grouped.
for n in range(30): push.send(pack({"n": n, "padding": "x" * 1000}))
push.close(-1)
context.term()
print("closed")]])
    weir:wait_for("is waiting for")
    sender:write("\n"):wait_for("closed")
    peers.zmq(endpoint, "show_rows(socket(zmq.PULL))")
    weir:wait_for("its sender closed while the queue was full")
  end)

  it("reads a refused multipart message to its end", function()
    peers.zmq(endpoint, [[
push = socket(zmq.PUSH)
push.send_multipart([pack({"n": 0})] * 5000)
push.send_multipart([bytes(600_000), bytes(600_000), pack({"n": 0})])
push.send_multipart([b"topic"] * 63 + [pack({"n": 1})])]])
    local weir = run(copy(socket("pull", "bind = %q", endpoint)), 3)
    assert.rows(numbers(1, 1), weir.rows)
    assert.same({ malformed = 2 }, weir.rejected)
    assert.contains(weir.rejects[1].detail, "more than 64 frames")
  end)

  it("keeps the order and the count in a flood of messages of every shape", function()
    peers.zmq(endpoint, [[
import random
random.seed(1)
push = socket(zmq.PUSH, sndhwm=0)
for n in range(1, 5001):
    if n % 100 == 0: push.send_multipart([b"x"] * random.choice([65, 300]))
    record = pack({"n": n, "pad": bytes(random.choice([0, 40, 40, 9000]))})
    push.send_multipart([b"t"] * random.choice([0, 0, 0, 1, 63]) + [record])
print("queued")]]):wait_for("queued")
    local weir = run(copy(socket("pull", "bind = %q", endpoint)), 5050)
    assert.rows(numbers(1, 5000), weir.rows)
    assert.same({ malformed = 50 }, weir.rejected)
  end)

  it("holds little memory for small messages that trickle into its queue", function()
    if support.is_sanitized then return pending("sanitizers inflate memory") end
    local weir = support.start(copy(socket("pull", "bind = %q", endpoint),
      socket("push", "bind = %q", support.endpoint())))
    local sender = peers.zmq(endpoint, [[
push = socket(zmq.PUSH)
push.send(pack({"n": 0}))
sys.stdin.readline()
for n in range(900):
    push.send(pack({"n": n, "padding": "x" * 100}))
    time.sleep(0.0003)
print("sent")]])
    local before = weir:wait_for("is waiting for"):rss()
    sender:write("\n"):wait_for("sent")
    assert.is_true(weir:rss() - before < 2e6)
  end)

  it("names a peer of the wrong type", function()
    peers.zmq(endpoint, "out = socket(zmq.PUSH, True)")
    support.start(copy(socket("sub", "connect = %q", endpoint))):wait_for("a handshake failed on " .. endpoint)
  end)

  it("counts no reject for peers that come and go, or that are of the wrong type", function()
    local weir = support.start(copy(socket("pull", "bind = %q", endpoint)))
    local wrong = peers.zmq(endpoint, "out = socket(zmq.PUB)")
    weir:wait_for("a handshake failed")
    wrong:stop()
    peers.zmq(endpoint, [[
for n in range(1, 101):
    with zmq.Context() as context, socket(zmq.PUSH) as push: push.send(pack({"n": n}))]])
    assert.rows(numbers(1, 100), weir:wait_rows(100), { any_order = true })
    assert.same({}, weir:stop().rejected)
  end)

  it("fails on a port that is taken", function()
    peers.zmq(endpoint, 'out = socket(zmq.PUSH, True)\nprint("bound")'):wait_for("bound")
    local weir = support.run(copy(socket("pull", "bind = %q", endpoint)))
    assert.equal(1, weir.status)
    assert.contains(weir.stderr, "cannot bind " .. endpoint .. ": Address already in use")
  end)

  it("shows mistakes in its options before it opens", function()
    for options, message in pairs {
      [""] = "weir.zmq.sub needs either `bind` or `connect`",
      ['connect = "localhost:5556"'] = 'must be an endpoint such as "tcp://127.0.0.1:5556"',
      ['connect = "tcp://*:5556"'] = "must be an endpoint that names its host",
      ['bind = "tcp://127.0.0.1:99999"'] = "a port from 1 to 65535",
      ['bind = { "ipc://a", "ipc://a" }'] = "names ipc://a twice",
      ['bind = "ipc://a", hwm = 0'] = "`hwm` of weir.zmq.sub must be from 1",
      ['conect = "ipc://a"'] = "did you mean `connect`?",
    } do
      assert.contains(support.mistake(socket("sub", options)), message)
    end
  end)
end)

describe("binding ipc://", function()
  local SCRIPT = copy 'weir.zmq.pull { bind = "ipc://feed" }'
  local SEND_ONE = 'push = socket(zmq.PUSH)\npush.send(pack({"n": 1}))'

  it("leaves an ordinary file untouched", function()
    local weir = support.run(SCRIPT, { files = { feed = "precious" } })
    assert.equal(1, weir.status)
    assert.contains(weir.stderr, "cannot bind ipc://feed: a file that is no socket is in the way")
    assert.equal("precious", weir.folder:read("feed"))
  end)

  it("leaves a live endpoint alone, takes over a dead one, and cleans up", function()
    local first = support.start(SCRIPT)
    local here = { folder = first.folder }
    peers.zmq("ipc://feed", SEND_ONE, here)
    first:wait_rows(1)
    assert.contains(support.run(SCRIPT, here).stderr, "cannot bind ipc://feed: another socket is listening there")
    peers.zmq("ipc://feed", SEND_ONE, here)
    first:wait_rows(2)
    first:stop("kill")
    local last = support.start(SCRIPT, here)
    peers.zmq("ipc://feed", SEND_ONE, here)
    last:wait_rows(1)
    assert.equal(0, last:stop().status)
    assert.is_nil((require("luv").fs_stat(first.folder:path("feed"))))
  end)
end)
