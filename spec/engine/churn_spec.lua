local support = require "spec.support"

local ROWS = os.getenv "WEIR_SOAK" and 1000000000 or 1000000

describe("a long run with key churn", function()
  it("keeps its memory flat, and its counters add up", function()
    local folder = support.folder()
    assert.equal(0, support.execute({ "sh", "-c", 'cc -D_GNU_SOURCE -O2 -o churn "$0" && mkfifo feed.msgpack',
      support.root .. "/spec/engine/churn.c" }, { folder = folder }).status)
    folder:write("script.lua", ([[
      local weir = require "weir"
      weir.source("s", { from = weir.file "feed.msgpack", fields = { t = "time(ms)", k = "int", x = "int" },
                         time = "t", lateness = "10ms" })
        :over { by = "k", max_keys = 500, expire = "1s", rows = 5, agg = { weir.max "x" } }
        :session { by = "k", max_keys = 500, gap = "200ms", agg = { n = weir.count() } }
        :tumble { rows = %d, agg = { weir.sum "n" } }
        :sink "out"]]):format(ROWS // 100))
    local run = support.spawn({ support.binary, "run", "script.lua", "--stats", "stats.json", "--state", "state" },
      { folder = folder })
    local feeder = support.spawn({ "sh", "-c", 'exec >feed.msgpack; ./churn "$0"; echo fed >&2; cat >/dev/null',
      tostring(ROWS) },
      { folder = folder, stdin = true })
    run:wait_rows(1)
    local early = run:rss()
    support.wait_until(function() return feeder.stderr ~= "" end, "the last row", 3600)
    local late = run:rss()
    feeder:close_stdin()
    assert.equal(3, run:wait().status)
    assert(support.is_sanitized or late - early < 1 << 20, ("from %d to %d bytes"):format(early, late))

    local stats, total = support.json.decode(folder:read "stats.json"), 0
    for _, row in ipairs(run.rows) do total = total + row.n_sum end
    assert.same({ ROWS, ROWS // 1000, ROWS // 1000 },
      { stats.sources.s.received, stats.rejected.late, stats.rejected.missing })
    assert.equal(ROWS - ROWS // 500, total)
  end)
end)
