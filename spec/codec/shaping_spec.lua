local helpers = require "spec.codec.helpers"
local support = require "spec.support"

local function mistake(options)
  return support.mistake(("weir.source('s', { from = weir.stdin(), %s }):sink 'out'"):format(options))
end

describe("`where`", function()
  it("takes the records that fit every path, and counts and names the others", function()
    local lines = '{"k":"a","d":{"n":1},"v":1}\n{"k":"b","d":{"n":1.0},"v":2}\n{"k":"c","d":{"n":1}}\n'
      .. '{"k":"a","d":{"n":"1"}}\n{"k":["a"]}\n{}\n{"k":"\\u0061","d":{"n":true},"v":3}\n{"k":"a","d":{"n":1}}\n'
    local run = helpers.read("jsonl", lines,
      'where = { k = { "a", "b" }, ["d.n"] = { 1, true } }, fields = { v = "int" }')
    assert.same({ 1, 2, 3 }, helpers.column(run.rows, "v"))
    assert.same({ missing = 1 }, run.rejected)
    assert.equal(4, run.stats.sources.s.unclaimed)
    assert.contains(run.stderr, 's: no source takes a message, as it fits no `where`: {"k":"c","d":{"n":1}}')
  end)

  it("compares a CSV cell as the text or the number that it is", function()
    local rows = helpers.rows("csv", "k,n,v\na,1.0,1\nb,1,2\na,2,3\na,1,4\n",
      'where = { k = "a", n = 1 }, fields = { v = "int" }')
    assert.same({ 1, 4 }, helpers.column(rows, "v"))
  end)

  it("chooses among the elements of `unnest`", function()
    assert.rows({ { v = 2 } }, helpers.rows("jsonl", '{"e":[{"n":"a","v":"x"},{"n":"b","v":2}]}',
      'unnest = "e", where = { ["e.n"] = "b" }, fields = { v = { "int", path = "e.v" } }'))
  end)

  it("leaves no gap in a `sequence`", function()
    local run = helpers.read("jsonl", '{"k":1,"n":1}\n{"k":2,"n":2}\n{"k":1,"n":3}\n{"k":1,"n":5}',
      'where = { k = 1 }, sequence = "n", fields = { n = "int" }')
    assert.equal(1, run.stats.sources.s.lost)
  end)
end)

describe("`unnest` of a map", function()
  it("gives a row for each entry, and names a bad one by its key", function()
    local run = helpers.read("jsonl", '{"d":{"m2":{"v":1},"m1":{"v":"x"},"m0":{"v":3}}}', [[unnest = "d",
      fields = { id = { "string", meta = "key" }, n = { "int", meta = "index" }, v = { "int", path = "d.v" } }]])
    assert.rows({ { id = "m2", n = 1, v = 1 }, { id = "m0", n = 3, v = 3 } }, run.rows)
    assert.contains(run.rejects[1].detail, 'line 1: entry "m1": `v` is "x"')
  end)
end)

describe("`unpivot`", function()
  local LINE = '{"id":7,"a":1,"b":{"c":[2.5,"3",true,null],"d":nan},"e":"x"}'
  local function leaves(value_type, extension, text, more)
    local run = helpers.read(extension or "jsonl", text or LINE, ([[unpivot = { name = "k", value = "v" }, %s
      fields = { id = "int", k = "string(8)", v = %q }]]):format(more or "", value_type))
    local found = {}
    for i, row in ipairs(run.rows) do found[i] = row.k .. "=" .. tostring(row.v) end
    return table.concat(found, " "), run
  end

  it("takes the unread leaves that have the type of its value", function()
    assert.equal("a=1.0 b.c.1=2.5", (leaves "float"))
    assert.equal("a=1", (leaves "int"))
    assert.equal("b.c.3=true", (leaves "bool"))
    assert.equal("b.c.2=3 e=x", (leaves "string"))
    assert.equal("a=1 b.c.1=2.5 b.c.2=3 b.c.3=true e=x", (leaves "any"))
  end)

  it("loses only a leaf whose path is too long, and a bad record once", function()
    local found, run = leaves("int", "jsonl", '{"id":1,"temperature":1,"t":2}\n{"a":1,"b":2}')
    assert.equal("t=2", found)
    assert.same({ 'line 1: the path "temperature" is too long for `k`; "string(11)" would take it',
      'line 2: `id` is missing; "int?" would allow that' }, helpers.details(run))
  end)

  it("turns the columns of a CSV file into rows", function()
    assert.equal("a=1.5 c=3.0 a=4.0", (leaves("float", "csv", "ID;a;b;c\n7;1,5;off;3\n8;4;;-999\n", "missing = -999,")))
    assert.contains(select(2, leaves("float", "csv", "id,a\n7,1\n8,(3.75)\n")).stderr,
      'line 3: `a` is "(3.75)"; `unpivot` gives no row')
    assert.same({ type = 1 }, select(2, leaves("float", "csv", 'id,a\n7,"1,234"\n')).rejected)
  end)

  it("takes the leaves of each element of `unnest`", function()
    assert.equal("a=1 b.1=2 a=3", (leaves("int", "jsonl", '{"id":7,"x":9,"e":[{"a":1,"b":[2]},{},{"a":3}]}',
      'unnest = "e",')))
  end)

  it("goes on from a checkpoint in the middle of a record", function()
    local options = { folder = support.folder(), args = { "--state", "state", "--count", 2 } }
    options.folder:write("in.jsonl", '{"a":1,"b":[2,3,4],"c":5}\n{"d":6}\n')
    local values = {}
    for _ = 1, 4 do
      for _, row in ipairs(support.rows([[weir.source("s", { from = weir.file "in.jsonl",
        unpivot = { name = "k", value = "v" }, fields = { k = "string", v = "int" } }):sink "out"]], options)) do
        values[#values + 1] = row.v
      end
    end
    assert.same({ 1, 2, 3, 4, 5, 6 }, values)
  end)
end)

describe("a field's `parts`", function()
  it("are joined by spaces, and missing if one is", function()
    local fields = [[fields = {
      t = { "time(s)?", parts = { "Date", "at.time" }, format = "%Y%m%d %H:%M", zone = "-08:00" } }]]
    local expected = { { t = 1706716800 }, {} }
    assert.rows(expected, helpers.rows("csv", "Date;at.time;x\n20240131;08:00;1\n20240131;;1\n", fields))
    assert.rows(expected, helpers.rows("jsonl", '{"Date":20240131,"at":{"time":"08:00"}}\n{"Date":20240131}', fields))
  end)
end)

describe("missing values", function()
  it("may be marked in JSON and msgpack, as text or as a number", function()
    local options = 'missing = { "NA", -999 }, fields = { v = "float?" }'
    assert.rows({ {}, {}, {}, {}, { v = 1.0 } },
      helpers.rows("jsonl", '{"v":"NA"}\n{"v":-999}\n{"v":-999.0}\n{"v":"-999"}\n{"v":1}', options))
    assert.rows({ {}, {} }, helpers.rows("msgpack", helpers.hex "81 a1 76 a2 4e 41 81 a1 76 d1 fc 19", options))
  end)

  it("include nan and inf in JSON, in any letter case", function()
    assert.rows({ {}, {}, {}, {} }, helpers.rows("jsonl", '{"v":nan}\n{"v":-NAN}\n{"v":Inf}\n{"v":-inf}',
      'fields = { v = "float?" }'))
  end)
end)

describe("a NUL that ends a payload", function()
  it("is ignored in JSON, CSV and a bare number", function()
    local expected = { { v = 1 }, { v = 2 } }
    assert.rows(expected, helpers.receive([=[[b'{"v":1}\0', b'{"v":2}\n\0']]=], 2,
      'format = "json", fields = { v = "int" }').rows)
    assert.rows(expected, helpers.receive([=[[b"v\n1\0", b"v\n2\n\0"]]=], 2,
      'format = "csv", fields = { v = "int" }').rows)
    assert.rows(expected, helpers.receive([=[[b"1\0", b"2"]]=], 2, 'fields = { v = { "int", meta = "payload" } }').rows)
  end)
end)

describe("an option that would do nothing", function()
  for options, message in pairs {
    ['fields = { k = { "string", meta = "key" } }'] = "its source needs `unnest`",
    ['fields = { r = { "string", meta = "record" } }'] = 'must be an any, such as "any(1024)"',
    ['fields = { r = { "bool", meta = "retained" } }'] = "only weir.mqtt knows",
    ['fields = { t = { "time(s)", meta = "arrival", zone = "UTC" } }'] = "has no `format` or `zone`",
    ['fields = { t = { "time(s)", zone = "+25:00" } }'] = 'an offset such as "-08:00"',
    ['fields = { t = { "time(s)", parts = { "a" }, path = "b" } }'] = "both `parts` and `path`",
    ['columns = { "a" }, fields = { a = { "int", meta = "payload" } }'] = "`columns` is for",
    ['where = { a = {} }, fields = { a = "int" }'] = "at least one value",
    ['unpivot = { name = "k", value = "v" }, fields = { k = "string" }'] = "needs the field `v`",
    ['unpivot = { name = "k", value = "v" }, fields = { k = "int", v = "int" }'] = "must be a string",
    ['from = weir.rows {}, format = "json", fields = { a = "int" }'] = "`format` has no use",
  } do
    it("is a mistake: " .. options, function() assert.contains(mistake(options), message) end)
  end
end)
