-- Calendar windows, early results, bounds on values, and edits to the size of a window.
local helpers = require "spec.window.helpers"
local support = require "spec.support"

local rows, column = helpers.rows, helpers.column

describe("a calendar window", function()
  local function starts(options, times)
    local out = rows(("t = { %s }"):format(times), 't = "time(s)"', (":tumble { %s, empty = true }"):format(options))
    local texts = {}
    for i, row in ipairs(out) do
      assert(i == 1 or out[i - 1].window_end == row.window_start)
      texts[i] = os.date("!%Y-%m-%d %H", row.window_start)
    end
    return texts
  end

  it("is a month, a quarter or a year from January", function()
    assert.same({ "2024-01-01 00", "2024-02-01 00", "2024-03-01 00" },
      starts('size = "1mo"', '"2024-01-31 23:59:59", "2024-03-01 00:00"'))
    assert.same({ "1969-10-01 00", "1970-01-01 00" }, starts('size = "3mo"', '"1969-12-31 23:00", "1970-03-31 12:00"'))
    assert.same({ "2023-01-01 00", "2024-01-01 00" }, starts('size = "1y"', '"2023-06-01 00:00", "2024-12-31 23:59"'))
  end)

  it("starts at its zone's midnight, plus `offset`", function()
    assert.same({ "2024-02-29 23", "2024-03-31 22" },
      starts('size = "1mo", zone = "Europe/Berlin"', '"2024-03-15 00:00", "2024-03-31 22:00"'))
    assert.same({ "2024-01-15 00", "2024-02-15 00" },
      starts('size = "1mo", offset = "14d"', '"2024-02-14 23:00", "2024-02-15 00:00"'))
  end)

  it("makes a meter's months add up to its total", function()
    local out = rows('t = { "2024-01-05 00:00", "2024-01-31 23:00", "2024-03-01 01:00", "2024-03-02 00:00" },'
      .. ' kwh = { 90, 95, 3, 10 }',
      't = "time(s)", kwh = "int"',
      ':tumble { size = "1mo", empty = true, agg = { used = weir.increase("kwh", { wrap = 100 }) } }')
    assert.same({ 5, 0, 15 }, column(out, "used"))
  end)
end)

describe("early results", function()
  local DATA, FIELDS = "t = { 1, 2, 12, 31 }", 't = "int"'
  local EARLY = ":tumble { size = 30, early = 5, agg = { n = weir.count() } }"

  it("come once for each multiple before which a row came, and none past the newest time", function()
    local out = rows(DATA, FIELDS, EARLY)
    assert.same({ 2, 3, 3, 1 }, column(out, "n"))
    assert.same({ false, false, true, true }, column(out, "final"))
  end)

  it("are not seen by a window or a sort below, under whatever name `final` has", function()
    assert.same({ { total = 4 } },
      rows(DATA, FIELDS, EARLY .. ':select { "n", done = "final" }:group { agg = { total = weir.sum "n" } }'))
    assert.same({ 1, 3 }, column(rows(DATA, FIELDS, EARLY .. ':sort { by = "n", limit = 9 }'), "n"))
  end)

  it("come after each row of a stream with no time", function()
    assert.same({ 1, 3, 3 },
      column(rows("x = { 1, 2 }", 'x = "int"', ':group { early = "0s", agg = { weir.sum "x" } }'), "x_sum"))
  end)
end)

describe(":group with `empty`", function()
  it("emits one row, with or without input", function()
    local step = ':filter(function(r) return r.x > %d end)'
      .. ':group { empty = true, max_rows = 9, agg = { weir.count(), weir.median "x" } }'
    assert.same({ { count = 0 } }, rows("x = { 1 }", 'x = "int"', step:format(5)))
    assert.same({ { count = 1, x_median = 1.0 } }, rows("x = { 1 }", 'x = "int"', step:format(0)))
  end)
end)

describe("`max_values`", function()
  local AGG = 'agg = { n = weir.count_distinct("x", { max_values = 2 }) } }'

  it("rejects only a row whose value finds no room, and frees the values of a closed window", function()
    local run = helpers.run("t = { 1, 2, 3, 4, 11 }, x = { 7, 8, 9, 7, 9 }", 't = "int", x = "int"',
      ":tumble { size = 10, " .. AGG)
    assert.same({ 2, 1 }, column(run.rows, "n"))
    assert.same({ max_rows = 1 }, run.rejected)
    assert.contains(run.stderr, "raise `max_values` of `n`")
  end)

  it("counts no value that has left a sliding window", function()
    assert.same({ 1, 2, 2 }, column(rows("x = { 1, 2, 3 }", 'x = "int"', ":over { rows = 2, " .. AGG), "n"))
    assert.same({ 1, 2, 1 },
      column(rows("t = { 0, 5, 8 }, k = { 1, 1, 2 }, x = { 1, 2, 3 }", 't = "int", k = "int", x = "int"',
      ':over { range = 6, by = "k", max_keys = 2, max_rows = 9, ' .. AGG), "n"))
  end)
end)

describe("a `where` function that fails", function()
  it("costs its own row only", function()
    local run = helpers.run("x = { 1, 0, 2 }", 'x = "int"',
      ":group { agg = { weir.count(), even = weir.count { where = function(r) return 2 // r.x == 1 end } } }")
    assert.same({ { count = 2, even = 1 } }, run.rows)
    assert.same({ error = 1 }, run.rejected)
  end)
end)

describe("corr", function()
  it("is right to 1e-9 on prices of 60000 that move by a cent", function()
    local random, input, a, b, sums = support.random(2), {}, {}, {}, { 0, 0, 0, 0, 0 }
    for t = 1, 2000 do
      local shared = random:int(-8, 8)
      a[t], b[t] = shared + random:int(-2, 2), shared + random:int(-2, 2)
      input[t] = { a = 60000 + a[t] / 1024, b = 60000 + b[t] / 1024 }
      for i, term in ipairs { a[t], b[t], a[t] * a[t], b[t] * b[t], a[t] * b[t] } do
        sums[i] = sums[i] + (t > 1000 and term or 0)
      end
    end
    local out = support.rows([[weir.source("s", { from = weir.file "in.jsonl", fields = { a = "float", b = "float" } })
      :over { rows = 1000, agg = { r = weir.corr("a", "b") } }:sink "out"]], { files = { ["in.jsonl"] = input } })
    local exact = (1000 * sums[5] - sums[1] * sums[2])
      / math.sqrt((1000 * sums[3] - sums[1] ^ 2) * (1000 * sums[4] - sums[2] ^ 2))
    assert.near(exact, out[2000].r, 1e-9)
  end)
end)

describe("a jump of time", function()
  it("gives a key with no `expire` 10,000 empty windows, and counts the rest", function()
    local run = helpers.run("t = { 0, 0, 1000000 }, k = { 1, 2, 1 }", 't = "int", k = "int"',
      ':tumble { size = 10, by = "k", max_keys = 2, empty = true, agg = { weir.count() } }'
      .. ':group { by = "k", max_keys = 2, agg = { weir.count() } }')
    assert.same({ 10002, 10002 }, column(run.rows, "count"))
    assert.equal(2 * (99999 - 10000), run.stats.steps.tumble.skipped_windows)
  end)
end)

describe("a key's sliding results", function()
  it("do not depend on the other keys or on the bounds, to the last bit", function()
    local random, all, own = support.random(4), {}, {}
    for t = 1, 3000 do
      all[t] = { t = t, k = random:int(1, 3), x = random:float(-1e6, 1e6) }
      own[#own + 1] = all[t].k == 1 and all[t] or nil
    end
    for _, size in ipairs { "rows = 100", "range = 300", "range = 300, following = 40" } do
      local script = [[weir.source("s", { from = weir.file "in.jsonl", fields = { t = "int", k = "int", x = "float" },
        time = "t", lateness = 0 }):over { %s, by = "k", max_keys = %d, max_rows = %d, agg = { weir.skew "x" } }
        :filter(function(r) return r.k == 1 end):sink "out"]]
      local alone = support.run(script:format(size, 1, 100000), { files = { ["in.jsonl"] = own } }).stdout
      assert(#alone > 0 and alone == support.run(script:format(size, 99, 342),
        { files = { ["in.jsonl"] = all } }).stdout, size)
    end
  end)
end)

describe("after an edit", function()
  -- Takes the rows at times 1 to 6 with the first step, and those at 7 to 9 with the second.
  local function edited(before, after)
    local script = [[weir.source("s", { from = weir.stdin(), fields = { t = "int", x = "int", y = "int" }, time = "t",
      lateness = 0 }):filter(function(r) io.stderr:write("at ", r.t, "\n") return r.x > 0 end)%s:sink "out"]]
    local options = { stdin = true, folder = support.folder(), args = { "--state", "state" } }
    local run = support.start(script:format(before), options)
    for t = 1, 6 do run:write { { t = t, x = t, y = t } } end
    run:wait_for "at 6"
    run:stop()
    options.stdin = { { t = 7, x = 7, y = 7 }, { t = 8, x = 8, y = 8 }, { t = 9, x = 9, y = 9 } }
    return support.run(script:format(after), options)
  end

  it(":over keeps its rows as `rows` or `range` changes", function()
    local step = ':over { %s, max_rows = 9, agg = { from = weir.first "x", weir.full() } }'
    for _, case in ipairs {
      { "rows = 4", "rows = 2", { 6, 7, 8 }, { true, true, true } },
      { "rows = 2", "rows = 4", { 5, 5, 6 }, { false, true, true } },
      { "range = 4", "range = 1", { 6, 7, 8 }, { true, true, true } },
      { "range = 1", "range = 3", { 5, 5, 6 }, { false, true, true } },
    } do
      local out = edited(step:format(case[1]), step:format(case[2])).rows
      assert.same({ case[3], case[4] }, { column(out, "from"), column(out, "full") })
    end
  end)

  it("a new aggregate of :over is exact if its field was held, and else starts at the edit", function()
    local run = edited(':over { rows = 4, agg = { weir.max "x" } }',
      ':over { rows = 4, agg = { weir.avg "x", weir.avg "y" } }')
    assert.same({ 5.5, 6.5, 7.5 }, column(run.rows, "x_avg"))
    assert.same({ 7.0, 7.5, 8.0 }, column(run.rows, "y_avg"))
    assert.contains(run.stderr, "`y_avg` of over")
    assert.falsy(run.stderr:find "`x_avg`")
  end)

  it("a window with no row since then is rejected if a new aggregate is the key of a step below", function()
    local step = ':tumble { size = 7, agg = { weir.sum "x", %s } }'
    local run = edited(step:format "", step:format 'weir.max "y"' .. ':group { by = "y_max", max_keys = 9 }')
    assert.same({ missing = 1 }, run.rejected)
    assert.same({ window_start = 0, window_end = 7, x_sum = 21 }, run.rejects[1].record)
  end)

  it("an aggregate whose `where` has changed keeps what it has counted", function()
    local step = ":group { agg = { n = weir.count { where = function(r) return r.x > %d end } } }"
    assert.same({ { n = 5 } }, edited(step:format(2), step:format(8)).rows)
  end)
end)
