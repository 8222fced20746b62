local helpers = require "spec.window.helpers"
local support = require "spec.support"

local column, rows, run = helpers.column, helpers.rows, helpers.run

local function spans(out)
  local list = {}
  for i, row in ipairs(out) do list[i] = row.window_start .. ".." .. row.window_end end
  return table.concat(list, " ")
end

describe("keys", function()
  it("of several fields do not run together", function()
    local out = rows('x = { "ab", "a", "ab", "ab" }, y = { "c", "bc", "cd", "c" }', 'x = "string(2)", y = "string(2)"',
      ':group { by = { "y", "x" }, max_keys = 3, agg = { weir.count() } }')
    assert.same({ { x = "ab", y = "c", count = 2 }, { x = "a", y = "bc", count = 1 },
                  { x = "ab", y = "cd", count = 1 } }, out)
  end)

  for _, window in ipairs { "over { range = 100, max_rows = 1000,", "tumble { size = 100,", "session { gap = 100,",
                            "hop { size = 100, slide = 50,", "over { rows = 5, expire = 100," } do
    it("that are seen once pass through a small :" .. window, function()
      local lines = { "t" }
      for t = 1, 50000 do lines[t + 1] = t end
      local result = support.run(([[
        weir.source("s", { from = weir.stdin(), format = "csv", fields = { t = "int" }, time = "t", lateness = 0 })
          :%s by = "t", max_keys = 101, agg = { n = weir.count() } }
          :group { agg = { weir.max "n" } }:sink "out"]]):format(window), { stdin = table.concat(lines, "\n") })
      assert.same({}, result.rejected)
      assert.same({ { n_max = 1 } }, result.rows)
    end)
  end

  it("that find no room are named with the option to raise", function()
    local result = run("k = { 1, 2 }", 'k = "int"', ':group { by = "k", max_keys = 1 }')
    assert.same({ { k = 1 } }, result.rows)
    assert.contains(result.stderr, "raise `max_keys` (now 1)")
  end)
end)

describe("windows in time", function()
  it("make a session without `by`", function()
    assert.equal("0..10 11..16", spans(rows("t = { 0, 5, 11 }", 't = "int"', ":session { gap = 5 }")))
  end)

  it("jump over a gap in which nothing is emitted", function()
    local out = rows("t = { 0, 1 << 60 }, x = { 2, 3 }", 't = "int", x = "int"',
      ':hop { size = 2, slide = 1, agg = { weir.integral "x" } }')
    assert.same({ 2, 4, 5, 6 }, column(out, "x_integral"))
  end)

  it("jump over the rest of a gap once empty windows have expired", function()
    local out = rows("t = { 0, 1 << 60 }", 't = "int"', ":tumble { size = 1, empty = true, expire = 2 }")
    assert.same({ 0, 1, 2, 1 << 60 }, column(out, "window_start"))
  end)

  it("reject a row whose window does not fit 64 bits", function()
    local times = "t = { math.mininteger, math.mininteger + 30, math.maxinteger - 30, math.maxinteger }"
    for window, expected in pairs { ["tumble { size = 10 }"] = { 2, 2 }, ["hop { size = 20, slide = 10 }"] = { 4, 2 },
                                    ["session { gap = 10 }"] = { 3, 1 } } do
      local result = run(times, 't = "int"', ":" .. window)
      assert.same(expected, { #result.rows, result.rejected.range }, window)
      assert.contains(result.stderr, "64 bits")
    end
  end)

  it("slide a range from one end of 64 bits to the other", function()
    local out = rows("t = { math.mininteger, -1, math.maxinteger }", 't = "int"',
      ":over { range = math.maxinteger, following = 1, max_rows = 3, agg = { weir.count() } }")
    assert.same({ 1, 2, 1 }, column(out, "count"))
  end)

  it("are not full where only a window above has run past the newest time", function()
    local out = rows("t = { 0, 120 }", 't = "int"',
      ":tumble { size = 100 }:tumble { size = 10, empty = true, agg = { weir.count(), weir.full() } }")
    assert.equal("90..100 100..110 110..120 120..130 190..200", spans(out))
    assert.same({ true, true, true, false, false }, column(out, "full"))
  end)

  it("count the rows that fall between windows", function()
    local result = run("t = { 0, 3, 4, 10 }", 't = "int"', ":hop { size = 2, slide = 10 }")
    assert.equal("0..2 10..12", spans(result.rows))
    assert.matches('"between_windows": ?2', support.json.encode(result.stats))
  end)

  it("hold no key for a row between windows that expires before the next", function()
    local out = rows("t = { 3, 9, 10 }, k = { 1, 2, 2 }", 't = "int", k = "int"',
      ':hop { size = 2, slide = 10, empty = true, expire = 1, by = "k", max_keys = 1, agg = { weir.count() } }')
    assert.rows({ { window_start = 10, window_end = 12, k = 2, count = 1 } }, out)
  end)

  it("time a counted window by when it closed", function()
    local out = rows("t = { 1, 12, 13, 40 }, k = { 1, 1, 2, 3 }", 't = "int", k = "int"',
      ':tumble { rows = 2, by = "k", max_keys = 3, expire = 10 }:tumble { size = 1, agg = { weir.first "k" } }')
    assert.same({ 11, 22, 23, 40 }, column(out, "window_start"))
  end)

  it("time a grid's cells by the last row of their frame", function()
    local out = rows("t = { 1, 7, 20 }, f = { 1, 1, 2 }, i = { 2, 1, 1 }", 't = "int", f = "int", i = "int"',
      ':grid { frame = "f", dims = { { "i", 1, 2 } }, agg = { weir.full() } }'
      .. ':tumble { size = 1, agg = { weir.count() } }')
    assert.same({ { window_start = 7, window_end = 8, count = 2 },
                  { window_start = 20, window_end = 21, count = 1 } }, out)
  end)
end)

describe(":tumble in a zone", function()
  -- The windows' lengths in minutes, the first and last aside, between two times.
  local function lengths(zone, options, from, to)
    local out = rows(("t = { %q, %q }"):format(from, to), 't = "time(s)"',
      (":tumble { zone = %q, empty = true, %s }"):format(zone, options))
    local minutes = {}
    for i = 2, #out - 1 do
      assert.equal(out[i - 1].window_end, out[i].window_start)
      minutes[i - 1] = (out[i].window_end - out[i].window_start) // 60
    end
    return minutes, out
  end

  it("has days of 23 and 25 hours that start at its midnight", function()
    local minutes, out = lengths("Europe/Berlin", 'size = "1d"', "2024-03-29 12:00", "2024-04-02 12:00")
    assert.same({ 24 * 60, 23 * 60, 24 * 60 }, minutes)
    assert.equal(1711666800, out[1].window_start)
    assert.same({ 25 * 60 }, (lengths("Europe/Berlin", 'size = "1d"', "2024-10-26 12:00", "2024-10-28 12:00")))
  end)

  it("keeps a day whole where midnight is skipped or repeated", function()
    assert.same({ 23 * 60 }, (lengths("America/Havana", 'size = "1d"', "2024-03-09 17:00", "2024-03-11 17:00")))
    assert.same({ 25 * 60 }, (lengths("America/Havana", 'size = "1d"', "2024-11-02 17:00", "2024-11-04 17:00")))
  end)

  it("reads `offset` on its clocks", function()
    assert.same({ 23 * 60, 24 * 60 },
      (lengths("Europe/Berlin", 'size = "1d", offset = "6h"', "2024-03-29 12:00", "2024-04-01 12:00")))
  end)

  it("gives a repeated hour its own window", function()
    assert.same({ 60, 60, 60 }, (lengths("Europe/Berlin", 'size = "1h"', "2024-10-26 23:30", "2024-10-27 03:30")))
  end)

  it("cuts an hour in which the clocks change by half of one", function()
    assert.same({ 60, 30, 60 }, (lengths("Australia/Lord_Howe", 'size = "1h"', "2024-04-06 13:10", "2024-04-06 16:40")))
  end)
end)

describe("a live window", function()
  local function start(steps, source_options)
    local endpoint = support.endpoint()
    local weir = support.start(([[
      weir.source("s", { from = weir.zmq.pull { bind = %q }, format = "json", fields = { t = "time(ms)" }, %s })
        %s:sink "out"]]):format(endpoint, source_options, steps))
    local sender = support.python([[
import sys, zmq
socket = zmq.Context().socket(zmq.PUSH)
socket.connect(sys.argv[1])
for line in sys.stdin:
    socket.send_string('{"t": %s}' % line.strip())
]], { args = { endpoint }, stdin = true })
    return weir, function(time) sender:write(time .. "\n") end
  end

  local EVENT_TIME = 'time = "t", lateness = "0s", max_ahead = false, idle = '

  it("closes when the watermark reaches its end", function()
    local weir, send = start(':tumble { size = "10ms", agg = { weir.count() } }', EVENT_TIME .. "false")
    for _, time in ipairs { 1, 9, 10 } do send(time) end
    assert.same({ { window_start = 0, window_end = 10, count = 2 } }, weir:wait_rows(1))
  end)

  for _, window in ipairs { 'tumble { size = "50ms",', 'hop { size = "50ms", slide = "50ms",',
                            'session { gap = "50ms",', 'over { range = "1s", following = "50ms", max_rows = 9,' } do
    it("closes in silence with `idle`: :" .. window, function()
      local weir, send = start(":" .. window .. " agg = { weir.count() } }", EVENT_TIME .. '"20ms"')
      send(1000)
      assert.equal(1, weir:wait_rows(1)[1].count)
    end)
  end

  it("follows the clock on arrival time, with empty windows", function()
    local weir, send = start(':tumble { size = "20ms", empty = true, agg = { weir.count(), weir.full() } }', "")
    send(0)
    local out = weir:wait_rows(3)
    assert.same({ 1, 0, 0, true }, { out[1].count, out[2].count, out[3].count, out[3].full })
  end)

  it("lets a signal end an endless run of empty windows", function()
    local weir, send = start([[:tumble { size = "1ns", empty = true, expire = "1000d", agg = { weir.count() } }
      :number "n":filter(function(r) return r.n == 100000 or r.count > 0 end)
      :derive("said", "bool", function() io.stderr:write "walking\n" return true end)]], EVENT_TIME .. "false")
    send(0)
    send(1000000000000)
    weir:wait_for "walking\nwalking"
    weir:stop()
    assert.equal(0, weir.status)
    assert.contains(weir.stderr, "empty windows")
    assert.equal(1000000000000, weir.rows[#weir.rows].window_start)
  end)
end)
