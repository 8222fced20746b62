-- Made-up messages, framed as four public ZeroMQ feeds frame theirs.
local support = require "spec.support"
local peers = require "spec.connector.peers"

local function read(count, publish, script)
  local endpoint = support.endpoint()
  peers.zmq(endpoint, "out = publisher()\n" .. publish)
  return support.start(("local endpoint = %q\n"):format(endpoint) .. script, { args = { "--count", count } }):wait()
end

describe("weir reads a feed of", function()
  it("topic, msgpack map and an extra binary frame, as Pupil Labs sends", function()
    local run = read(2, [[
out.send_multipart([b"frame.eye.0", pack({"timestamp": 7.5, "size": [192, 96]}), bytes(18432)])
out.send_multipart([b"frame.eye.1", pack({"timestamp": 8.0, "size": [400, 400]})])]], [[
      weir.source("eyes", {
        from = weir.zmq.sub { connect = endpoint, topic = "frame.", frame = 2 },
        fields = { timestamp = "float", width = { "int", path = { "size", 1 } }, eye = { "string", meta = "topic" } },
      }):sink("out", {})]])
    assert.rows({ { timestamp = 7.5, width = 192, eye = "frame.eye.0" },
      { timestamp = 8.0, width = 400, eye = "frame.eye.1" } }, run.rows)
  end)

  it("one zlib frame of nested JSON with a text time, as EDDN sends", function()
    local run = read(1, [[
out.send(zlib.compress(json.dumps({"header": {"gatewayTimestamp": "2024-01-31T08:00:00.250000Z"}, "message": {
    "stationName": "Far Dock", "commodities": [{"name": "tea", "sellPrice": 1500}, {"name": "ore", "sellPrice": 80}]
}}).encode()))]], [[
      weir.source("markets", {
        from = weir.zmq.sub { connect = endpoint }, format = "json", compression = "zlib",
        unnest = "message.commodities",
        fields = {
          at = { "time(ms)", path = "header.gatewayTimestamp" }, station = { "string", path = "message.stationName" },
          good = { "string", path = "message.commodities.name" },
          price = { "int", path = "message.commodities.sellPrice" },
        },
      }):sink("out", {})]])
    assert.rows({ { at = 1706688000250, station = "Far Dock", good = "tea", price = 1500 },
      { at = 1706688000250, station = "Far Dock", good = "ore", price = 80 } }, run.rows)
  end)

  it("topic, raw body and a little-endian counter, as Bitcoin Core sends", function()
    local run = read(3, [[
for counter in 255, 256, 259: out.send_multipart([b"rawtx", bytes(counter), struct.pack("<I", counter)])]], [[
      weir.source("transactions", {
        from = weir.zmq.sub { connect = endpoint, topic = "rawtx", frame = 2 },
        format = function(body, _, frames) return { size = #body, counter = string.unpack("<I4", frames[3]) } end,
        fields = { size = "int", counter = "int" }, sequence = "counter",
      }):select { "size" }:sink("out", {})]])
    assert.rows({ { size = 255 }, { size = 256 }, { size = 259 } }, run.rows)
    assert.equal(2, run.stats.sources.transactions.lost)
  end)

  it("topic and body in one frame, as Salt sends", function()
    local run = read(2, [[
out.send(b"salt/job/1/ret/web\n\n" + pack({"id": "web", "retcode": 10, "return": "a\n\nb"}))
out.send(b"salt/auth\n\n" + pack({"id": "db", "act": "accept"}))]], [[
      local bus = weir.zmq.sub { connect = endpoint, separator = "\n\n" }
      weir.source("jobs", { from = bus, topic = "salt/job/", fields = { id = "string", retcode = "int" } })
        :sink("a", {})
      weir.source("logins", { from = bus, topic = "salt/", fields = { tag = { "string", meta = "topic" } } })
        :filter(function(row) return row.tag == "salt/auth" end):sink("b", {})]])
    assert.rows({ { id = "web", retcode = 10 }, { tag = "salt/auth" } }, run.rows, { any_order = true })
  end)
end)
