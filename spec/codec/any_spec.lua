local helpers = require "spec.codec.helpers"
local support = require "spec.support"

local function convert(from, bytes, source, sink, to)
  local folder = support.folder()
  folder:write("in." .. from, bytes)
  local script = "weir.source('s', { from = weir.file 'in.%s', %s }):sink('out', { to = weir.file 'out.%s', %s })"
  local run = support.run(script:format(from, source, to or from, sink or ""), { folder = folder })
  return folder:read("out." .. (to or from)), run
end

local WHOLE = 'fields = { r = { "any(4000)", meta = "record" } }'

describe("an `any`", function()
  it("keeps key order, nulls, empty lists and maps, and every digit", function()
    local line = '{"v":{"z":[1,1.0,null,{},[]],"a":"\\n\u{e9}","n":123456789012345678901234567890,"e":1e999}}\n'
    assert.equal(line, (convert("jsonl", line, 'fields = { v = "any" }')))
  end)

  it("is missing where it is null, and too long past its size as msgpack", function()
    local run = helpers.read("jsonl", '{"v":null}\n{"v":[1,2,3]}\n{"v":[1,2,3,4]}\n{"v":""}',
      'fields = { v = "any(4)" }')
    assert.rows({ { v = { 1, 2, 3 } }, { v = "" } }, run.rows)
    assert.same({ 'line 1: `v` is missing; "any(4)?" would allow that',
      'line 3: `v` takes 5 bytes, which is too long for any(4); "any(5)" would take it' }, helpers.details(run))
  end)

  it("is JSON text in CSV, both ways", function()
    local lines = '{"v":{"a":"x,\\"y"}}\n{"v":-5}\n{"v":"7"}\n{"v":[]}\n'
    local csv = convert("jsonl", lines, 'fields = { v = "any" }', "", "csv")
    assert.equal('v\n"{""a"":""x,\\""y""}"\n-5\n"""7"""\n[]\n', csv)
    local text, run = convert("csv", csv .. "word\n{oops\n", 'fields = { v = "any" }', "", "jsonl")
    assert.equal(lines .. '{"v":"word"}\n', text)
    assert.same({ type = 1 }, run.rejected)
  end)

  it("gives msgpack a float for a number that 64 bits cannot hold, and nil for NaN", function()
    local packed = convert("jsonl", '{"v":[36893488147419103232,nan]}', 'fields = { v = "any" }', "", "msgpack")
    assert.equal(helpers.hex "81 a1 76 92 cb 44 00 00 00 00 00 00 00 c0", packed)
  end)

  it("is a reject in JSON if it holds bytes or an extension", function()
    local bytes = helpers.hex "81 a1 76 91 c4 01 ff  81 a1 76 91 d4 05 00"
    assert.equal(bytes, (convert("msgpack", bytes, 'fields = { v = "any" }')))
    assert.same({ type = 2 }, select(2, convert("msgpack", bytes, 'fields = { v = "any" }', "", "jsonl")).rejected)
  end)

  it("holds a CSV row as a map, in which a code stays text", function()
    assert.equal('{"id":"007","n":5,"t":21.5,"note":null}\n',
      (convert("csv", "id;n;t;note\n007;5;21,5;\n", WHOLE, 'merge = "r"', "jsonl")))
  end)
end)

describe("`merge`", function()
  it("puts the row's fields in the places of the map's own, or after them", function()
    local source = 'fields = { r = { "any?", path = "r" }, b = { "float", path = "x" }, z = { "time(s)", path = "x" } }'
    local text, run = convert("jsonl", '{"x":1,"r":{"c":[],"b":0,"a":null,"b":2}}\n{"x":2}\n{"x":3,"r":[1]}', source,
      'merge = "r", times = "text"')
    assert.equal('{"c":[],"b":1.0,"a":null,"z":"1970-01-01T00:00:01Z"}\n{"b":2.0,"z":"1970-01-01T00:00:02Z"}\n', text)
    assert.same({ "`r` is no map, so `merge` cannot write it" }, helpers.details(run))
  end)

  it("needs an `any`, and a format that has maps", function()
    local script = "weir.source('s', { from = weir.stdin(), fields = { r = 'any', n = 'int' } }):sink('o', { %s })"
    assert.contains(support.mistake(script:format 'merge = "n"'), "`merge` needs a field of type any, but `n` is int")
    assert.contains(support.mistake(script:format 'merge = "r", format = "csv"'), "`merge` is for json or msgpack")
  end)
end)

describe("random values", function()
  local GENERATOR = [[
import json, msgpack, random, struct, sys
random.seed(int(sys.argv[1]))
def text(): return "".join(random.choice('ab"\\/\n\0\x7f\u00e9\u20ac\U0001f600 ,:{}[]')
  for _ in range(random.choice([0, 1, 5, 31, 32, 70])))
def real():
    x = struct.unpack("d", random.randbytes(8))[0]
    return random.choice([x if x - x == 0 else 0.5, random.random(), round(random.uniform(-99, 99), 2), 1.0, -0.0,
      1e22])
def value(depth, is_packed):
    kind = random.randrange(8 if depth else 6)
    size = random.choice([0, 1, 2, 3, 16 if depth == 1 else 1])
    if kind == 6: return [value(depth - 1, is_packed) for _ in range(size)]
    if kind == 7: return {text()[:9] + str(i): value(depth - 1, is_packed) for i in range(size)}
    if kind == 5 and is_packed: return random.choice([random.randbytes(3), msgpack.ExtType(7, b"ab"),
      msgpack.Timestamp(5, 7)])
    integer = random.choice([random.getrandbits(64), -random.getrandbits(63), random.randrange(-40, 300)])
    return [None, random.random() < 0.5, integer, real(), text(), text()][kind]
def records(is_packed):
    made = ({"z": value(3, is_packed), "a": value(2, is_packed)} for _ in range(400))
    return [record for record in made if len(msgpack.packb(record)) <= 4000]
def exact(x): return (type(x).__name__, [(k, exact(v)) for k, v in x.items()] if isinstance(x, dict)
  else [exact(v) for v in x] if isinstance(x, list) else repr(x))
]]
  local seed = tostring(16 + (tonumber(os.getenv "WEIR_SEED") or 0))

  -- `check` is Python on `plain` and `packed`, the records, and `read(NAME)`, the records in a file.
  local function through(script, check)
    local folder = support.folder()
    local made = GENERATOR .. "plain, packed = records(False), records(True)\n"
    local function python(source)
      local process = support.python(made .. source, { folder = folder, args = { seed } }):wait()
      assert.equal(0, process.status, process.stderr)
    end
    python [[
open("plain.jsonl", "w").writelines(json.dumps(r, ensure_ascii=i % 2 == 0) + "\n" for i, r in enumerate(plain))
open("plain.msgpack", "wb").writelines(map(msgpack.packb, plain))
open("packed.msgpack", "wb").writelines(map(msgpack.packb, packed))]]
    support.rows(script, { folder = folder })
    python([[
def read(name): return list(msgpack.Unpacker(open(name, "rb")) if "msgpack" in name else map(json.loads, open(name)))
assert len(plain) > 300
]] .. check)
  end

  it("come through `any` and `merge` unchanged, between JSON and msgpack", function()
    through([[for _, way in ipairs { { "plain.jsonl", "1.jsonl" }, { "plain.jsonl", "2.msgpack" },
                                    { "plain.msgpack", "3.jsonl" }, { "packed.msgpack", "4.msgpack" } } do
      weir.source("whole " .. way[2], { from = weir.file(way[1]), ]] .. WHOLE .. [[ })
        :sink("whole " .. way[2], { to = weir.file("whole" .. way[2]), merge = "r" })
      weir.source(way[2], { from = weir.file(way[1]), fields = { z = "any(4000)?", a = "any(4000)?" } })
        :sink(way[2], { to = weir.file(way[2]) })
    end]], [[
for name, wanted in ("1.jsonl", plain), ("2.msgpack", plain), ("3.jsonl", plain), ("4.msgpack", packed):
    assert exact(read("whole" + name)) == exact(wanted), name
    assert exact(read(name)) == exact([{"a": r["a"], "z": r["z"]} for r in wanted]), name
assert open("whole4.msgpack", "rb").read() == open("packed.msgpack", "rb").read()]])
  end)

  it("come through weir.json unchanged", function()
    through([[weir.source("s", { from = weir.file "plain.jsonl", ]] .. WHOLE .. [[,
      format = function(line) return weir.json.decode(weir.json.encode(weir.json.decode(line))) end })
      :sink("out", { to = weir.file "out.jsonl", merge = "r" })]], 'assert exact(read("out.jsonl")) == exact(plain)')
  end)

  it("give `unpivot` the leaves that a walk over them finds", function()
    through([[for _, from in ipairs { "jsonl", "msgpack" } do
      weir.source(from, { from = weir.file("plain." .. from), unpivot = { name = "k", value = "v" },
        fields = { n = { "int", meta = "index" }, k = "string(200)", v = "float",
                   read = { "any(4000)?", path = { "z", 1 } } } })
        :select { "n", "k", "v" }:sink(from, { to = weir.file(from .. ".out"), format = "json" })
    end]], [[
def leaves(x, path):
    if path == ["z", 1]: return
    if isinstance(x, (dict, list)):
        for key, item in x.items() if isinstance(x, dict) else enumerate(x, 1): yield from leaves(item, path + [key])
    elif type(x) in (int, float): yield ".".join(map(str, path)), float(x)
wanted = [{"n": n, "k": k, "v": v} for n, r in enumerate(plain, 1) for k, v in leaves(r, [])]
assert len(wanted) > 300
for name in "jsonl.out", "msgpack.out": assert list(map(json.loads, open(name))) == wanted, name]])
  end)
end)
