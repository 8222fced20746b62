local support = require "spec.support"
local peers = require "spec.connector.peers"
local lines, numbers = peers.lines, peers.numbers

describe("a ZeroMQ sink", function()
  local endpoint
  before_each(function() endpoint = support.endpoint() end)

  -- Sends rows 1 to `count` from a file. `connector` is such as 'push { bind = %q }'.
  local function start(count, connector, sink_options)
    return support.start(peers.copy('weir.file "in.jsonl"', "weir.zmq." .. connector:format(endpoint), sink_options),
      { files = { ["in.jsonl"] = lines(1, count) } })
  end

  for _, binds in ipairs { true, false } do
    local push = binds and "push { bind = %q, hwm = 10 }" or "push { connect = %q, hwm = 10 }"

    it("waits for a peer that comes late: " .. push, function()
      local weir = start(3000, push):wait_for("is waiting for")
      local reader = peers.zmq(endpoint, ("show_rows(socket(zmq.PULL, %s))"):format(binds and "False" or "True"))
      assert.equal(0, weir:wait().status)
      assert.rows(numbers(1, 3000), reader:wait_rows(3000))
    end)

    it("says what was not delivered when it is stopped with no peer: " .. push, function()
      local weir = start(1, push):wait_for("is waiting for"):stop()
      assert.same({ undelivered = 1 }, weir.rejected)
      assert.equal(0, weir.stats.sinks.out.written)
      assert.contains(weir.stderr, "had not taken it when the run ended")
    end)
  end

  it('rejects what has no peer under when_full = "reject"', function()
    local weir = start(3, "push { connect = %q }", 'when_full = "reject"'):wait()
    assert.equal(3, weir.status)
    assert.same({ undelivered = 3 }, weir.rejected)
  end)

  it("loses no tail on ipc:// to a reader whose queue is full", function()
    endpoint = "ipc://" .. support.folder():path("out")
    local reader = peers.zmq(endpoint, [[
pull = socket(zmq.PULL, True, rcvhwm=10)
sys.stdin.readline()
show_rows(pull)]])
    local weir = start(5000, "push { connect = %q, hwm = 10000 }"):wait_for("the last output is waiting")
    reader:write("\n")
    assert.equal(0, weir:wait().status)
    assert.rows(numbers(1, 5000), reader:wait_rows(5000))
  end)

  it("counts what it publishes to nobody", function()
    local weir = start(5, "pub { bind = %q }"):wait()
    assert.equal(0, weir.status)
    assert.equal(5, weir.stats.sinks.out.unheard)
  end)

  it("counts what it publishes on a topic that nobody has subscribed to", function()
    local reader = peers.zmq(endpoint, 'show_rows(socket(zmq.SUB, subscribe=b"odd"))')
    local weir = start(5, "pub { bind = %q, subscribers = 1 }",
      'topic = function(row) return row.n % 2 == 1 and "odd" or "even" end'):wait()
    assert.rows({ { n = 1 }, { n = 3 }, { n = 5 } }, reader:wait_rows(3))
    assert.equal(2, weir.stats.sinks.out.unheard)
  end)

  it("drops nothing at its mark for a slow subscriber", function()
    local reader = peers.zmq(endpoint, [[
sub = socket(zmq.SUB, subscribe=b"", rcvhwm=5, rcvbuf=4096)
sub.poll()
sys.stdin.readline()
while True: show({"n": int(sub.recv_multipart()[1])})]])
    local weir = start(2000, "pub { bind = %q, hwm = 5, subscribers = 1 }",
      'topic = "t", format = function(row) return (" "):rep(8000) .. row.n end'):wait_for("is waiting for")
    reader:write("\n")
    assert.equal(0, weir:wait().status)
    assert.rows(numbers(1, 2000), reader:wait_rows(2000))
  end)

  it("waits for that many subscribers, however many topics each has", function()
    local first = peers.zmq(endpoint, [[
sub = context.socket(zmq.SUB)
events = sub.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED)
for topic in b"", b"other": sub.subscribe(topic)
sub.connect(endpoint)
events.recv()
print("connected", file=sys.stderr)
show_rows(sub)]])
    local weir = start(3, "pub { bind = %q, subscribers = 2 }"):wait_for("is waiting for")
    first:wait_for("connected")
    weir:wait_rest()
    local second = peers.zmq(endpoint, 'show_rows(socket(zmq.SUB, subscribe=b""))')
    assert.equal(0, weir:wait().status)
    assert.rows(numbers(1, 3), first:wait_rows(3))
    assert.rows(numbers(1, 3), second:wait_rows(3))
  end)

  it("joins topic and payload in one frame with `separator`", function()
    local reader = peers.zmq(endpoint, "show([frame.decode() for frame in socket(zmq.PULL).recv_multipart()])")
    start(1, 'push { bind = %q, separator = " " }', 'topic = "t", format = "json"')
    assert.same({ 't {"n":1}' }, reader:wait_rows(1)[1])
  end)
end)
