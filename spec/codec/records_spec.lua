local helpers = require "spec.codec.helpers"
local support = require "spec.support"

describe("finding fields", function()
  it("rejects JSON in which a comma cuts a value short, but not a list", function()
    local lines = '{"v":1}\n{"v":21,5}\n{"v":1,234.5,"z":1}\n{"v":"2", 5}\n{"v":3 , "z":1}\n'
    local run = helpers.read("jsonl", lines:rep(3), 'fields = { v = "float" }')
    assert.rows({ { v = 1.0 }, { v = 3.0 }, { v = 1.0 }, { v = 3.0 }, { v = 1.0 }, { v = 3.0 } }, run.rows)
    assert.same({ malformed = 9 }, run.rejected)
    assert.rows({ { v = 21 }, { v = 22 } },
      helpers.rows("jsonl", '{"a":[21,5]}\n{"a":[22,5]}\n', 'fields = { v = { "int", path = { "a", 1 } } }'))
  end)

  it("follows paths of keys and positions", function()
    local rows = helpers.rows("jsonl", '{"a":{"b":[5,{"c.d":6}]},"e.f":7}\n{"a":null,"e.f":8}', [[fields = {
      first = { "int?", path = { "a", "b", 1 } }, deep = { "int?", path = { "a", "b", 2, "c.d" } }, ["e.f"] = "int",
      again = { "string", path = { "e.f" } } }]])
    assert.rows({ { first = 5, deep = 6, ["e.f"] = 7, again = "7" }, { ["e.f"] = 8, again = "8" } }, rows)
  end)

  it("takes the last of a key that comes twice", function()
    assert.rows({ { a = 2 }, { a = 4 } }, helpers.rows("jsonl", '{"a":1,"a":2}\n{"a":3,"a":4}',
      'fields = { a = "int" }'))
  end)

  it("names a missing field, and the near key that the record has", function()
    local run = helpers.read("jsonl", '{"sensor":{"Temp":1,"id":2}}',
      'fields = { t = { "int", path = "sensor.temp" } }')
    assert.same({ 'line 1: `t` is missing; "int?" would allow that (the record has `Temp`: is that the `path`?)' },
      helpers.details(run))
    assert.same({ sensor = { Temp = 1, id = 2 } }, run.rejects[1].record)
  end)

  it("says where the record has the key, if that is further in", function()
    local function hint(text, options) return helpers.read("json", text, options .. 'fields = { v = "int" }').stderr end
    assert.contains(hint('{"x":{"y":{"v":1}}}', ""), "(the record has `x.y.v`: is that the `path`?)")
    assert.contains(hint('{"data":[{"v":1}]}', ""), '`data.v`: is that the `path`, with `unnest = "data"`?')
    assert.contains(hint('{"data":[{"v":1}]}', 'unnest = "data", '), "`data.v`: is that the `path`?")
  end)

  it("notes a near key once for an optional field", function()
    local run = helpers.read("jsonl", ('{"Humidity":1}\n'):rep(3), 'fields = { humidity = "int?" }')
    assert.equal(1, select(2, run.stderr:gsub("has no `humidity`, but has `Humidity`", "")))
  end)

  it("reads records that are lists by `columns`, alone or in a list", function()
    local options = 'columns = { "a", "skipped", "b" }, fields = { a = "int", b = "string?" }'
    local expected = { { a = 1, b = "x" }, { a = 2 } }
    assert.rows(expected, helpers.rows("jsonl", '[1,{},"x"]\n[2]\n', options))
    assert.rows(expected, helpers.rows("json", '[[1,0,"x"],{"a":2}]', options))
    assert.rows(expected, helpers.rows("msgpack", "\x93\1\0\xa1x\x91\2", options))
    assert.rows(expected, helpers.rows("msgpack", "\x92\x93\1\0\xa1x\x91\2", options))
    assert.contains(helpers.read("json", "[[1,2]]", 'fields = { a = "int" }').rejects[1].detail, "`columns`")
  end)

  it("gives a row for each element of `unnest`, however many batches they fill", function()
    local items, expected = {}, {}
    for i = 1, 1000 do items[i], expected[i] = i * 2, { id = "d", n = i, v = i * 2 } end
    local rows = helpers.rows("jsonl", { { data = { items = items }, id = "d" } }, [[unnest = "data.items",
      fields = { id = "string", n = { "int", meta = "index" }, v = { "int", path = "data.items" } }]])
    assert.rows(expected, rows)
  end)

  it("rejects a bad element alone, and a record whose list is absent or no list", function()
    local run = helpers.read("jsonl", '{"l":[{"v":1},{},{"v":3}]}\n{"l":{}}\n{"l":[]}\n{"m":1}\n{"l":7}',
      'unnest = "l", fields = { v = { "int", path = "l.v" } }')
    assert.rows({ { v = 1 }, { v = 3 } }, run.rows)
    assert.same({ 'line 1: element 2: `v` is missing; "int?" would allow that',
      "line 4: `l`, the list to `unnest`, is missing", "line 5: `l` is no list, so `unnest` cannot take it" },
      helpers.details(run))
  end)
end)

describe("a `format` function", function()
  it("reads a file line by line, giving a record, a list or nothing", function()
    local run = helpers.read("log", "\u{feff}1\r\n# note\n\n2 3\nboom\nodd\n4", [[fields = {
        n = "int", line = { "string", meta = "payload" } },
      format = function(line)
        if line == "boom" then error "bad line" elseif line == "odd" then return 5 end
        local records = {}
        for n in line:gmatch "%d" do records[#records + 1] = { n = n } end
        return #records == 1 and records[1] or records
      end]])
    assert.rows({ { n = 1, line = "1" }, { n = 2, line = "2 3" }, { n = 3, line = "2 3" }, { n = 4, line = "4" } },
      run.rows)
    assert.matches("^line 5: .*script.lua:4: bad line", run.rejects[1].detail)
    assert.contains(run.rejects[2].detail, "line 6: the `format` function must return a record")
  end)

  it("gets a message's payload, topic and frames", function()
    local run = helpers.receive('[[b"block", b"body", struct.pack("<I", 7)], [b"other", b"", b""]]', 2, [[
      fields = { body = "string", n = "int" },
      format = function(payload, topic, frames)
        if topic == "block" then return { body = frames[2], n = string.unpack("<I4", payload) } end
      end]])
    assert.rows({ { body = "body", n = 7 } }, run.rows)
    assert.same({}, run.rejected)
  end)
end)

describe("a message", function()
  it("gives its topic, arrival and position to `meta` fields", function()
    local run = helpers.receive('[[b"t/%d" % i, msgpack.packb([{"a": i}, {"a": i}])] for i in (1, 2)]', 2, [[fields = {
      a = "int", topic = { "string", meta = "topic" }, n = { "int", meta = "index" },
        at = { "time(s)", meta = "arrival" } }]])
    assert.same({ "t/1", "t/1", "t/2", "t/2" }, helpers.column(run.rows, "topic"))
    assert.same({ 1, 2, 1, 2 }, helpers.column(run.rows, "n"))
    assert.near(os.time(), run.rows[1].at, 600)
  end)

  it("may be any bytes when every field is `meta`", function()
    local run = helpers.receive('[b"21.5", b"off"]', 2, 'fields = { v = { "float", meta = "payload" } }')
    assert.rows({ { v = 21.5 } }, run.rows)
    assert.same({ type = 1 }, run.rejected)
  end)

  it("of bad msgpack is one reject, and the next is read", function()
    local run = helpers.receive([=[[m for bad in (b"\x91" * 10000, b"\xdd\xff\xff\xff\xff", b"hello", b"\x81\xa1a", b"",
        b"\x81\xa1a\xc1", b"\x93\1\2\3", b'{"a":1}', b"\x81\xa1a\xc9\xff\xff\xff\xff")
          for m in (bad, b"\x81\xa1a\1")]]=],
      18, 'fields = { a = "int" }')
    assert.equal(9, #run.rows)
    assert.same({ malformed = 9 }, run.rejected)
    assert.contains(run.rejects[1].detail, "raise `depth` in weir.limits")
    assert.contains(run.rejects[8].detail, 'JSON needs `format = "json"`')
  end)

  it("of bad JSON is one reject, and the next is read", function()
    local run = helpers.receive([=[[m for bad in (b"[" * 10000, b"not\njson\n", b'{\n "a": 1,\n "b": {', b'[{"a":1},',
        b'{"a":"\xff"}', b"[1,2,3]", b'{"a":1,}', b"\xff\xfe{\0") for m in (bad, b'{"a":1}')]]=],
      16, 'format = "json", fields = { a = "int" }')
    assert.equal(8, #run.rows)
    assert.same({ malformed = 8 }, run.rejected)
  end)

  it("of CSV has its own header, or `columns`", function()
    local fields = 'format = "csv", fields = { a = "int", b = "int" }'
    local expected = { { a = 1, b = 2 }, { a = 3, b = 4 } }
    local run = helpers.receive([=[[b"a,b\n1,2", b"x,y\n0,0", b"b;a\n4;3\n"]]=], 3, fields)
    assert.rows(expected, run.rows)
    assert.same({ missing = 1 }, run.rejected)
    assert.rows(expected, helpers.receive('[b"1,2", b"3,4"]', 2, fields .. ', columns = { "a", "b" }').rows)
    assert.same({ malformed = 1 }, helpers.receive('[b"1,2,3"]', 1, fields .. ', columns = { "a", "b" }').rejected)
  end)

  it("may be zlib or gzip, with the limit on what comes out", function()
    local run = helpers.receive([=[[zlib.compress(b'{"a":1}'), zlib.compress(b" " * 9000000), b"plain",
        zlib.compress(b'{"a":9}')[:-3], gzip.compress(b'{"a":2}') + gzip.compress(b'{"a":3}')]]=],
      5, 'format = "json", compression = "zlib", fields = { a = "int" }')
    assert.same({ 1, 2, 3 }, helpers.column(run.rows, "a"))
    assert.same({ malformed = 3 }, run.rejected)
    assert.contains(run.rejects[1].detail, "decompressed, the message is over 1")
    assert.contains(run.rejects[3].detail, "cut short")
  end)
end)

describe("changing layouts", function()
  -- Random key order, absent keys, undeclared keys, integer widths and string lengths, against what was packed.
  it("give the same rows from msgpack and JSON as were written", function()
    local folder = support.folder()
    local python = support.python([[
import json, msgpack, random, sys
random.seed(7)
def integer(): return random.choice([1, -1]) * random.getrandbits(random.choice([3, 7, 8, 15, 16, 31, 32, 63]))
def text(most): return "".join(random.choice('ab"\u00e9' if random.random() < 0.1 else "xy")
  for _ in range(random.randint(0, most)))
with open("in.msgpack", "wb") as packed, open("in.jsonl", "w") as lines:
    for n in range(20000):
        row = {"i": integer(), "f": random.choice([random.random(), 1e300, 2.5]), "s": text(6), "long": text(40),
          "b": n % 3 == 0}
        if n % 7 == 0: del row[random.choice(list(row))]
        items = [*row.items(), ("other", random.choice([None, 1.5, text(50), integer(), [1] * (n % 4), {"i": 1}]))]
        if n // 2000 % 2: random.shuffle(items)
        packed.write(msgpack.packb(dict(items)))
        print(json.dumps(dict(items), ensure_ascii=n % 2 == 0), file=lines)
        print(json.dumps(row))
]], { folder = folder }):wait()
    assert.equal(20000, #python.rows)
    for _, name in ipairs { "in.msgpack", "in.jsonl" } do
      local rows = helpers.rows(name:match "%a+$", folder:read(name),
        'fields = { i = "int?", f = "float?", s = "string(12)?", long = "string(80)?", b = "bool?" }')
      assert.rows(python.rows, rows, { tolerance = 0 })
    end
  end)

  it("cost only the odd record in long runs of one layout, in a file and in messages", function()
    local folder = support.folder()
    support.python([[
import json, msgpack, random
random.seed(11)
USUAL = {"i": lambda: 70000, "f": random.random, "s": lambda: "abcd", "x": lambda: 0.5, "t": lambda: 1 << 40}
ODD = [None, True, -3, 300, 1 << 63, 2.5, "", "7", "y" * 9, "z" * 40, [1], {"i": 1}]
def record(n):
    odd = 0.1 if n // 1500 % 2 else 0.002
    row = {key: random.choice(ODD) if random.random() < odd else make() for key, make in USUAL.items()}
    return {"n": n, **row} if n % 997 else {**row, "n": n}
records = [record(n) for n in range(6000)]
open("in.msgpack", "wb").write(b"".join(map(msgpack.packb, records)))
open("in.jsonl", "w").write("".join(json.dumps(row) + "\n" for row in records))
]], { folder = folder }):wait()
    local options = 'fields = { n = "int", i = "int", f = "float?", s = "string(8)", t = "time(ms)?", no = "int?" }'
    local expected = helpers.read("jsonl", folder:read "in.jsonl", options)
    assert(#expected.rows > 4000 and #expected.rejects > 300)
    local lists = ("[msgpack.packb(all[n:n + 100]) for all in [list(msgpack.Unpacker(open(%q, 'rb')))] "
      .. "for n in range(0, 6000, 100)]"):format(folder:path "in.msgpack")
    for _, run in ipairs { helpers.read("msgpack", folder:read "in.msgpack", options),
                           helpers.receive(lists, 60, options) } do
      assert.rows(expected.rows, run.rows, { tolerance = 0 })
      assert.same(expected.rejected, run.rejected)
    end
  end)
end)
