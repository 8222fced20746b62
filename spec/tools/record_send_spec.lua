local helpers = require "spec.tools.helpers"
local support = require "spec.support"
local utils = require "pl.utils"
local uv = require "luv"

local FRAMES = 'def frames(i): return [b"t%d" % i, b"", bytes([i, 255])][:1 + i % 3]'

local function recording_of(frames, count)
  local endpoint = helpers.publisher(frames, count)
  local record = helpers.expect(0, support.weir { "record", endpoint, "a.rec", "--count", tostring(count) })
  assert.contains(record.stderr, ("recorded %d messages"):format(count))
  return record.folder:path("a.rec")
end

-- Prints `count` messages, each as the JSON of `show`, which sees its frames as `m`.
local function receiver(endpoint, count, show, kind)
  return helpers.python(([[
peer = context.socket(zmq.%s)
peer.setsockopt(zmq.RCVHWM, 10)
if peer.type == zmq.SUB: peer.subscribe(b"")
peer.connect(sys.argv[1])
print("connecting", file=sys.stderr)
for i in range(%d):
    m = peer.recv_multipart()
    print(json.dumps(%s))
]]):format(kind or "SUB", count, show), endpoint)
end

-- Returns the rows, the sender, and the seconds that it ran. Those leave out the time that Python takes to start.
local function sent(name, content, count, show, ...)
  local endpoint = support.endpoint()
  local peer = receiver(endpoint, count, show):wait_for("connecting")
  local began = uv.hrtime()
  local send = support.weir({ "send", name, endpoint, ... }, { files = content and { [name] = content } })
  assert(send.status == 0 or send.status == 3, send:describe())
  local seconds = (uv.hrtime() - began) / 1e9
  return peer:wait().rows, send, seconds
end

local function seconds_to_send(...) return select(3, sent(...)) end

describe("weir record", function()
  it("keeps every frame, which weir send plays back", function()
    assert.same({ { "7430" }, { "7431", "" }, { "7432", "", "02ff" } },
      (sent(recording_of(FRAMES, 3), nil, 3, "[frame.hex() for frame in m]")))
  end)

  it("has written what came by the time it waits, and ends well on SIGTERM", function()
    local record = helpers.start { "record", helpers.publisher(FRAMES, 3), "a.rec" }
    record:wait_until(function() return (record.folder:read("a.rec") or ""):find "\2\255$" end)
    assert.contains(helpers.expect(0, record:signal("term")).stderr, "recorded 3 messages")
  end)

  it("replaces a file only when told to", function()
    local arguments, files = { "record", support.endpoint(), "a.rec", "--for", "1ms" }, { ["a.rec"] = "monday" }
    local refused = helpers.expect(2, support.weir(arguments, { files = files }))
    assert.contains(refused.stderr, "a.rec exists; --force replaces it")
    assert.equal("monday", refused.folder:read("a.rec"))
    table.insert(arguments, "--force")
    assert.contains(helpers.expect(0, support.weir(arguments, { files = files })).folder:read("a.rec"), "weirrec")
  end)

  it("fails clearly on a full disk", function()
    local record = helpers.expect(1, support.weir { "record", support.endpoint(), "/dev/full" })
    assert.contains(record.stderr, "No space left on device")
  end)

  -- The feed waits for the live run's results and for the recorder, so no pause is long enough only by luck.
  local function live_and_replayed(script, batches)
    local endpoint = support.endpoint()
    local feed = helpers.python([[
feed = context.socket(zmq.XPUB)
feed.setsockopt(zmq.XPUB_VERBOSE, 1)
feed.bind(sys.argv[1])
feed.recv(), feed.recv()
for line in sys.stdin: feed.send(msgpack.packb(json.loads(line)))
]], endpoint)
    local record = helpers.start { "record", endpoint, "a.rec", "--count", tostring(#batches) }
    local function recorded() return #(record.folder:read("a.rec") or "") end
    script = script:format(endpoint)
    local live = support.start(script, { args = { "--count", #batches } })
    for _, batch in ipairs(batches) do
      live:wait_rows(batch.after_rows)
      uv.sleep(batch.pause_ms or 0)
      local size = record:wait_until(function() return recorded() > 0 and recorded() end)
      feed:write(support.json.encode(batch[1]) .. "\n")
      record:wait_until(function() return recorded() > size end)
    end
    return live:wait(), support.run(script, { args = { "--in", "s=" .. record:wait().folder:path("a.rec") } })
  end

  it("gives the live run's results where `idle` closed a window and made a row late", function()
    local live, replayed = live_and_replayed([[
      weir.source("s", { from = weir.zmq.sub { connect = "%s" }, fields = { ts = "time(ms)" }, time = "ts",
                         lateness = "0s", idle = "50ms" })
        :tumble { size = "100ms", agg = { weir.count() } }:sink("out", {})]], {
      { { { ts = 1700000000000 }, { ts = 1700000000001 } }, after_rows = 0 },
      { { { ts = 1700000000002 }, { ts = 1700003600000 } }, after_rows = 1, pause_ms = 500 },
    })
    assert.same({ late = 1 }, live.rejected)
    assert.same(live.rejected, replayed.rejected)
    assert.rows(live.rows, replayed.rows)
  end)

  it("gives the live run's sessions in arrival time", function()
    local live, replayed = live_and_replayed([[
      weir.source("s", { from = weir.zmq.sub { connect = "%s" }, fields = { v = "int" } })
        :session { gap = "50ms", agg = { weir.sum "v" } }:select { "v_sum" }:sink("out", {})]], {
      { { { v = 1 }, { v = 2 } }, after_rows = 0 }, { { v = 4 }, after_rows = 1, pause_ms = 500 },
    })
    assert.rows({ { v_sum = 3 }, { v_sum = 4 } }, live.rows)
    assert.rows(live.rows, replayed.rows)
  end)

  it("makes what weir peek reads as it would the feed", function()
    local file = recording_of('def frames(i): return [b"t", msgpack.packb({"v": i}), b"more"]', 2)
    local script = helpers.expect(0, support.weir { "peek", file }).stdout
    assert.rows({ { topic = "t", v = 0 }, { topic = "t", v = 1 } }, support.rows(script))
  end)
end)

describe("weir send", function()
  it("sends each record of a file as msgpack, with its types", function()
    local show = "msgpack.unpackb(m[0])"
    assert.rows({ { code = "0E8", v = 1.5, n = 1 }, { code = "A", n = 2 } },
      (sent("a.csv", "code;v;n\n0E8;1,5;1\nA;;2\n", 2, show)))
    assert.rows({ { a = { b = { 1, 2.0 } } }, {} }, (sent("a.json", '[{"a": {"b": [1, 2.0]}}, {}]', 2, show)))
    assert.rows({ { "a", 1 } }, (sent("a.json", '["a", 1]\n', 1, show)))
  end)

  it("sends JSON, a topic, and only so many", function()
    local rows, send = sent("a.mp", ("\x81\xa1v\1"):rep(5), 2, "[frame.decode() for frame in m]",
      "--format", "json", "--topic", "t", "--count", "2")
    assert.same({ { "t", '{"v":1}' }, { "t", '{"v":1}' } }, rows)
    assert.contains(send.stderr, "sent 2 messages")
  end)

  it("names a bad record, sends the others, and exits with 3", function()
    local rows, send = sent("a.jsonl", '{"v": 1}\n{"v": ?}\n{"v": 3}\n', 2, "msgpack.unpackb(m[0])")
    assert.rows({ { v = 1 }, { v = 3 } }, rows)
    assert.equal(3, send.status)
    assert.contains(send.stderr, "sent 2 messages, and left out 1")
  end)

  for _, case in ipairs { { "SUB", "tcp" }, { "SUB", "ipc" }, { "PULL", "ipc", "--push" } } do
    it(("waits for a late and slow %s on %s, and loses nothing"):format(case[1], case[2]), function()
      local folder, lines = support.folder(), {}
      for i = 1, 20000 do lines[i] = ('{"n": %d, "pad": "%s"}\n'):format(i, ("x"):rep(100)) end
      local endpoint = case[2] == "tcp" and support.endpoint() or "ipc://" .. folder:path("feed")
      local send = helpers.start({ "send", folder:write("a.jsonl", table.concat(lines)), endpoint, case[3] })
      send:wait_for("waiting for a peer")
      local peer = receiver(endpoint, #lines, 'msgpack.unpackb(m[0])["n"] - i', case[1])
      helpers.expect(0, send)
      assert.equal(("1\n"):rep(#lines), peer:wait().stdout)
    end)
  end

  it("ends on SIGINT while it waits", function()
    local send = helpers.start({ "send", "a.csv", support.endpoint() }, { files = { ["a.csv"] = "v\n1\n" } })
    assert.contains(helpers.expect(0, send:wait_for("waiting for a peer"):signal("int")).stderr, "sent 0 messages")
  end)

  -- A busy machine can only make these slower.
  it("is no faster than its rate, or than its own pace times a factor", function()
    assert(seconds_to_send("a.csv", "v\n1\n2\n3\n4\n5\n6\n", 6, "0", "--rate", "5") >= 1)
    assert(seconds_to_send("a.csv", "at,v\n13/01/2024 08:00,1\n13/01/2024 09:00,2\n", 2, "0", "--speed", "3600") >= 1)
    assert(seconds_to_send("a.json", '{"s":{"e":0}} {"s":{"e":0.5}}', 2, "0", "--speed", "0.5", "--time", "s.e") >= 1)
    local slow = recording_of('def frames(i):\n    time.sleep(0.2)\n    return [b"x"]', 2)
    local bytes = utils.readfile(slow, true) -- two entries of 25 bytes, with the arrival at the 13th
    local span = ("<i8"):unpack(bytes, -13) - ("<i8"):unpack(bytes, -38)
    assert(seconds_to_send(slow, nil, 2, "0", "--speed", tostring(span / 1e9)) >= 1)
  end)

  it("refuses a call that makes no sense", function()
    local endpoint = support.endpoint()
    for message, arguments in pairs {
      ["--speed needs a time"] = { "a.csv", endpoint, "--speed", "2" },
      ["`w` is no field"] = { "a.csv", endpoint, "--speed", "2", "--time", "w" },
      ["do not go together"] = { "a.csv", endpoint, "--speed", "2", "--rate", "2" },
      ["--rate takes"] = { "a.csv", endpoint, "--rate", "0" },
      ["takes a file, then an endpoint"] = { endpoint, "a.csv" },
      ["MQTT needs a topic"] = { "a.csv", "mqtt://127.0.0.1:" .. support.port() },
      ["is no kind of endpoint"] = { "a.csv", "ftp://127.0.0.1:1" },
      ["--with takes options"] = { "a.csv", endpoint, "--with", "os.exit(0)" },
    } do
      local send = support.weir({ "send", table.unpack(arguments) }, { files = { ["a.csv"] = "v\n1\n" } })
      assert.contains(helpers.expect(2, send).stderr, message)
      assert.equal("v\n1\n", send.folder:read("a.csv"))
    end
  end)
end)
