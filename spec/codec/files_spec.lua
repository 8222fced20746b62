local helpers = require "spec.codec.helpers"

local A = 'fields = { a = "int" }'
local SMALL = 'weir.limits { message = "1K", depth = 4 }'

local function expect(run, values, details)
  assert.same(values, helpers.column(run.rows, "a"))
  assert.equal(#details, #run.rejects, run.stderr)
  for i, detail in ipairs(details) do assert.contains(run.rejects[i].detail, detail) end
end

describe("a JSON file", function()
  for name, text in pairs {
    ["lines with CRLF, blank lines and no last line end"] = '{"a":1}\r\n\r\n{"a":2}',
    ["records back to back"] = '{"a":1}{"a":2}',
    ["a list after a byte-order mark"] = '\u{feff}[{"a":1},{"a":2}]',
    ["a pretty list"] = '[\n  {\n    "a": 1\n  },\n  {\n    "a": 2\n  }\n]\n',
    ["pretty records"] = '{\n"a": 1,\n"b": [\n{\n}\n]\n}\n{\n"a": 2\n}\n',
    ["a list on each line"] = '[{"a":1}]\n[]\n[{"a":2}]\n',
  } do
    it("may hold " .. name, function() expect(helpers.read("json", text, A), { 1, 2 }, {}) end)
  end

  it("loses only the bad line, and names it", function()
    local bad = { '{"a":', '{"a":1,', '{"a":"x', "nonsense", '{"a":tru,"b":[1]}', '{"a":01}', '{"a":1 "b":2}',
      '{"a":"\\q"}',
                  "17", "}", '{"a":[1}', '{"a":1,"b":"\xe9"}', '{"a":[[[[[1]]]]]}', '{"a":1,"b":"'
                    .. ("x"):rep(200000) .. '"}' }
    local lines, values, details = {}, {}, {}
    for i, line in ipairs(bad) do
      lines[i], values[i], details[i] = ('%s\n{"a":%d}\n'):format(line, i), i, ("line %d: "):format(2 * i - 1)
    end
    details[5] = details[5] .. "bad JSON: `tru` is no value"
    details[12] = details[12] .. "the JSON is not UTF-8; name its `encoding`"
    details[13] = details[13] .. "the record nests more than 4 deep"
    details[14] = details[14] .. "the record is over 1"
    expect(helpers.read("jsonl", table.concat(lines), A, SMALL), values, details)
  end)

  it("loses only the bad record of a list", function()
    expect(helpers.read("json", '[{"a":1},{"a":oops},7,{"a":2}]', A), { 1, 2 }, { "record 2: ", "record 3: " })
    expect(helpers.read("json", '[\n  {\n    "a": "x\n  },\n  {\n    "a": 2\n  }\n]', A), { 2 },
      { "line 2, record 1: " })
  end)

  it("says when its list is cut short", function()
    expect(helpers.read("json", '[{"a":1},', A), { 1 }, { "the list of records is cut short" })
    expect(helpers.read("json", '[{"a":1},{"a', A), { 1 }, { "the record is cut short" })
  end)

  it("streams a list far larger than the message limit", function()
    local run = helpers.read("json", "[" .. ('{"a":1,"b":"\\n"}'):rep(30000, ",") .. "]", A, SMALL)
    assert.same({ 0, 30000 }, { run.status, #run.rows })
  end)
end)

describe("a msgpack file", function()
  local function record(a) return helpers.map { "a", string.char(a) } end

  it("has its unknown extensions skipped", function()
    local bytes = helpers.hex "82 a1 65 d4 05 00 a1 76 ca 3f c0 00 00"
    assert.rows({ { v = 1.5 }, { v = 1.5 } }, helpers.rows("msgpack", bytes:rep(2), 'fields = { v = "float" }'))
  end)

  it("streams a list far larger than the message limit", function()
    local run = helpers.read("msgpack", "\xdc\xc3\x50" .. record(1):rep(50000), A, SMALL)
    assert.same({ 0, 50000 }, { run.status, #run.rows })
  end)

  it("loses only a record that is too large, too deep, bad or cut short", function()
    local bytes = table.concat {
      helpers.map { "a", helpers.text(("x"):rep(200000)) }, record(1), helpers.map { "a", ("\x91"):rep(10000) .. "\0" },
      record(2), helpers.map { "a", "\xc1" }, record(3), "junk", record(4), "\x81\xa1",
    }
    expect(helpers.read("msgpack", bytes, A, SMALL), { 1, 2, 3, 4 }, { "record 1: the record is over 1",
      "record 3: the record nests", "record 5: the record has a byte", "record 7: this is no msgpack", "cut short" })
  end)
end)

describe("a CSV file", function()
  local FIELDS = 'fields = { site_name = "string", temp = "float?" }'
  local CLEAN = { { site_name = "K\u{f6}ln", temp = 1.5 }, { site_name = "b" } }

  for name, text in pairs {
    ["a byte-order mark, CRLF and no last line end"] = "\u{feff}site_name,temp\r\nK\u{f6}ln,1.5\r\nb,",
    ["CR alone"] = "site_name,temp\rK\u{f6}ln,1.5\rb,\r",
    ["semicolons and decimal commas"] = "site_name;temp\nK\u{f6}ln;1,5\nb;\n",
    ["tabs"] = 'site_name\ttemp\n"K\u{f6}ln"\t1.5\n"b"\t\n',
    ["other case and stray spaces"] = " Site Name , TEMP \n K\u{f6}ln , 1.5 \nb, \n",
    ["title rows and empty rows"] = 'sep=,\n"Report, May",\n\nsite_name,temp\n,\nK\u{f6}ln,1.5\n\nb\n,,\n',
    ["every cell in quotes"] = '"site_name","temp"\n"K\u{f6}ln","1,5"\n"b",""\n',
    ["more columns, in another order"] = ",temp,x,site_name,\n0,1.5,,K\u{f6}ln,\n1,,5\" pipe,b,\n",
  } do
    it("may have " .. name, function() assert.rows(CLEAN, helpers.rows("csv", text, FIELDS)) end)
  end

  it("in another encoding says so, and is read once that is named", function()
    local latin = "site_name,temp\nK\xf6ln,1.5\nb,\n"
    local wide = "\xff\xfe" .. latin:gsub(".", "%0\0")
    assert.contains(helpers.read("csv", latin, FIELDS).rejects[1].detail,
      "line 2: `site_name` is not UTF-8; name its `encoding`")
    assert.contains(helpers.read("csv", wide, FIELDS).stderr, 'say `encoding = "utf-16le"`')
    assert.rows(CLEAN, helpers.rows("csv", latin, FIELDS .. ', encoding = "windows-1252"'))
    assert.rows(CLEAN, helpers.rows("csv", wide, FIELDS .. ', encoding = "utf-16le"'))
    assert.equal(40002, #helpers.rows("csv", wide .. ("c\0,\0\n\0"):rep(40000), FIELDS .. ', encoding = "utf-16le"'))
  end)

  it("does not guess whether a mark sets off decimals or thousands", function()
    local float = 'fields = { a = "float" }'
    expect(helpers.read("csv", 'a,b\n"1,234"\n"1,234.5"\n"1,234,567"\n1.234\n', float), { 1234.5, 1234567, 1.234 },
      { 'line 2: `a` is "1,234", in which `,` may mark decimals or thousands; say `decimal' })
    expect(helpers.read("csv", "a;b\n1,234\n1.234,5\n1 234,5\n1.234\n", float), { 1.234, 1234.5, 1234.5 },
      { "line 5: " })
    expect(helpers.read("csv", "a;b\n1.000\n", A), {}, { "say `decimal" })
    expect(helpers.read("csv", "a;b\n1.234\n1,234\n1.5\n", float .. ', decimal = ","'), { 1234, 1.234 },
      { '`decimal` is ","' })
    expect(helpers.read("csv", "a;b\n1.234\n1,234\n", float .. ', decimal = "."'), { 1.234, 1234 }, {})
  end)

  it("says so if the file then shows another decimal mark than the one that it assumed", function()
    local run = helpers.read("csv", "a;b\n1.234\n0,5\n", 'fields = { a = "float" }')
    assert.contains(run.stderr, "line 3 has `,` as its decimal mark, but numbers such as 1.234 above it")
  end)

  it("reads thousands once the file has shown its decimal mark", function()
    local options = 'fields = { x = "float", y = "int" }'
    local expected = { { x = 0.5, y = 1200 } }
    assert.rows(expected, helpers.rows("csv", 'x,y\n0.5,"1,200"\n', options))
    assert.rows(expected, helpers.rows("csv", "x;y\n0,5;1.200\n", options))
  end)

  it("takes the marks named in `missing` as no value", function()
    local text, options = "a,b\nNA,1\n-999,2\n", 'fields = { a = "int?" }'
    assert.contains(helpers.read("csv", text, options).stderr, 'if that stands for no value, say `missing = "NA"`')
    assert.rows({ {}, {} }, helpers.rows("csv", text, options .. ', missing = { "NA", "-999" }'))
  end)

  it("with a spreadsheet's days for times is noted, and read with `format`", function()
    local text = "a;b\n45322,333333333;x\n;x\n"
    assert.contains(helpers.read("csv", text, 'fields = { a = "time(s)?" }').stderr, 'give it `format = "days"`')
    assert.rows({ { a = 1706684400 }, {} },
      helpers.rows("csv", text, 'fields = { a = { "time(s)?", format = "days", zone = "Europe/Berlin" } }'))
  end)

  it("loses only the bad record, and names its line", function()
    local text = 'a,b\n1,"two\nlines"\n2,"open\n3,x\n4,"y"\n5,x,extra\nsix,x\n7,' .. ("x"):rep(200000)
      .. '\n8,x\n9,"open\n10,x'
    expect(helpers.read("csv", text, A, SMALL), { 1, 3, 4, 8, 10 }, { "line 4: a quote is not closed",
      "line 7: the row has 3 cells, not 2", 'line 8: `a` is "six"', "line 9: the line is over 1", "line 11: a quote" })
  end)

  it("takes a quote within a cell as text", function()
    assert.rows({ { a = "x,y", b = '5" z' } },
      helpers.rows("csv", 'a,b\n"x,y",5" z\n', 'fields = { a = "string", b = "string" }'))
  end)

  it("notes an optional field that has no column", function()
    assert.contains(helpers.read("csv", "site_name,tmep\nx,1\n", FIELDS).stderr,
      "`temp` is always missing, as the header has no `temp`, but has `tmep`")
  end)

  it("without a header is read by `columns`", function()
    local options = A .. ', columns = { "b", "a" }'
    expect(helpers.read("csv", "x;1\ny;2\n", options), { 1, 2 }, {})
    expect(helpers.read("csv", "b,a\nx,1\n", options), { 1 }, {})
    expect(helpers.read("csv", "Title\n0,5;1\n1,5;2\n", options), { 1, 2 }, { "line 1: `a` is missing" })
  end)

  for text, message in pairs {
    ["Title\nsite_nmae,temp\nx,1\n"] = "the header has no `site_name`, but has `site_nmae`",
    ["x,1.5\ny,2.5\n"] = "a file without one needs `columns`",
    ["site_name,temp,temp\nx,1,2\n"] = "the header has `temp` twice",
  } do
    it("stops the run, saying " .. message, function()
      local run = helpers.read("csv", text, FIELDS)
      assert.equal(1, run.status)
      assert.contains(run.stderr, message)
    end)
  end
end)
