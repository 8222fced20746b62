local live = require "spec.engine.live"
local path = require "pl.path"
local peers = require "spec.connector.peers"
local support = require "spec.support"

local function summing(from, rest)
  return ([[weir.source("s", { from = %s, fields = { n = "int" } })
    :over { rows = 100, agg = { weir.sum "n" } }%s:sink "out"]]):format(from, rest or "")
end

local function started(script, options)
  local sender = live.sender()
  local run = support.start(script(sender.from), options)
  sender:send { n = 1 }
  run:wait_rows(1)
  return run, sender
end

local function count_descriptors(run)
  local count = 0
  for _ in path.dir("/proc/" .. run.pid .. "/fd") do count = count + 1 end
  return count
end

describe("SIGHUP", function()
  it("runs the new script on the old windows", function()
    local run, sender = started(summing)
    live.reload(run, summing(sender.from, ":filter(function(r) return r.n > 2 end)"))
    sender:send_each { { n = 2 }, { n = 4 } }
    assert.same({ 1, 7 }, live.column(run:wait_rows(2), "n_sum"))
    assert.not_contains(run.stderr, "afresh")
    assert.equal(3, run:stop().stats.sources.s.received)
  end)

  it("leaves the old script running if the new one is bad, too large, or cannot open", function()
    local run, sender = started(summing, { args = { "--max-memory", "20M" } })
    local taken = support.endpoint()
    peers.zmq(taken, 'held = socket(zmq.PULL, bind=True); print("bound")'):wait_for "bound"
    for n, case in ipairs {
      { "weir.sorce()", "did you mean `source`?" },
      { summing(("weir.zmq.pull { bind = %q }"):format(taken)), "in use" },
      { summing(sender.from):gsub("rows = 100", "rows = 10000000"), "--max-memory" },
      { summing(sender.from):gsub(':sink "out"', ':sink("out", { to = weir.file "no/such.csv" })'), "no/such.csv" },
    } do
      live.reload(run, case[1])
      assert.contains(run.stderr:match "[^\n]*\n$", "the old script keeps running")
      assert.contains(run.stderr:match "[^\n]*\n$", case[2])
      sender:send { n = 1 }
      assert.equal(n + 1, run:wait_rows(n + 1)[n + 1].n_sum)
    end
    assert.not_contains(run.stderr, "is closed")
  end)

  it("says which steps start afresh, and sets their state aside", function()
    local run, sender = started(summing, { args = { "--state", "state" } })
    live.reload(run, (summing(sender.from):gsub("100", '100, by = "n", max_keys = 9')))
    sender:send { n = 2 }
    assert.same({ 1, 2 }, live.column(run:wait_rows(2), "n_sum"))
    assert.contains(run.stderr, "over (script.lua:2) starts afresh")
    assert.contains(run.stderr, "over has changed or gone, so it has ended as at the end of input")
    assert.is_truthy(run.folder:read(run.stderr:match "set aside in (%S+)"))
  end)

  it("reads tables again, and keeps weir.state", function()
    local run, sender = started(function(from)
      return ([[local seen = weir.state "seen"
        weir.source("s", { from = %s, fields = { n = "int" } })
          :join(weir.table("t", { from = weir.file "t.csv", fields = { n = "int", name = "string" } }), { on = "n" })
          :derive("calls", "int", function() seen.calls = (seen.calls or 0) + 1; return seen.calls end):sink "out"]])
            :format(from)
    end, { files = { ["t.csv"] = "n,name\n1,old\n" } })
    run.folder:write("t.csv", "n,name\n1,a much longer name\n")
    live.reload(run)
    sender:send { n = 1 }
    assert.rows({ { n = 1, name = "old", calls = 1 }, { n = 1, name = "a much longer name", calls = 2 } },
      run:wait_rows(2))
  end)

  local function edit_with_held_rows(name, more_fields)
    local sender = live.sender()
    local function script(source, extra)
      return ([[weir.source(%q, { from = %s, fields = { t = "int", %s }, time = "t", lateness = 100, idle = false })
        :over { rows = 9, agg = { weir.count() } }:select { "t", "count" }:sink "out"]])
        :format(source, sender.from, extra)
    end
    local run = support.start(script("s", ""))
    sender:send_each { { t = 5 }, { t = 3 } }
    run:wait_for "2 held rows"
    live.reload(run, script(name, more_fields))
    sender:send_each { { t = 6 }, { t = 4 }, { t = -500 } }
    return run:wait_for("-500"):stop()
  end

  it("keeps the rows that a source holds when its fields change", function()
    assert.same({ 3, 4, 5, 6 }, live.column(edit_with_held_rows("s", 'a = "string?"').rows, "t"))
  end)

  it("sends on the rows that a replaced source was holding", function()
    assert.rows({ { t = 3, count = 1 }, { t = 5, count = 2 }, { t = 6, count = 3 } },
      edit_with_held_rows("other", "").rows)
  end)

  for _, interruption in ipairs { "reload", "restart", "stop" } do
    it("keeps the rest of a long message whose source is paused, through a " .. interruption, function()
      local left, right, folder = live.sender(), live.sender(), support.folder()
      local script = ([[
        local function feed(name, from)
          return weir.source(name, { from = from, fields = { n = "int" }, time = "n", lateness = 0, idle = false })
        end
        feed("a", %s):union(feed("b", %s), { max_rows = 10 }):sink "out"]]):format(left.from, right.from)
      local options = { folder = folder, args = interruption == "restart" and { "--state", "state" } or {} }
      local run, records = support.start(script, options), peers.numbers(1, 900)
      records[100], records[700] = { m = 1 }, { m = 2 }
      left:send(records)
      run:wait_for "a is paused"
      if interruption == "reload" then
        live.reload(run)
        live.reload(run)
      elseif interruption == "restart" then
        run:stop()
        run = support.start(script, options)
      end
      if interruption ~= "stop" then
        right:send { n = 1000 }
        run:wait_rows(898)
      end
      table.remove(records, 700)
      table.remove(records, 100)
      assert.rows(records, { table.unpack(run:stop().rows, 1, 898) })
      assert.same({ { missing = 2 }, 900 }, { run.rejected, run.stats.sources.a.received })
    end)
  end

  it("takes over an address whose socket has other options now", function()
    local run, sender = started(summing)
    live.reload(run, summing((sender.from:gsub(" }", ", hwm = 5 }"))))
    assert.contains(run.stderr, "is closed by the reload")
    peers.zmq(sender.endpoint, "socket(zmq.PUSH).send(pack({'n': 2}))")
    assert.equal(3, run:wait_rows(2)[2].n_sum)
  end)

  it("loses no message, and pairs no topic with another's payload, however often it comes", function()
    local endpoint, count = support.endpoint(), 20000
    local script = ([[weir.source("s", { from = weir.zmq.pull { bind = %q, hwm = 50 },
        fields = { n = "int", topic = { "int", meta = "topic" } } })
      :over { rows = 2, agg = { weir.previous "n" } }
      :filter(function(r) return r.n == 1 or r.n == %d or r.topic ~= r.n or r.n_previous ~= r.n - 1 end):sink "out"]])
      :format(endpoint, count)
    local run = support.start(script)
    peers.zmq(endpoint, ([[
out = socket(zmq.PUSH)
for n in range(1, %d + 1):
    out.send_multipart([b"%%d" %% n, pack({"n": n})])
    n %% 200 or time.sleep(0.005)]]):format(count))
    run:wait_rows(1)
    run:wait_until(function() return #run:signal("hup").rows > 1 end, "the last row")
    assert.same({ 1, count }, live.column(run:stop().rows, "n"))
    assert.contains(run.stderr, "reloaded")
  end)

  it("runs the newest script when it comes again during a reload", function()
    local run, sender = started(summing)
    run.folder:write("script.lua", [[io.stderr:write "loading\n"; repeat until io.open "go"
      local weir = require "weir"; ]] .. summing(sender.from))
    run:signal("hup"):wait_for "loading"
    run.folder:write("script.lua", 'local weir = require "weir"; ' .. summing(sender.from, ':number "newest"'))
    run:signal "hup"
    run.folder:write("go", "")
    run:wait_for "starts afresh"
    sender:send { n = 2 }
    assert.rows({ { n = 1, n_sum = 1 }, { n = 2, n_sum = 3, newest = 1 } }, run:wait_rows(2))
  end)

  it("keeps memory and descriptors level", function()
    local run, sender = started(summing, { args = { "--state", "state" } })
    local function reload(times)
      for _ = 1, times do live.reload(run) end
      local count = #run.rows
      sender:send { n = 1 }
      run:wait_rows(count + 1)
    end
    reload(10)
    local descriptors, memory = count_descriptors(run), run:rss()
    reload(os.getenv "WEIR_SOAK" and 1000 or 100)
    run:wait_until(function() return count_descriptors(run) <= descriptors end, "level descriptors")
    assert(support.is_sanitized or run:rss() - memory < 1 << 20, run:rss() - memory .. " bytes more")
  end)
end)
