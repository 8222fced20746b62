local dir = require "pl.dir"
local helpers = require "spec.tools.helpers"
local support = require "spec.support"

-- Peeks at a file, and runs the script, which must reject nothing. Returns its rows, the script and the report.
local function peek_and_run(name, content, ...)
  local peek = helpers.expect(0, support.weir({ "peek", name, ... }, { files = { [name] = content } }))
  return support.rows(peek.stdout, { folder = peek.folder }), peek.stdout, peek.stderr
end

local function refusal(name, content)
  return helpers.expect(1, support.weir({ "peek", name }, { files = { [name] = content } })).stderr
end

describe("weir peek on a file", function()
  it("infers each type, and which values may be missing", function()
    local rows, script, report = peek_and_run("a.jsonl", {
      { ts = 1700000000000, n = 1, x = 1, ok = true, name = "abcdefghi", price = "1.50", id = "17" },
      { ts = 1700000001000, n = 2, x = 2.5, ok = false, price = "2", id = "18" },
    })
    for _, part in ipairs { 'ts = "time(ms)"', 'n = "int"', 'x = "float"', 'ok = "bool"', 'name = "string(16)?"',
      'price = "float"', 'id = "string(8)"', 'time = "ts"', 'lateness = "0s"', 'weir.source("a"' } do
      assert.contains(script, part)
    end
    assert.contains(report, "a.jsonl: json, 2 records")
    assert.rows({ { ts = "2023-11-14T22:13:21Z", n = 2, x = 2.5, ok = false, price = 2.0, id = "18" } }, { rows[2] })
  end)

  it("finds the unit of a time", function()
    for unit, time in pairs { s = "1700000000.25", ms = "1700000000250", us = "1700000000250000",
      ns = "1700000000250000000" } do
      local rows, script = peek_and_run("a.json", ('{"createdAt": %s}'):format(time))
      assert.contains(script, ('"time(%s)"'):format(unit))
      assert.equal("2023-11-14T22:13:20.250Z", rows[1].createdAt)
    end
  end)

  it("takes no id or amount for a time", function()
    local _, script = peek_and_run("a.csv", "order_id,bytes\n1700000000000,1600000000\n1700000000001,1600000001\n")
    assert.contains(script, 'order_id = "int"')
    assert.contains(script, 'bytes = "int"')
  end)

  it("allows for a clock that steps back", function()
    local lines = { "at,v" }
    for i = 1, 100 do lines[i + 1] = ("%d,%d"):format(1700000000 + 300 * i - (i > 50 and 3600 or 0), i) end
    local rows, script = peek_and_run("a.csv", table.concat(lines, "\n"))
    assert.contains(script, 'lateness = "1h"')
    assert.equal(100, #rows)
  end)

  it("leaves a file that runs backwards untimed, and says what it would take", function()
    local rows, script = peek_and_run("a.csv", "day,v\n2024-01-03,1\n2024-01-02,2\n2024-01-01,3\n")
    assert.contains(script, '-- To window by day, add time = "day", lateness = "2d"')
    assert.equal(1, rows[1].v)
  end)

  it("reads day and month only where the data settles it", function()
    local rows = peek_and_run("a.csv", "day,v\n01/02/2024 08:00,1\n01/13/2024 09:30,2\n")
    assert.equal("2024-01-02T08:00:00Z", rows[1].day)
    local unsure, script = peek_and_run("a.csv", "day,v\n01/02/2024,1\n01/03/2024,2\n")
    assert.equal("01/02/2024", unsure[1].day)
    assert.contains(script, "day or month first?")
  end)

  it("reads what spreadsheets save", function()
    local expected = { { Wind_Speed = 1.5, Ort = "Köln €" }, { Ort = "Bonn" } }
    local text = "Export;;\r\n\r\nOrt;Wind Speed\r\nKöln €;1,5\r\nBonn;NA\r\n"
    local utf16 = text:gsub(utf8.charpattern, function(character) return ("<I2"):pack(utf8.codepoint(character)) end)
    local windows = text:gsub("ö", "\xf6"):gsub("€", "\x80")
    for _, content in ipairs { "\xef\xbb\xbf" .. text, "\xff\xfe" .. utf16, windows } do
      assert.rows(expected, (peek_and_run("a.txt", content)))
    end
  end)

  it("names the columns of CSV with no header, or a header that repeats itself", function()
    assert.rows({ { column_1 = "a", column_2 = 1.5 }, { column_1 = "b", column_2 = 2.0 } },
      (peek_and_run("a.csv", "a,1.5\nb,2\n")))
    assert.rows({ { field_1 = 1, field_2 = 2, w = 3 } }, (peek_and_run("a.csv", "v,v,w\n1,2,3\n")))
    assert.rows({ { land = "x", field_2019 = 1, field_2020 = 2 } }, (peek_and_run("a.csv", "land,2019,2020\nx,1,2\n")))
  end)

  it("keeps codes that look like numbers as text", function()
    assert.rows({ { code = "1E5", zip = "01234" }, { code = "A", zip = "99999" } },
      (peek_and_run("a.csv", "code,zip\n1E5,01234\nA,99999\n")))
  end)

  it("follows paths, splits short lists and keeps long ones whole", function()
    local rows = peek_and_run("a.json", [[
      {"device": {"id": "a", "a.b": 1}, "pos": [1.5, 2.5], "tags": [1, 2, 3, 4, 5]}
      {"device": {"id": "b", "a.b": 2}, "pos": [3.5, 4.5], "tags": []}]])
    assert.rows({ { device_id = "a", device_a_b = 1, pos_1 = 1.5, pos_2 = 2.5, tags = { 1, 2, 3, 4, 5 } },
      { device_id = "b", device_a_b = 2, pos_1 = 3.5, pos_2 = 4.5, tags = {} } }, rows)
  end)

  it("unnests a list of maps only where that repeats no reading", function()
    assert.rows({ { id = "a", v = 1 }, { id = "a", v = 2 } },
      (peek_and_run("a.json", '{"id": "a", "readings": [{"v": 1}, {"v": 2}]}\n{"id": "b", "readings": []}')))
    local rows, script = peek_and_run("a.json", '{"id": "a", "rain": 1, "gateways": [{"rssi": -90}, {"rssi": -91}]}')
    assert.rows({ { id = "a", rain = 1, gateways = { { rssi = -90 }, { rssi = -91 } } } }, rows)
    assert.contains(script, 'unnest = "gateways" gives a row for each item')
  end)

  it("leaves a counter a number, however it is named, beside a real time", function()
    for _, counter in ipairs { 1500000000, 2400000000 } do
      local rows = peek_and_run("a.jsonl", { { received_at = "2024-05-01T10:00:00Z", timestamp = counter } })
      assert.equal(counter, rows[1].timestamp)
    end
  end)

  it("offers `unpivot` where the measurements differ, in lines that work", function()
    local content = { { id = "a", temp = 20.5, rh = 40 }, { id = "b", power = 3 } }
    local _, script = peek_and_run("a.jsonl", content)
    local fields, option = script:match '%-%- (metric = .-), and add (unpivot = %b{})'
    script = script:gsub("fields = %b{}", ('fields = { id = "string", %s }, %s'):format(fields, option))
    assert.equal(3, #support.rows(script, { files = { ["a.jsonl"] = content } }))
  end)

  it("reads records that are lists", function()
    assert.rows({ { field_1 = "a", field_2 = 1 }, { field_1 = "b", field_2 = 2 } },
      (peek_and_run("a.json", '["a", 1]\n["b", 2]\n')))
  end)

  it("reads msgpack, with its timestamps, and leaves out what JSON cannot show", function()
    local rows, script = peek_and_run("a.bin", "\x83\xa1t\xd6\xff\x65\x53\xf1\x00\xa1b\xc4\x01\xff\xa1m\x82\1\2\0\3")
    assert.rows({ { t = "2023-11-14T22:13:20Z", m_1 = 2 } }, rows)
    assert.contains(script, '-- "b" is left out: binary')
  end)

  it("raises the message limit for one large document", function()
    local rows = peek_and_run("a.json", '{"data": [' .. ('{"text": "%s"},'):format(("x"):rep(1000)):rep(1500) .. "{}]}")
    assert.equal(1501, #rows)
  end)

  it("says when it saw only the start, and leaves room in strings", function()
    local content = "s\n" .. ("abcdefgh\n"):rep(200) .. "abcdefghijkl\n"
    local _, script, report = peek_and_run("a.csv", content, "--sample", "1K")
    assert.contains(script, "-- From the start of the input only")
    assert.contains(report, "in its first 1.0 KiB")
  end)

  it("prints names and values only as text", function()
    local names = { '"] = os.exit(9), ["', "a\nos.exit(9)", "\27[2J", "end", "]]", "\u{202e}x", "\u{9b}", "",
      "a b", "a_b" }
    local record = {}
    for i, name in ipairs(names) do record[name] = "\27]0;\n" .. i end
    local rows, script, report = peek_and_run('"\n\27.json', { record })
    for _, text in ipairs { script, report } do
      assert.is_nil(text:find "[\0-\9\11-\31]" or text:find "\u{202e}" or text:find "\u{9b}")
    end
    local seen = {}
    for _, value in pairs(rows[1]) do seen[tonumber(value:match "%d+$")] = true end
    assert.equal(#names, #seen)
  end)

  it("gives a script that takes every record, whatever their shapes", function()
    local makers = {
      function() return math.random(-5, 5) end, function() return math.random() end,
      function() return ("x "):rep(math.random(0, 20)) end, function() return math.random(2) == 1 end,
      function() return 1700000000 + math.random(100000) end, function() return tostring(math.random(9)) end,
      function() return ("2024-01-%02d"):format(math.random(28)) end, function() return (" "):rep(math.random(30)) end,
      function() return {} end, function() return { a = math.random(9) } end, function() return { 1, "b" } end,
      function() return { { t = 1700000000 + math.random(9) }, { k = "v" } } end, function() return nil end,
    }
    for seed = 1, 30 do
      math.randomseed(seed)
      local choices, list = {}, {}
      for _, name in ipairs { "t", "a", "b", "c" } do
        local usual = makers[math.random(#makers)]
        choices[#choices + 1] = { name, usual, math.random(2) == 1 and usual or makers[math.random(#makers)] }
      end
      for i = 1, 20 do
        list[i] = { n = i }
        for _, choice in ipairs(choices) do list[i][choice[1]] = choice[math.random(2, 3)]() end
      end
      assert(#peek_and_run("a.jsonl", list) > 0)
    end
  end)

  it("reads stdin", function()
    local script = helpers.expect(0, support.weir({ "peek", "-" }, { stdin = "a,b\n1,x\n" })).stdout
    assert.rows({ { a = 2, b = "y" } }, support.rows(script, { stdin = "a,b\n2,y\n" }))
  end)

  it("says what a file that it cannot read is", function()
    assert.contains(refusal("a.csv", ""), "a.csv: there is no record in it")
    assert.contains(refusal("a.gz", "\x1f\x8b\8\0"), "it is gzip")
    assert.contains(refusal("a.xlsx", "PK\3\4"), "save the sheet as CSV")
    assert.contains(refusal("a.png", "\127ELF\2\1\1\0\0\0"), "neither text nor msgpack")
    assert.contains(helpers.expect(1, support.weir { "peek", "absent.csv" }).stderr, "cannot read absent.csv")
  end)

  for _, file in ipairs(support.data and dir.getallfiles(support.data) or {}) do
    if file:find "%.csv$" or file:find "%.json$" then
      it("gives a script that rejects nothing of " .. file:sub(#support.data + 2), function()
        local script = helpers.expect(0, support.weir { "peek", file }).stdout
        local run = helpers.expect(0, support.run(script, { args = { "--out", "out=/dev/null" } }))
        assert(run.stats.sinks.out.written > 0)
      end)
    end
  end
end)
