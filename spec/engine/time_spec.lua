local live = require "spec.engine.live"
local support = require "spec.support"

-- The rules of a source's time, applied one row at a time.
local function by_definition(rows, lateness, buffer, max_ahead)
  local out, held, rejected, newest, watermark = {}, {}, {}, nil, math.mininteger
  local function is_future(index)
    local limit, behind, count = rows[index].t - lateness - max_ahead, 0, math.min(16, #rows - index)
    for next = index + 1, index + count do behind = behind + (rows[next].t < limit and 1 or 0) end
    return (not newest or newest < limit) and behind > count / 2
  end
  for index, row in ipairs(rows) do
    local reason = row.t < watermark and "late" or is_future(index) and "future"
    if reason then
      rejected[reason] = (rejected[reason] or 0) + 1
    else
      newest = math.max(newest or row.t, row.t)
      watermark = math.max(watermark, newest - lateness)
      local place = #held + 1
      while place > 1 and held[place - 1].t > row.t do place = place - 1 end
      table.insert(held, place, row)
      while held[1] and (held[1].t <= watermark or #held > buffer) do
        watermark, out[#out + 1] = math.max(watermark, held[1].t), table.remove(held, 1)
      end
    end
  end
  return table.move(held, 1, #held, #out + 1, out), rejected
end

local function timed_file(times, options)
  local rows = {}
  for i, t in ipairs(times) do rows[i] = { t = t } end
  return support.run(([[weir.source("s", { from = weir.stdin(), time = "t", %s }):sink "out"]])
    :format(options), { stdin = rows })
end

describe("time in a file", function()
  it("is ordered, and refused, as its definition says", function()
    for seed = 1, 24 do
      local random, rows, now = support.random(seed), {}, -200
      local disorder = random:pick { 30, 30, 250 }
      for id = 1, random:int(0, 2500) do
        now = now + (random:chance(0.005) and 3000 or random:int(0, 3))
        rows[id] = { id = id, t = now - random:int(0, disorder) + (random:chance(0.01) and 10000 or 0) }
      end
      local lateness, buffer = random:pick { 0, 5, 25, 200, 5000 }, random:pick { 1, 7, 300, 65536 }
      local script = ([[weir.source("s", { from = weir.stdin(), fields = { id = "int", t = "int" }, time = "t",
        lateness = %d, buffer = %d, max_ahead = 100 }):sink "out"]]):format(lateness, buffer)
      local run = support.run(script, { files = { ["s.jsonl"] = rows }, args = { "--in", "s=s.jsonl" } })
      local expected, rejected = by_definition(rows, lateness, buffer, 100)
      assert.rows(expected, run.rows, { context = "seed " .. seed })
      assert.same(rejected, run.rejected)
      assert.equal(#rows, run.stats.sources.s.received)
    end
  end)

  it("names the lateness that would have admitted a row", function()
    local run = timed_file({ 10000, 7500 }, 'fields = { t = "time(ms)" }, lateness = "1s"')
    assert.contains(run.stderr, '`lateness = "2500ms"` would have admitted it')
    assert.equal(3, run.status)
  end)

  it("says that a file runs backwards", function()
    assert.contains(timed_file({ 50, 40, 30, 20 }, 'fields = { t = "int" }, lateness = 0').stderr, "runs backwards")
    local within = timed_file({ 50, 40, 30, 20 }, 'fields = { t = "int" }, lateness = 30')
    assert.same({ 20, 30, 40, 50 }, live.column(within.rows, "t"))
    assert.equal("", within.stderr)
  end)

  it("notes seconds that were read as milliseconds, but not times that count from zero", function()
    assert.contains(timed_file({ 1700000000 }, 'fields = { t = "time(ms)" }, lateness = "0s"').stderr,
      "the times are in 1970")
    assert.equal("", timed_file({ 0, 60000 }, 'fields = { t = "time(ms)" }, lateness = "0s"').stderr)
  end)

  it("takes the ends of 64 bits", function()
    local times = { math.mininteger, -1, math.maxinteger, math.maxinteger }
    assert.same(times, live.column(timed_file(times, 'fields = { t = "int" }, lateness = 5').rows, "t"))
  end)

  it("merges files into one timeline, after those without time", function()
    local run = support.run [[
      local function show(name, options)
        options.fields = { t = "int" }
        weir.source(name, options):each(function(r) io.write(name, r.t, " ") end)
      end
      show("a", { from = weir.columns { t = { 1, 5, 5, 9 } }, time = "t", lateness = 0 })
      show("b", { from = weir.columns { t = { 5, 2, 7 } }, time = "t", lateness = 3 })
      show("c", { from = weir.columns { t = { 99, 98 } } })]]
    assert.equal("c99 c98 a1 b2 a5 a5 b5 b7 a9 ", run.stdout)
  end)

  it("lets rows out of a pipe that has gone quiet", function()
    local run = support.start([[weir.source("s", { from = weir.stdin(), fields = { t = "time(s)" }, time = "t",
      lateness = "0s" }):sink "out"]], { stdin = true })
    assert.rows({ { t = 5 } }, run:write({ { t = 5 } }):wait_rows(1))
  end)
end)

describe("time on a live source", function()
  local function start(options, steps, run_options)
    local sender = live.sender()
    local script = ([[weir.source("s", { from = %s, fields = { t = "time(ms)" }, %s })%s:sink "out"]])
      :format(sender.from, options, steps or "")
    return support.start(script, run_options), sender
  end

  it("with `idle` brings out a lone row and its window", function()
    local run, sender = start('time = "t", lateness = "200ms", idle = "50ms"',
      ':tumble { size = "100ms", agg = { weir.count() } }')
    sender:send { t = 1000 }
    assert.rows({ { window_start = 1000, window_end = 1100, count = 1 } }, run:wait_rows(1))
  end)

  it("with `idle = false` says once what waits and why, and lets it go at a stop", function()
    local run, sender = start 'time = "t", lateness = "2s", idle = false'
    sender:send { t = 1000 }
    run:wait_for "s is silent, and as `idle` is false its watermark stands still: 1 held row"
    assert.same({}, run.rows)
    assert.rows({ { t = 1000 } }, run:stop().rows)
    assert.equal(1, select(2, run.stderr:gsub("\n", "")))
    assert.equal(0, run.status)
  end)

  it("keeps a sender whose clock is fast from making the others late", function()
    local run, sender = start('time = "t", lateness = "10m", idle = false', "", { args = { "--count", 3 } })
    local now = os.time() * 1000
    sender:send_each { { t = now + 1800000 }, { t = now + 7200000 }, { t = now - 1000 } }
    assert.same({ now - 1000, now + 1800000 }, live.column(run:wait().rows, "t"))
    assert.contains(run.stderr, "past this machine's clock; raise `max_ahead`")
    assert.same({ future = 1 }, run.rejected)
  end)

  it("holds a row that is a little ahead until the clock reaches it", function()
    local run, sender = start 'time = "t", lateness = "0s"'
    local due = os.time() + 2
    sender:send { t = due * 1000 }
    run:wait_rows(1)
    assert.is_true(os.time() >= due - 1) -- os.time reads a coarser clock
  end)

  it("refuses rows from the future when the buffer is full, and keeps no clock with `max_ahead = false`", function()
    local soon = os.time() * 1000 + 600000
    local run, sender = start('time = "t", lateness = "0s", buffer = 2', "", { args = { "--count", 3 } })
    sender:send_each { { t = soon }, { t = soon + 1 }, { t = soon + 2 } }
    assert.same({ future = 1 }, run:wait().rejected)
    run, sender = start 'time = "t", lateness = "0s", max_ahead = false'
    sender:send { t = 4102444800000 }
    assert.rows({ { t = 4102444800000 } }, run:wait_rows(1))
  end)

  it("closes arrival-time windows by the clock", function()
    local run, sender = start("", ':tumble { size = "50ms", agg = { weir.count(), weir.full() } }')
    sender:send { t = 1 }
    local row = run:wait_rows(1)[1]
    assert.same({ 1, true, 50 }, { row.count, row.full, row.window_end - row.window_start })
    assert.near(os.time(), row.window_start / 1000, 120)
  end)

  it("moves a joined source that has never spoken, if it has `idle`", function()
    local payments, orders = live.sender(), live.sender()
    local run = support.start(([[
      local function feed(name, from)
        return weir.source(name, { from = from, fields = { t = "time(ms)" }, time = "t", lateness = "0s",
          idle = "50ms" })
      end
      feed("payments", %s):join(feed("orders", %s), { within = "100ms", how = "anti", max_rows = 10 }):sink "out"]])
      :format(payments.from, orders.from))
    payments:send { t = 1000 }
    assert.rows({ { t = 1000 } }, run:wait_rows(1))
  end)
end)
