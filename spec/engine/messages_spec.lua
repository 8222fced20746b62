local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local support = require "spec.support"

describe("messages", function()
  it("go to the sources whose topic they have, in order, and the rest are counted", function()
    local sender = live.sender()
    local run = support.start(([[local feed = %s
      weir.source("a", { from = feed, topic = "a.", fields = { n = "int", topic = { "string", meta = "topic" } } })
        :sink "a"
      weir.source("b", { from = feed, topic = { "b.", "a.b" }, fields = { m = "int" } }):sink "b"]])
        :format(sender.from),
      { args = { "--count", 4 } })
    sender:send("b.1", { m = 1 }):send("c", { n = 2 }):send("a.b", { n = 3, m = 4 })
      :send("a.c", { { n = 5 }, { n = 6 } })
    assert.rows({ { m = 1 }, { n = 3, topic = "a.b" }, { m = 4 }, { n = 5, topic = "a.c" }, { n = 6, topic = "a.c" } },
      run:wait().rows)
    assert.equal(1, run.stats.sources.a.unclaimed)
  end)

  it("are rejected if they lack the frame or the separator", function()
    local sender = live.sender()
    local run = support.start(([[weir.source("s",
      { from = %s, format = "json", frame = 2, separator = " ", fields = { n = "int" } })
      :sink "out"]]):format(sender.from), { args = { "--count", 3 } })
    sender:send("t", '{"n":1}', "extra"):send('t {"n":2}'):send '{"n":3}'
    assert.rows({ { n = 1 }, { n = 2 } }, run:wait().rows)
    assert.contains(run.rejects[1].detail, "no `separator`")
    assert.equal('{"n":3}', run.rejects[1].record)
  end)

  it("may hold more records than a batch", function()
    local sender = live.sender()
    local run = support.start(peers.copy(sender.from), { args = { "--count", 2 } })
    sender:send(peers.numbers(1, 1500)):send(peers.numbers(1501, 1502))
    assert.rows(peers.numbers(1, 1502), run:wait().rows)
  end)

  it("have gaps in their `sequence` counted as lost, but not rejects or a restart", function()
    local run = support.run([[weir.source("s", { from = weir.stdin(), sequence = "n",
      fields = { n = "int", x = "int" } }):sink "o"]],
      { stdin = { { n = 7, x = 1 }, { n = 10, x = 1 }, { n = 11 }, { n = 12, x = 1 }, { n = 1, x = 1 },
        { n = 3, x = 1 } } })
    assert.equal(3, run.stats.sources.s.lost)
  end)

  it("have one number each, however many rows their unnested list gives", function()
    local run = support.run([[weir.source("s", { from = weir.stdin(), sequence = "n", unnest = "x",
      fields = { n = "int", x = "int" } }):sink "o"]], { stdin = [[
      {"n":1,"x":[1,2]} {"n":2,"x":[]} {"n":3,"x":[1,"a","b"]}
      {"n":6,"x":[1]} {"n":7,"x":["a","b"]} {"n":9,"x":[1]}]] })
    assert.same({ 9, 3 }, { run.stats.sources.s.received, run.stats.sources.s.lost })
  end)
end)

describe("a socket sink", function()
  local function receiver(endpoint)
    return peers.zmq(endpoint, [[
source = socket(zmq.PULL, bind=True)
while True:
    *topic, payload = source.recv_multipart()
    show({"topic": topic[0].decode() if topic else None, "body": msgpack.unpackb(payload)})]])
  end

  it("batches by count, by topic and by time", function()
    local endpoint = support.endpoint()
    local reader = receiver(endpoint)
    local run = support.start(peers.copy("weir.stdin()", ("weir.zmq.push { connect = %q }"):format(endpoint),
      'batch = { rows = 2, wait = "300ms" }, topic = function(r) return r.n // 4 end'), { stdin = true })
    run:write(peers.numbers(1, 4))
    assert.same({ { topic = "0", body = peers.numbers(1, 2) }, { topic = "0", body = peers.numbers(3, 3) },
                  { topic = "1", body = peers.numbers(4, 4) } }, reader:wait_rows(3))
  end)

  it("keeps the records of a batch, and the value of a handler, that it could not deliver", function()
    local run = support.run(([[
      local away = weir.zmq.push { bind = %q }
      local out = weir.output("alerts", { to = away, when_full = "reject" })
      local s = weir.source("s", { from = weir.columns { n = { 1, 2 } }, fields = { n = "int" } })
      s:sink("rows", { to = away, when_full = "reject", batch = { rows = 2 } })
      s:each(function(r) return r.n == 2 and out:send { alert = { r.n } } end)]]):format(support.endpoint()))
    assert.same({ { n = 1 }, { n = 2 }, { alert = { 2 } } }, live.column(run.rejects, "record"))
    assert.same({ undelivered = 3 }, run.rejected)
  end)

  it("takes what a handler sends through weir.output", function()
    local endpoint = support.endpoint()
    local reader = receiver(endpoint)
    local run = support.run(([[
      local alerts = weir.output("alerts", { to = weir.zmq.push { connect = %q },
        topic = function(m) return m.level end })
      weir.source("s", { from = weir.rows { { n = 1 } }, fields = { n = "int" } })
        :each(function(r) alerts:send { level = "high", rows = { r, r } } end)]]):format(endpoint))
    assert.same({ { topic = "high", body = { level = "high", rows = { { n = 1 }, { n = 1 } } } } }, reader:wait_rows(1))
    assert.equal(1, run.stats.sinks.alerts.written)
  end)
end)

describe("a script", function()
  it("with only weir.every runs until it is stopped, and an error there is one reject", function()
    local run = support.start [[
      local out, n = weir.output "out", 0
      weir.every("5ms", function() n = n + 1; assert(n ~= 2, "not now"); out:send { n = n } end)]]
    assert.same({ 1, 3, 4 }, { table.unpack(live.column(run:wait_rows(3), "n"), 1, 3) })
    assert.same({ 0, { error = 1 } }, { run:stop().status, run.rejected })
  end)

  it("reads every reject from weir.rejects(), but for that stream's own", function()
    local run = support.run([[
      weir.source("s", { from = weir.stdin(), fields = { n = "int" } }):sink("out", { to = weir.discard() })
      weir.rejects():filter(function(r) return r.reason == "missing" or error "odd" end)
        :group { by = { "at", "reason" }, max_keys = 9, agg = { weir.count() } }:sink "alerts"]],
      { stdin = ("{}\n"):rep(3000) .. '{"n":"x"}\n' })
    assert.rows({ { at = "s", reason = "missing", count = 3000 } }, run.rows)
    assert.same({ missing = 3000, type = 1, error = 1 }, run.rejected)
  end)

  it("sees one row pass through all steps and branches before the next", function()
    local run = support.run [[
      local latest
      local s = weir.source("s", { from = weir.columns { n = { 1, 2, 3 } }, fields = { n = "int" } })
        :filter(function(r) latest = r.n; return true end)
      s:derive("seen", "int", function() return latest end):sink "a"
      s:select { m = "n" }:sink "b"]]
    assert.rows({ { n = 1, seen = 1 }, { m = 1 }, { n = 2, seen = 2 }, { m = 2 }, { n = 3, seen = 3 }, { m = 3 } },
      run.rows)
  end)

  it("reads a table with long strings from standard input", function()
    local long = ("x"):rep(70000)
    local rows = support.rows([[
      local names = weir.table("names", { from = weir.file "absent.csv", fields = { n = "int", name = "string" } })
      weir.source("s", { from = weir.rows { { n = 2 } }, fields = { n = "int" } }):join(names, { on = "n" })
        :sink "out"]],
      { stdin = { { n = 1, name = "a" }, { n = 2, name = long } }, args = { "--in", "names=-" } })
    assert.rows({ { n = 2, name = long } }, rows)
  end)
end)
