local helpers = require "spec.codec.helpers"
local support = require "spec.support"

local CHANGE = 1698541200 -- when Berlin's clocks went back from 03:00 to 02:00, on 2023-10-29
local FIELDS = 'fields = { t = { "time(s)", zone = "Europe/Berlin" }, d = "int?" }, time = "t", '

-- `rows` have `t` in seconds since 1970, which is written as Berlin's clocks showed it.
local function as_shown(rows)
  local lines = {}
  for i, row in ipairs(rows) do
    local shown = os.date("!%Y-%m-%d %H:%M:%S", row.t + (row.t < CHANGE and 7200 or 3600))
    lines[i] = ('{"t":"%s","d":%d}\n'):format(shown, row.d)
  end
  return table.concat(lines)
end

local function sorted(rows)
  table.sort(rows, function(a, b) return a.t < b.t or a.t == b.t and a.d < b.d end)
  return rows
end

local function assert_read_back(rows, options)
  local read = helpers.rows("jsonl", as_shown(rows), FIELDS .. options)
  assert.rows(sorted(rows), sorted(read))
end

-- Devices that each report once in every `period`, a second after each other, around the change.
local function rounds(period, devices, phase)
  local rows = {}
  for start = CHANGE - 7 * 3600 + phase, CHANGE + 2 * 3600, period do
    for d = 1, devices do rows[#rows + 1] = { t = start + d, d = d } end
  end
  return rows
end

describe("a zone's repeated hour", function()
  local function minutes(clocks)
    local lines = {}
    for clock in clocks:gmatch "%S+" do lines[#lines + 1] = ('{"t":"2023-10-29T%s:00"}\n'):format(clock) end
    local rows = helpers.rows("jsonl", table.concat(lines),
      'time = "t", lateness = "5m", fields = { t = { "time(s)", zone = "Europe/Berlin" } }')
    for i, row in ipairs(rows) do rows[i] = (row.t - 1698537600) // 60 end
    return rows
  end

  it("is read so that the rows stay in order", function()
    assert.same({ -30, 0, 30, 60, 90, 120 }, minutes "01:30 02:00 02:30 02:00 02:30 03:00")
    assert.same({ -120, -60, 0, 60, 120 }, minutes "00:00 01:00 02:00 02:00 03:00")
    assert.same({ -60, -60, 0, 0, 60, 60, 120 }, minutes "01:00 01:00 02:00 02:00 02:00 02:00 03:00")
  end)

  it("is read rightly from any number of devices that report at any period of up to an hour", function()
    local random = support.random(1)
    for _, period in ipairs { 30, 60, 300, 420, 600, 900, 1200, 1800, 2400, 3000, 3540, 3600 } do
      for _, lateness in ipairs { "0s", "10s" } do
        assert_read_back(rounds(period, random:int(1, 12), random:int(0, period)), ("lateness = %q"):format(lateness))
      end
    end
  end)

  it("is read rightly from devices whose rows overtake each other", function()
    for _, period in ipairs { 60, 900, 1800, 3600 } do
      local rows = rounds(period, 2, 0)
      for i = 1, #rows, 2 do rows[i], rows[i + 1] = rows[i + 1], rows[i] end
      assert_read_back(rows, 'lateness = "10s"')
    end
  end)

  it("is read for each sender alone, with `clock_by`", function()
    local rows = {}
    for _, row in ipairs(rounds(600, 3, 0)) do rows[#rows + 1] = { t = row.t - row.d * 2400, d = row.d } end
    assert_read_back(rows, 'lateness = "0s", clock_by = "d", max_keys = 3')
  end)

  it("is read rightly from a log of rare events", function()
    assert.same({ 19, 20, 70, 75, 85, 120 }, minutes "02:19 02:20 02:10 02:15 02:25 03:00")
    assert.same({ -60, 10, 10, 20, 50, 65 }, minutes "01:00 02:10 02:10 02:20 02:50 02:05")
  end)

  it("costs a steady feed only the row that it sends again", function()
    for _, period in ipairs { 120, 300, 600 } do
      local rows = rounds(period, 1, 0)
      local lines = as_shown(rows):gsub('{"t":"2023%-10%-29 02:20:01"[^\n]*\n', '%0{"t":"2023-10-29 02:10:01"}\n', 1)
      local run = helpers.read("jsonl", lines, FIELDS .. 'lateness = "1m"')
      assert.rows(rows, run.rows)
      assert.same({ late = 1 }, run.rejected)
    end
  end)

  it("is read rightly from a feed with gaps of more than an hour, and from one that runs backwards", function()
    assert.same({ -120, 0, 60, 120 }, minutes "00:00 02:00 02:00 03:00")
    assert_read_back(rounds(5400, 1, 4000), 'lateness = "0s"')
    local rows = rounds(600, 1, 0)
    table.sort(rows, function(a, b) return a.t > b.t end)
    assert_read_back(rows, 'lateness = "1d"')
  end)

  it("goes on in the second pass after a restart", function()
    local rows, options = rounds(600, 2, 0), { folder = support.folder(), args = { "--state", "state", "--count", 88 } }
    local script = ([[weir.source("s", { from = weir.file "in.jsonl", %s lateness = "0s",
      clock_by = "d", max_keys = 2 }):sink "out"]]):format(FIELDS)
    options.folder:write("in.jsonl", as_shown(rows))
    assert(support.rows(script, options)[88].t > CHANGE)
    assert.rows(table.move(rows, 89, #rows, 1, {}), support.rows(script, options))
  end)

  it("costs a busy feed only its straggler, and a row from a wrong clock nothing", function()
    local rows = rounds(20, 1, 0)
    local lines = as_shown(rows):gsub('{"t":"2023%-10%-29 02:40:01"', '{"t":"2023-10-29 02:30:00"}\n%0', 1)
      :gsub('{"t":"2023%-10%-29 02:10:01"', '{"t":"2001-01-01 00:00:00"}\n%0')
    local run = helpers.read("jsonl", lines, FIELDS .. 'lateness = "0s"')
    assert.rows(rows, run.rows)
    assert.same({ late = 3 }, run.rejected)
  end)

  it("moves no row by an hour for a little disorder", function()
    assert.same({ 57, 58, 59, 59, 60, 61 }, minutes "02:58 02:57 02:59 02:00 02:59 02:01")
  end)
end)
