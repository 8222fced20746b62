local helpers = require "spec.codec.helpers"
local support = require "spec.support"

local SOURCE = [[weir.source("s", {
  from = weir.rows { { t = 1706688000250, f = 3, i = 3, s = "a\u{e9}", b = true },
    { t = 0, i = -300, s = "", b = false } },
  fields = { t = "time(ms)", f = "float?", i = "int", s = "string", b = "bool" } })]]

local function written(options, source)
  local run = support.run(("%s:sink('out', { %s })"):format(source or SOURCE, options))
  return run.stdout, run
end

local function strings(list)
  return ("weir.source('s', { from = weir.columns { s = { %s } }, fields = { s = 'string' } })"):format(list)
end

describe("a sink", function()
  it("writes JSON Lines, with floats as floats and missing values as null", function()
    assert.equal('{"b":true,"f":3.0,"i":3,"s":"a\u{e9}","t":1706688000250}\n'
      .. '{"b":false,"f":null,"i":-300,"s":"","t":0}\n',
      (written ""))
    assert.contains(written 'times = "text"', '"t":"2024-01-31T08:00:00.250Z"')
  end)

  it("writes every float so that it reads back the same", function()
    local random, records = support.random(3),
      { { x = -0.0 }, { x = 1e22 }, { x = 5e-324 }, { x = 2.0 ^ 63 }, { x = 1e11 } }
    while #records < 3000 do
      local x = random:pick { (("d"):unpack(("j"):pack(random:bits()))), random:int(-1 << 40, 1 << 40) / 1000 }
      if x - x == 0 then records[#records + 1] = { x = x } end
    end
    assert.rows(records, helpers.rows("jsonl", records, 'fields = { x = "float" }'), { tolerance = 0 })
  end)

  it("escapes text in JSON, and rejects bytes that are not UTF-8", function()
    local text, run = written("", strings [["\"\\\n\0\31", "\xff", "ok"]])
    assert.equal('{"s":"\\"\\\\\\n\\u0000\\u001f"}\n{"s":"ok"}\n', text)
    assert.same({ type = 1 }, run.rejected)
  end)

  it("writes CSV with a header and times as text", function()
    assert.equal('b,f,i,s,t\ntrue,3.0,3,a\u{e9},2024-01-31T08:00:00.250Z\nfalse,,-300,"",1970-01-01T00:00:00Z\n',
      (written 'format = "csv"'))
    assert.contains(written 'format = "csv", delimiter = ";", times = "number"', "true;3.0;3;a\u{e9};1706688000250\n")
  end)

  it("keeps text in CSV from being run as a formula", function()
    local source = strings [["=1+1", "@A1", '-"x"', "\t=1", "a;=1", " b", "c\nd"]]
    assert.equal('s\n"\'=1+1"\n"\'@A1"\n"\'-""x"""\n"\'\t=1"\n"a;=1"\n" b"\n"c\nd"\n',
      (written('format = "csv"', source)))
    assert.contains(written('format = "csv", escape_formulas = false', source), "s\n=1+1\n@A1\n")
  end)

  it("writes what a `format` function returns", function()
    local text, run = written [[format = function(r) return r.b and r.i .. "\n" or nil end]]
    assert.equal("3\n", text)
    assert.contains(run.rejects[1].detail, "must return a string")
  end)

  it("sends msgpack that keeps floats, integers and bytes apart", function()
    assert.same({ "{'b': True, 'f': 3.0, 'i': 3, 's': 'a\u{e9}', 't': 1706688000250}",
      "{'b': False, 'f': None, 'i': -300, 's': '', 't': 0}" },
      helpers.sent(SOURCE .. ":sink('out', { to = SOCKET })", 2, "msgpack.unpackb(m)"))
    assert.same({ "{'s': b'\\xff'}" }, helpers.sent(strings '"\\xff"' .. ":sink('out', { to = SOCKET })", 1,
      "msgpack.unpackb(m)"))
  end)

  for options, reading in pairs {
    ['format = "msgpack"'] = "msgpack.unpackb(m)",
    ['format = "json", compression = "gzip"'] = "json.loads(gzip.decompress(m))",
    ['compression = "zlib"'] = "msgpack.unpackb(zlib.decompress(m))",
  } do
    it("sends batches as lists with " .. options, function()
      local script = strings '"a", "b", "c"'
        .. (":sink('out', { to = SOCKET, batch = { rows = 2, wait = '1h' }, %s })"):format(options)
      assert.same({ "[{'s': 'a'}, {'s': 'b'}]", "[{'s': 'c'}]" }, helpers.sent(script, 2, reading))
    end)
  end

  it("compresses a large message that does not shrink", function()
    local script = [[
      weir.limits { lua_memory = "128M" }
      local bytes = {}
      for i = 1, 900000 do bytes[i] = string.char(math.random(0, 255)) end
      local noise = table.concat(bytes) .. table.concat(bytes, "", 1, 1000)
    ]] .. strings '"a"'
      .. ":sink('out', { to = SOCKET, compression = 'gzip', format = function() return noise end })"
    assert.same({ "(901000, True)" }, helpers.sent(script, 1, "(len(d := gzip.decompress(m)), d[:1000] == d[-1000:])"))
  end)
end)

describe("weir.output", function()
  it("writes any table as JSON", function()
    local run = support.run([[local out = weir.output("o", { to = weir.stdout() })]] .. strings '"a"'
      .. ":each(function(r) out:send { list = { 1, 2.0, r.s }, [5] = { nan = 0 / 0 } } end)")
    assert.same({ { list = { 1, 2.0, "a" }, ["5"] = {} } }, run.rows)
    assert.contains(run.stdout, '[1,2.0,"a"]')
  end)
end)
