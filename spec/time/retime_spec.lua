local live = require "spec.engine.live"
local rig = require "spec.time.rig"
local support = require "spec.support"

describe(":retime", function()
  it("orders and refuses rows as a source with the same options does, also through a checkpoint", function()
    for seed = 1, 8 do
      local random, rows, now = support.random(seed), {}, 0
      for id = 1, 700 do
        now = now + (random:chance(0.005) and 3000 or random:int(0, 3))
        rows[id] = { id = id, t = now - random:int(0, 30) + (random:chance(0.01) and 10000 or 0), k = random:int(1, 3) }
      end
      local options = ('time = "t", lateness = %d, buffer = %d, max_ahead = 100, %s'):format(
        random:pick { 0, 5, 25, 5000 }, random:pick { 7, 300 }, seed % 2 == 0 and 'clock_by = "k", max_keys = 3' or "")
      local script = [[
        weir.source("s", { from = weir.file "in.jsonl", fields = { id = "int", t = "int", k = "int" }, %s })%s
          :tumble { size = 20, by = "k", max_keys = 3, agg = { weir.first "id", weir.last "id", weir.sum "id" } }
          :sink("out", { to = weir.file "out.jsonl" })]]
      local files = { ["in.jsonl"] = rows }
      local expected = support.run(script:format(options, ""), { files = files })
      local retimed = script:format("", (":retime { %s }"):format(options))
      local first = support.run(retimed,
        { files = files, args = { "--state", "state", "--count", random:int(1, 699) } })
      local second = support.run(retimed, { folder = first.folder, args = { "--state", "state" } })
      assert.rows(expected.folder:rows "out.jsonl", first.folder:rows "out.jsonl", { any_order = seed % 2 == 0 })
      assert.same(expected.rejected, second.rejected)
    end
  end)

  it("puts senders on one time line, also if their time is in no field", function()
    local rows = support.rows [[
      weir.source("s", { from = weir.columns { t = { 20, 1, 31, 12, 25 }, k = { 1, 2, 1, 2, 2 } },
        fields = { t = "int", k = "int" }, time = "t", lateness = 0, clock_by = "k", max_keys = 2 })
        :select { "k" }:retime { lateness = 30 }:tumble { size = 20, agg = { weir.count() } }:sink "out"]]
    assert.rows({ { window_start = 0, window_end = 20, count = 2 }, { window_start = 20, window_end = 40, count = 3 } },
      rows)
  end)

  it("lets two long files that get their time from it be joined", function()
    local lines = { "t\n" }
    for t = 1, 3000 do lines[t + 1] = t .. "\n" end
    local rows = support.rows([[
      local function feed(name)
        return weir.source(name, { from = weir.file(name .. ".csv"), fields = { t = "int" } })
          :retime { time = "t", lateness = 0 }
      end
      feed("a"):union(feed "b", { max_rows = 100 }):group { agg = { weir.count() } }:sink "out"]],
      { files = { ["a.csv"] = table.concat(lines), ["b.csv"] = table.concat(lines) } })
    assert.rows({ { count = 6000 } }, rows)
  end)

  it("goes idle below a live source, and leaves that source no need to", function()
    local run, sender = rig.start('time = "t", lateness = "0s"', [[
      :derive("at", "time(ms)", function(r) return r.t + 500 end)
      :retime { time = "at", lateness = "100ms", idle = "50ms" }
      :tumble { size = "100ms", agg = { weir.count() } }]])
    sender:send { t = 1000 }
    assert.same({ 1500 }, live.column(run:wait_rows(1), "window_start"))
  end)

  it("names what it lacks", function()
    local function mistake(from, options)
      return support.mistake(rig.script(from, "", (":retime { %s }"):format(options)))
    end
    local socket = 'weir.zmq.pull { bind = "tcp://127.0.0.1:1" }'
    assert.contains(mistake("weir.stdin()", 'lateness = "1s"'), ":retime needs `time`")
    assert.contains(mistake("weir.stdin()", 'time = "t"'), ":retime needs `lateness`")
    assert.contains(mistake("weir.stdin()", 'time = "k", lateness = 1'), "must be a time or an int, and not optional")
    assert.contains(mistake(socket, 'time = "t", lateness = "1s"'), "rows would wait on :retime while it is silent")
  end)
end)
