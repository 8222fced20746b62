-- The machine's clock may step, and may be the one that is wrong.
local live = require "spec.engine.live"
local rig = require "spec.time.rig"
local support = require "spec.support"

local HOUR, DAY, YEAR = 3600, 86400, 365 * 86400
local EVENT_TIME = 'time = "t", lateness = "0s", idle = false'
local HOURLY = ':tumble { size = "1h", agg = { weir.count() } }'

local function restarts(run) return run.stats.sources.s.time_restarts end

describe("rows far past a clock that no row has confirmed", function()
  local function ahead(count, first)
    local rows = {}
    for i = 1, count do rows[i] = { t = first + i } end
    return rows
  end

  it("are judged by their neighbours, and wait for no clock", function()
    local run, sender = rig.start(EVENT_TIME)
    sender:send_each(ahead(3, rig.now() + 3 * DAY * 1000))
    run:wait_rows(3)
    assert.same({}, run:stop().rejected)
  end)

  it("are put behind by a row that agrees with the clock, at which time restarts", function()
    local run, sender = rig.start(EVENT_TIME, HOURLY)
    local now = rig.now()
    sender:send_each(ahead(20, (now // 3600000 + 72) * 3600000)):send { t = now }
    assert.equal(20, run:wait_rows(1)[1].count)
    assert.same({ 20, 1 }, live.column(run:stop().rows, "count"))
    assert.same({ {}, 1 }, { run.rejected, restarts(run) })
    assert.contains(run.stderr, "a row agrees with the machine's clock, and the earlier ones did not, so time restarts")
  end)

  it("are `future` if they stand alone, or once the clock is confirmed", function()
    local now = rig.now()
    local far = { t = now + YEAR * 1000 }
    for _, rows in ipairs { { far }, { far, { t = now } }, { { t = now }, far, far, far } } do
      local run, sender = rig.start(EVENT_TIME, "", { args = { "--count", #rows } })
      sender:send_each(rows)
      assert.same({ future = #rows == 4 and 3 or 1 }, run:wait().rejected)
      assert.contains(run.stderr, "one of the two clocks is wrong")
    end
  end)
end)

describe("a step of the machine's clock", function()
  if support.is_sanitized then return end

  local new_clock
  setup(function() new_clock = rig.clocks() end)

  local EMPTY = ':tumble { size = "200ms", empty = true, agg = { weir.count() } }'

  -- Sends a row at each setting of the clock, and waits for the window that counts it.
  local function windows_through(shifts, run_options)
    local clock = new_clock(shifts[1])
    local run, sender = rig.start("", EMPTY, { env = clock.env, args = run_options })
    for n, shift in ipairs(shifts) do
      clock:shift(shift)
      sender:send { t = n }
      run:wait_until(function() return rig.sum(run.rows, "count") == n end)
    end
    return run:stop()
  end

  it("out of 1970 restarts arrival time, and makes no empty windows", function()
    local run = windows_through { 100 - os.time(), 0 }
    assert.is_true(#run.rows < 600)
    assert.equal(1, restarts(run))
    assert.contains(run.stderr, "the machine's clock has stepped, so time restarts")
  end)

  it("that is put right again leaves arrival time right", function()
    local run = windows_through { 0, YEAR, 0 }
    assert.near(rig.now(), run.rows[#run.rows].window_start, 120000)
    assert.equal(2, restarts(run))
  end)

  it("of under an hour restarts nothing, and makes neither empty windows nor a stall", function()
    local run = windows_through { 0, 1800, 600 }
    local starts = live.column(run.rows, "window_start")
    for i = 2, #starts do assert.is_true(starts[i] > starts[i - 1]) end
    assert.is_true(#starts < 600 and starts[#starts] - starts[1] >= 1799000)
    assert.equal(0, restarts(run))
  end)

  it("back, between two runs, is absorbed until the kernel calls the clock synchronised", function()
    local clock, sender = new_clock(YEAR), live.sender()
    local function script() return rig.script(sender.from, "", ':tumble { size = "50ms", agg = { weir.count() } }') end
    local options = { env = clock.env, folder = support.folder(), args = { "--state", "state" } }
    local function next_window(run)
      local count = #run.rows + 1
      sender:send { t = 0 }
      return run:wait_rows(count)[count].window_start
    end
    local first = support.start(script(), options)
    local saved = next_window(first)
    first:stop()
    clock:shift(0)
    sender = live.sender()
    local second = support.start(script(), options)
    assert.is_true(next_window(second) > saved)
    clock:synchronise()
    second:wait_until(function() return next_window(second) < saved end, "time to restart")
    assert.near(rig.now(), next_window(second), 120000)
    assert.equal(1, restarts(second:stop()))
  end)

  it("costs no row of a sender whose own clock stays right", function()
    local clock = new_clock()
    local run, sender = rig.start(EVENT_TIME, "", { env = clock.env })
    for n, shift in ipairs { 0, -3 * DAY, -HOUR // 2, YEAR, 0 } do
      clock:shift(shift)
      sender:send { t = rig.now() }
      run:wait_rows(n)
    end
    assert.equal(0, restarts(run:stop()))
  end)

  it("restarts the time of rows that step with it", function()
    local clock = new_clock()
    local run, sender = rig.start(EVENT_TIME, ':tumble { size = "1m", empty = true, agg = { weir.count() } }',
      { env = clock.env })
    local now = rig.now()
    sender:send_each { { t = now - 60000 }, { t = now } }
    run:wait_rows(1)
    for n, shift in ipairs { -3 * DAY, 0 } do
      clock:shift(shift)
      sender:send { t = now + shift * 1000 }
      run:wait_rows(1 + n)
    end
    assert.same({ 1, 1, 1, 1 }, live.column(run:stop().rows, "count"))
    assert.same({ {}, 2 }, { run.rejected, restarts(run) })
  end)

  it("that puts a clock right which began days behind splits no window", function()
    local clock = new_clock(-3 * DAY)
    local sender = live.sender()
    local run = support.start(([[
      local s = weir.source("s", { from = %s, fields = { t = "time(ms)" }, %s })
      s:sink "rows"
      s:session { gap = "1h", agg = { weir.count() } }:sink "sessions"]]):format(sender.from, EVENT_TIME),
      { env = clock.env })
    local now = rig.now()
    sender:send_each { { t = now - 2 }, { t = now - 1 } }
    run:wait_rows(2)
    clock:shift(0)
    sender:send { t = now }
    run:wait_rows(3)
    assert.equal(3, run:stop().rows[4].count)
  end)
end)

describe("a live source with a time field and no `time`", function()
  local function notes(fields, steps)
    return support.check(([[weir.source("s", { from = weir.zmq.pull { bind = "tcp://127.0.0.1:1" }, fields = %s })%s
      :sink "out"]]):format(fields, steps)).stderr
  end

  it("says that it goes by arrival, if a step below uses durations", function()
    assert.contains(notes('{ ts = "time(s)" }', HOURLY), 'it goes by the time at which its rows arrive, not by `ts`')
    assert.contains(notes('{ ts = "time(s)" }', ':number "n":throttle { every = "1s" }'), "`ts`")
    assert.equal("", notes('{ ts = "time(s)" }', ":over { rows = 3, agg = { weir.count() } }"))
    assert.equal("", notes('{ ts = { "time(s)", meta = "arrival" } }', HOURLY))
  end)
end)
