local support = require "spec.support"

-- Runs `body` once, and gives what it prints.
local function printed(body, options)
  local pipeline = 'weir.source("s", { from = weir.rows {}, fields = { x = "int" } }):sink "out"'
  local run = support.run(body .. "\n" .. pipeline, options)
  assert.equal(0, run.status, run.stderr)
  return run.stdout
end

local SCALARS = { "null", "true", "false", "0", "1", "1.0", "-0.0", "-7", "0.1", "2.5e-07", "9223372036854775807",
  "-9223372036854775808", "18446744073709551615", "123456789012345678901234567890", '""', '"a"', '"é\\n\\"\\u0001"' }
local KEYS = { "z", "a", "m", "id", "1", "2", "", "n", ("long"):rep(20) }
for i = 1, 20 do KEYS[#KEYS + 1] = "k" .. i end

-- JSON as weir writes it, so that a round trip gives the same text.
local function random_json(random, depth)
  if depth == 0 or random:chance(0.3) then return random:pick(SCALARS) end
  local is_map, keys, items = random:chance(0.6), random:shuffle { table.unpack(KEYS) }, {}
  for i = 1, random:chance(0.03) and 24 or random:int(0, 4) do
    items[i] = (is_map and ('"%s":'):format(keys[i]) or "") .. random_json(random, depth - 1)
  end
  return (is_map and "{%s}" or "[%s]"):format(table.concat(items, ","))
end

local function random_lines(seed, form)
  local random, lines = support.random(seed), {}
  for i = 1, 300 do lines[i] = form:format(random_json(random, 4)) end
  return table.concat(lines)
end

describe("weir.json and weir.msgpack", function()
  it("give any value back as it came", function()
    local text = random_lines(1, "%s\n")
    assert.equal(text, printed([[for line in io.lines() do print(weir.json.encode(weir.json.decode(line))) end]],
      { stdin = text }))
    text = text:gsub("123456789012345678901234567890", "5") -- msgpack has no such number
    assert.equal(text, printed([[for line in io.lines() do
      print(weir.json.encode(weir.msgpack.decode(weir.msgpack.encode(weir.json.decode(line))))) end]],
      { stdin = text }))
  end)

  for expression, expected in pairs {
    ["{ b = 1, a = {}, c = weir.list {} }"] = '{"a":{},"b":1,"c":[]}',
    ["{ nil, 7 }"] = "[null,7]",
    ["{ weir.null, 7, weir.null }"] = "[null,7,null]",
    ["{ [200] = 1, [404] = 2 }"] = '{"200":1,"404":2}',
    ["weir.list { [20] = 1 }"] = "[" .. ("null,"):rep(19) .. "1]",
    ["0 / 0"] = "null",
    [ [[edit('{"z":1,"m":2,"a":3}', function(t) t.m, t.y, t.b, t.z = nil, 4, 5, 6 end)]] ] =
      '{"z":6,"a":3,"b":5,"y":4}',
    [ [[edit('{"z":1,"m":2,"z":3,"a":4,"k":5}', function(t)
      local keys = {}; t.a, t.new = nil, 6
      for key in pairs(t) do keys[#keys + 1], t[key] = key, nil end
      t.keys = keys
    end)]] ] = '{"keys":["z","m","k","new"]}',
    [ [[edit("[1]", table.remove)]] ] = "[]",
    [ [[weir.json.decode '{"b":1,"a":2,"b":3}']] ] = '{"b":3,"a":2}',
    [ [[weir.json.decode "\xef\xbb\xbf [NaN]\0"]] ] = "[null]",
    [ [[weir.json.decode "18446744073709551615" / 2 ^ 64]] ] = "1.0",
    [ [[tostring(weir.json.decode "18446744073709551615")]] ] = '"18446744073709551615"',
    [ [[weir.msgpack.decode "\x81\x01\x02"]] ] = '{"1":2}',
    [ [[weir.msgpack.encode(weir.msgpack.decode "\x91\xd4\x05\x07") == "\x91\xd4\x05\x07"]] ] = "true",
  } do
    it("write " .. expression, function()
      assert.equal(expected .. "\n", printed(([[
        local function edit(text, change) local t = weir.json.decode(text); change(t); return t end
        print(weir.json.encode(%s))]]):format(expression)))
    end)
  end

  for call, message in pairs {
    [ [[weir.json.decode '{"a":1} x']] ] = "JSON",
    [ [[weir.json.decode ""]] ] = "JSON",
    [ [[weir.json.decode(("["):rep(100000))]] ] = "deep",
    [ [[weir.msgpack.decode(("\x91"):rep(100000))]] ] = "nested more than 1024 deep",
    [ [[weir.msgpack.decode "\xdd\x7f\xff\xff\xff"]] ] = "malformed msgpack",
    [ [[weir.msgpack.decode "\x01\x02"]] ] = "more follows the value",
    [ [[weir.json.encode { "\xff" }]] ] = "not UTF-8",
    [ [[weir.json.encode { print }]] ] = "a function cannot be written as data",
    [ [[weir.json.encode(weir.list { a = 1 })]] ] = "a list has a key that is no position",
    [ [[local t = {}; t.a, t.b = t, t; weir.json.encode(t)]] ] = "a table holds itself",
  } do
    it("refuse " .. call, function()
      local said = support.mistake(call)
      assert.contains(said, "script.lua:1:")
      assert.contains(said, message)
    end)
  end
end)

describe("an `any` in a function", function()
  local SOURCE = 'weir.source("s", { from = weir.stdin(), format = "json", fields = { v = "any(64000)?" } })'

  for what, step in pairs {
    [":derive"] = ':derive("v", "any(64000)?", function(r) return r.v end)',
    ["`out`"] = ':derive({ v = "any(64000)?" }, function(r, out) out.v = r.v end)',
    ["a scan's state"] = ':scan({ state = { w = "any(64000)" } }, function(s, r) s.w = r.v end)'
      .. ':derive("v", "any(64000)?", function(r) return r.w end):select { "v" }',
    ["a custom aggregate"] =
      ':over { rows = 1, agg = { w = weir.custom("any(64000)?", function(w) return w[1].v end) } }'
      .. ':derive("v", "any(64000)?", function(r) return r.w end):select { "v" }',
  } do
    it("comes unchanged through " .. what, function()
      local text = random_lines(2, '{"v":%s}\n')
      local run = support.run(SOURCE .. step .. ':sink "out"', { stdin = text })
      assert.equal(text, run.stdout, run.stderr)
    end)
  end

  it("is a reject when it is too long, or holds what is no data", function()
    local run = support.run(SOURCE .. [[:derive("w", "any(8)", function(r) return { r.v == 0 and print or r.v } end)
      :sink "out"]], { stdin = '{"v":"123456"}\n{"v":"1234567"}\n{"v":0}\n' })
    assert.equal('{"v":"123456","w":["123456"]}\n', run.stdout)
    assert.contains(run.rejects[1].detail, "`w` is too long for any(8)")
    assert.contains(run.rejects[2].detail, "`w`: a function cannot be written as data")
  end)

  it("keeps its order, its nulls and its lists in weir.state across a restart", function()
    local folder = support.folder()
    local script = [[local kept = weir.state "kept"
      if kept.v then kept.v.m, kept.v.b = 2, 3; print(weir.json.encode(kept), kept.holes[1] == nil) end
      kept.v, kept.holes = weir.json.decode '{"z":null,"m":1,"a":[],"big":18446744073709551615}', { nil, 7 }
      kept.v.m, kept.v.c = nil, 4
      weir.source("s", { from = weir.rows { { x = 1 } }, fields = { x = "int" } }):each(function() end)]]
    local options = { folder = folder, args = { "--state", folder:path "state" } }
    support.rows(script, options)
    assert.equal('{"holes":[null,7],"v":{"z":null,"m":2,"a":[],"big":18446744073709551615,"b":3,"c":4}}\ttrue\n',
      support.run(script, options).stdout)
  end)
end)
