local helpers = require "spec.tools.helpers"
local support = require "spec.support"

local COUNT = 60

-- Peeks at a feed, and runs the script on it, which must reject nothing. Returns the run, the script and the report.
local function peek_and_run(frames, ...)
  local endpoint = helpers.publisher(frames, COUNT)
  local peek = helpers.expect(0, support.weir { "peek", endpoint, "--count", tostring(COUNT), ... })
  return helpers.expect(0, support.run(peek.stdout, { args = { "--count", COUNT } })), peek.stdout, peek.stderr
end

local function first_on(run, topic)
  for _, row in ipairs(run.rows) do
    if row.topic == topic then return row end
  end
end

describe("weir peek on a feed", function()
  it("reads plain msgpack, timed by its own clock", function()
    local run, script, report = peek_and_run [[
def frames(i): return [msgpack.packb({"ts": int(time.time() * 1000), "symbol": "ABC", "bid": i + 0.5, "seq": i})] ]]
    for _, part in ipairs { 'time = "ts"', 'lateness = "1s"', 'idle = "10s"', 'sequence = "seq"', '"string(16)"' } do
      assert.contains(script, part)
    end
    assert.contains(report, "60 messages of 1 frame: msgpack")
    assert.contains(report, " a second")
    assert.equal(COUNT, #run.rows)
  end)

  it("reads a topic, a map and a binary frame, with a source for each shape", function()
    local run, script, report = peek_and_run [[
def frames(i):
    if i % 2: return [b"gaze.%d" % (i % 3), msgpack.packb({"norm_pos": [0.5, 0.25], "confidence": 0.75})]
    return [b"frame.world", msgpack.packb({"width": 4, "index": i}), bytes(range(200, 256))] ]]
    assert.contains(report, "30 messages of 3 frames: topic, msgpack, 56 more bytes")
    assert.contains(script, 'topic = "frame",\n  frame = 2,')
    assert.rows({ { topic = "frame.world", width = 4, index = 0 },
      { topic = "gaze.1", norm_pos_1 = 0.5, norm_pos_2 = 0.25, confidence = 0.75 } },
      { first_on(run, "frame.world"), first_on(run, "gaze.1") })
    assert.equal(COUNT, #run.rows)
  end)

  it("reads one zlib frame of nested JSON with a text time", function()
    local run, script, report = peek_and_run [[
def frames(i):
    header = {"gatewayTimestamp": "2024-05-01T10:00:%02d.123456Z" % i}
    body = {"timestamp": "2024-0%d-01T10:00:00Z" % (4 - i % 3), "StarPos": [1.5, 2.5, 3.5]}
    return [zlib.compress(json.dumps({"$schemaRef": "journal/1", "header": header, "message": body}).encode())] ]]
    assert.contains(report, "1 frame: zlib, holding json")
    assert.contains(script, 'time = "header_gatewayTimestamp"')
    assert.equal("2024-05-01T10:00:59.123456Z", run.rows[COUNT].header_gatewayTimestamp)
    assert.equal("journal/1", run.rows[1].schemaRef)
  end)

  it("reads a topic, a raw body and a little-endian counter for each topic", function()
    local run, script = peek_and_run [[
def frames(i): return [b"rawtx" if i % 2 else b"hashtx", b"\x81\xa1a\x01" if i == 9 else b"\x00\xff" * (i + 1),
                       struct.pack("<I", i // 2)] ]]
    assert.contains(script, 'sequence = "sequence"')
    assert.rows({ { topic = "hashtx", size = 2, start = "0x00ff", sequence = 0 } }, { first_on(run, "hashtx") })
    assert.equal(COUNT, #run.rows)
    assert.equal(0, run.stats.sources.rawtx.lost)
  end)

  it("reads a topic and a body in one frame", function()
    local run, script = peek_and_run [[
def frames(i): return [b"salt/job/%d/ret\n\n" % i + msgpack.packb({"id": "minion", "retcode": i})] ]]
    assert.contains(script, 'separator = "\\n\\n"')
    assert.rows({ { topic = "salt/job/1/ret", job = "1", id = "minion", retcode = 1 } }, { run.rows[2] })
  end)

  it("makes fields of the levels of a topic that change, with a source for each kind of record", function()
    local run, script = peek_and_run [[
def frames(i):
    start = b"site/s%d/pump%d/" % (i % 3, i % 5)
    return [start + b"telemetry", b'{"bar": 1.5}'] if i % 2 else [start + b"status", b'{"on": true}'] ]]
    assert.contains(script, 'topic = "site/{site}/{device}/telemetry"')
    assert.rows({ { topic = "site/s1/pump1/telemetry", site = "s1", device = "pump1", bar = 1.5 } },
      { first_on(run, "site/s1/pump1/telemetry") })
    assert.equal(COUNT, #run.rows)
  end)

  it("gives each device its own clock where theirs differ", function()
    local run, script = peek_and_run [[
def frames(i): return [b"plant/d%d" % (i % 3), b'{"ts": %d, "device": 1}' % (time.time() - 600 * (i % 3))] ]]
    assert.contains(script, 'topic = "plant/{device_2}"')
    assert.contains(script, 'clock_by = "device_2"')
    assert.equal(COUNT, #run.rows)
  end)

  it("tells formats apart by longer topics", function()
    local run, script = peek_and_run [[
def frames(i): return [b"home/hall/temp", b"%d.5" % i] if i % 2 else [b"home/hall/door", b'{"open": true}'] ]]
    assert.contains(script, 'topic = "home/hall/temp"')
    assert.contains(script, '{ "float", meta = "payload" }')
    assert.equal(COUNT, #run.rows)
  end)

  it("does not hold a feed against a clock that it runs ahead of", function()
    local run, script = peek_and_run 'def frames(i): return [b\'{"ts": %d}\' % (time.time() + 7200)]'
    assert.contains(script, "max_ahead = false")
    assert.equal(COUNT, #run.rows)
  end)

  it("keeps the options that it was given", function()
    local _, script = peek_and_run('def frames(i): return [b"a.b", b"{\\"v\\": 1}"]',
      "--topic", "a.b", "--with", "hwm = 5")
    assert.contains(script, 'hwm = 5, topic = "a.b" }')
  end)

  it("fails when no message comes", function()
    local peek = helpers.expect(1, support.weir { "peek", support.endpoint(), "--for", "50ms" })
    assert.contains(peek.stderr, "no message came from zmq sub connect tcp://")
    assert.equal("", peek.stdout)
  end)
end)
