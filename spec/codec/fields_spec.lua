local helpers = require "spec.codec.helpers"
local support = require "spec.support"

-- Each JSON value goes to a field `v` twice, since the second time its layout is known.
local function store(declared, values)
  local lines = {}
  for _, value in ipairs(values) do lines[#lines + 1] = ('{"v":%s}\n'):format(value):rep(2) end
  local run = helpers.read("jsonl", table.concat(lines), ("fields = { v = %s }"):format(declared))
  local results, row, rejected = {}, 0, {}
  for _, reject in ipairs(run.rejects) do rejected[tonumber(reject.detail:match "^line (%d+)")] = reject end
  for line = 1, 2 * #values do
    row = row + (rejected[line] and 0 or 1)
    local result = rejected[line] and { reject = rejected[line].reason } or run.rows[row]
    if line % 2 == 0 then assert.rows({ results[line // 2] }, { result }) end
    results[(line + 1) // 2] = result
  end
  return results, table.concat(helpers.details(run), "\n")
end

local TYPE, RANGE, MISSING = { reject = "type" }, { reject = "range" }, { reject = "missing" }

-- `cases` is a list of JSON values, each followed by the value or reject that it gives.
local function expect(declared, cases)
  local values, expected = {}, {}
  for i = 1, #cases, 2 do
    values[#values + 1] = cases[i]
    expected[#values] = type(cases[i + 1]) == "table" and cases[i + 1] or { v = cases[i + 1] }
  end
  local results, details = store(declared, values)
  assert.rows(expected, results, { tolerance = 0 })
  return details
end

describe("a field", function()
  it("of type int takes whole numbers in any spelling", function()
    local details = expect('"int"', {
      "3", 3, "3.0", 3, "3e2", 300, '" -12 "', -12, '"+7"', 7, '"9007199254740993.0"', 9007199254740993,
      "9223372036854775807", math.maxinteger, "-9223372036854775808", math.mininteger,
      "9007199254740993.0", 9007199254740993,
      "3.5", TYPE, "true", TYPE, '"0x10"', TYPE, "[1]", TYPE, "null", MISSING, '""', MISSING,
      "9223372036854775808", RANGE, "-9223372036854775809", RANGE, "123456789012345678901234567890", RANGE,
    })
    assert.contains(details, '`v` is 3.5, which is no int; "float" would take it')
  end)

  it("of type float takes any number, and counts NaN and infinities as missing", function()
    expect('"float?"', { "3", 3.0, '"21.5"', 21.5, "0.1", 0.1, "1e-320", 1e-320, "1e-999", 0.0, "18446744073709551615",
      2.0 ^ 64, "NaN", {}, "-Infinity", {}, "1e999", {}, '"nan"', {}, "null", {}, '"warm"', TYPE })
    local zeros = ("0"):rep(400)
    expect('"float?"', { '"01' .. zeros .. '"', {}, "1" .. zeros .. "e-1", {}, "0." .. zeros .. "1e1", 0.0 })
    assert.contains(expect('"float"', { "NaN", MISSING }),
      '`v` is NaN, which counts as missing; "float?" would allow that')
  end)

  it("of type bool takes true and false, and as text 1 and 0", function()
    expect('"bool"', { "true", true, '"FALSE"', false, '"1"', true, '"0"', false, '"yes"', TYPE, "2", TYPE })
  end)

  it("of type string takes text that fits, and an integer as its digits", function()
    local details = expect('"string(4)"', { '"abcd"', "abcd", '""', "", '"a\\n\\u00e9"', "a\n\u{e9}", "-12", "-12",
      '"abcde"', RANGE, "12345", RANGE, "1.5", TYPE })
    assert.contains(details, 'too long for string(4); "string(5)" would take it')
    expect('"string"', { "18446744073709551615", "18446744073709551615", ("9"):rep(30), ("9"):rep(30) })
  end)

  it("of type time takes numbers of its unit and year-first text", function()
    local eight = 1706688000
    expect('"time(s)"', {
      "1706688000", eight, '"1706688000"', eight, "1706688000.25", eight + 0.25, "-1.5", -1.5,
      '"2024-01-31T08:00:00Z"', eight, '"2024-01-31 08:00"', eight, '"2024/1/31 8:00 AM"', eight,
      '"2024-01-31T09:30:00.5+01:30"', eight + 0.5, '"2024-01-31 03:00:00 -0500"', eight, '"20240131T080000Z"', eight,
      '"2024/01/31"', eight - 8 * 3600, '"1969-12-31T23:59:59Z"', -1, '"2016-12-31T23:59:60Z"', 1483228800,
      '"2023-02-29"', TYPE, '"2024-01-31 25:00"', TYPE, '"2024-01-31 08:00 CET"', TYPE, '"9999-01-01"', RANGE,
    })
    expect('"time(ns)"', { "1700000000123456789", 1700000000123456789, '"2023-11-14T22:13:20.123456789Z"',
      1700000000123456789 })
  end)

  it("of type time takes a date that names its month, if it has a full year", function()
    local eight = 1706688000
    expect('"time(s)"', {
      '"31 Jan 2024 08:00"', eight, '"31-JAN-2024 08:00:00"', eight, '"January 31, 2024 8:00 AM"', eight,
      '"Jan 31 2024 08:00"', eight, '"Wed, 31 Jan 2024 09:00:00 +0100"', eight, '"31 Jan 2024"', eight - 8 * 3600,
      '"31-Jan-24"', TYPE, '"31 Feb 2024"', TYPE, '"31 Jan"', TYPE,
    })
  end)

  it("names the likely unit of a time that is out of range", function()
    assert.contains(expect('"time(s)"', { "1700000000000", RANGE }), 'it looks like "time(ms)"')
    assert.contains(expect('"time(ms)"', { "1700000000000000000", RANGE }), 'it looks like "time(ns)"')
  end)

  it("does not guess at day and month, and reads them by a `format`", function()
    assert.contains(expect('"time(s)"', { '"01/02/2024"', TYPE }), "needs a `format` that says which is the day")
    local details = expect('{ "time(s)", format = "%d/%m/%Y" }', { '"01/02/2024"', 1706745600, '"31/02/2024"', TYPE })
    assert.contains(details, '"31/02/2024", which is no time in its `format`, "%d/%m/%Y"')
    expect('{ "time(ms)", format = "%b %d %Y %I:%M:%S.%f %p %z" }',
      { '"Jan 31 2024 01:00:00.25 PM +0500"', 1706688000250 })
    expect('{ "time(s)", format = "%A, %B %e %y %T" }', { '"THURSDAY, february  1 24 00:00:01"', 1706745601 })
    expect('{ "time(s)", format = "%j/%Y" }', { '"032/2024"', 1706745600, '"366/2023"', TYPE })
    expect('{ "time(s)?", format = "%Y%m%d" }', { "20240201", 1706745600, '""', {} })
  end)

  it("places text without an offset in its `zone`", function()
    expect('{ "time(s)", zone = "Europe/Berlin" }', {
      '"2024-01-31 09:00"', 1706688000, '"2024-07-01 02:00"', 1719792000, '"2024-01-31T08:00Z"', 1706688000,
      "1706688000", 1706688000,
      '"2024-10-27 02:30"', 1729989000, -- shown twice: the first
      '"2024-03-31 02:30"', 1711848600, -- skipped: as 03:30
    })
  end)

  it("agrees with Python on zones of every kind, long past their tables", function()
    local zones = { "America/New_York", "Australia/Lord_Howe", "Europe/Dublin", "America/Nuuk", "Asia/Kathmandu",
                    "America/Santiago", "Pacific/Apia", "Africa/Casablanca", "Asia/Jerusalem" }
    local python = support.python([[
import datetime, json, random, sys, zoneinfo
random.seed(1)
for _ in range(4000):
    local = datetime.datetime(random.randint(1900, 2200), random.choice([3, 4, 9, 10, 11]), random.randint(1, 30),
                              random.choice([0, 1, 2, 3, 23]), random.choice([0, 30]))
    times = {zone: int(local.replace(tzinfo=zoneinfo.ZoneInfo(zone)).timestamp()) for zone in sys.argv[1:]}
    print(json.dumps({"text": str(local), **times}))
]], { args = zones }):wait()
    local declared = { 'text = "string"' }
    for _, zone in ipairs(zones) do
      declared[#declared + 1] = ('[%q] = { "time(s)", path = "text", zone = %q }'):format(zone, zone)
    end
    assert.equal(4000, #python.rows)
    assert.rows(python.rows, helpers.rows("jsonl", python.stdout, "fields = {" .. table.concat(declared, ",") .. "}"))
  end)
end)

describe("a source's declaration", function()
  local function mistake(options, file)
    return support.mistake(("\nweir.source('s', { from = weir.file %q, %s }):sink 'out'"):format(file or "a.json",
      options))
  end

  for options, message in pairs {
    ['fields = { t = { "time(s)", zone = "Europe/Berln" } }'] = "no time zone; did you mean `Europe/Berlin`?",
    ['fields = { t = { "time(s)", zone = "../../etc/passwd" } }'] = "which is no time zone",
    ['fields = { t = { "time(s)", format = "%Q" } }'] = "has `%Q`; choose from",
    ['fields = { t = { "int", format = "%Y" } }'] = "field `t` must be a time",
    ['fields = { t = { "int", paht = "a" } }'] = "did you mean `path`?",
    ['fields = { t = { "int", path = "a..b" } }'] = "keys with dots between them",
    ['fields = { t = { path = "a" } }'] = "must start with its type",
    ['fields = { t = { "int", path = "a", meta = "index" } }'] = "cannot have both `meta` and `path`",
    ['fields = { temp = "int" }, columns = { "tmep" }'] = "`temp` is no column in `columns`; did you mean `tmep`?",
    ['fields = { t = "int" }, format = "jsno"'] = "did you mean `json`?",
    ['fields = { t = "int" }, delimiter = ";"'] = "`delimiter` is for csv, but the format is json",
    ['fields = { t = "int" }, format = "csv", unnest = "a"'] = "CSV has no lists to `unnest`",
    ['fields = { t = "int" }, compression = "gzip"'] = "`compression` is for messages",
  } do
    it("is refused with its line for " .. options, function()
      local text = mistake(options)
      assert.contains(text, "script.lua:2:")
      assert.contains(text, message)
    end)
  end

  it("needs a format where the file's name gives none", function()
    assert.contains(mistake('fields = { t = "int" }', "a.log"), "a.log needs a `format`")
  end)
end)
