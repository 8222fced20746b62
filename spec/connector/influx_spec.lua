local support = require "spec.support"
local web = require "spec.connector.web"

local function script(fields, steps, sink_options)
  return ([[weir.source("in", { from = weir.stdin(), fields = { ts = "time(ms)", %s }, time = "ts", lateness = "0s" })
    %s:sink("heat", { format = "influx", %s })]]):format(fields, steps, sink_options or "")
end

describe("line protocol", function()
  it("has sorted tags, typed fields and the row's time, and leaves out what is missing", function()
    local run = support.run(script('z = "string?", a = "int", f = "float?", i = "int?", b = "bool?", s = "string?"', "",
      'tags = { "z", "a" }'), { stdin = {
        { ts = 1, z = "x y,=", a = 7, f = 2, i = -3, b = true, s = 'q"\\' }, { ts = 2, z = "", a = 7, f = 0.5 },
      } })
    assert.equal('heat,a=7,z=x\\ y\\,\\= b=true,f=2.0,i=-3i,s="q\\"\\\\" 1000000\nheat,a=7 f=0.5 2000000\n', run.stdout)
  end)

  it("gives a window the time of its start, and no bounds", function()
    local run = support.run(script('v = "int"', ':tumble { size = "1s", agg = { n = weir.count() } }',
      'measurement = "a b"'), { stdin = { { ts = 1500, v = 1 }, { ts = 1600, v = 1 } } })
    assert.equal("a\\ b n=2i 1000000000\n", run.stdout)
  end)

  it("rejects a row that it cannot hold, and keeps the others", function()
    local run = support.run(script('t = "string", v = "int?"', "", 'tags = "t"'),
      { stdin = { { ts = 1, t = "a" }, { ts = 2, t = "a\\", v = 1 }, { ts = 3, t = "a\\b\nc", v = 1 } } })
    assert.same({ missing = 1, type = 1 }, run.rejected)
    assert.equal("heat,t=a\\b\\nc v=1i 3000000\n", run.stdout)
  end)

  it("refuses a script whose lines no server would take", function()
    assert.contains(support.mistake(script('v = "int"', "", 'tags = "v"')), "neither a tag nor the row's time")
    assert.contains(support.mistake(script('v = "int"', "", 'tags = "w"')), "`w` is no field")
    assert.contains(support.mistake(script('time = "int"', "")), "named `time`")
    assert.contains(support.mistake(script('v = "any"', "")), "no nested values")
    assert.contains(support.mistake(script('v = "int"', "", 'measurement = "#a"')), "cannot start with #")
  end)

  it("comes back from InfluxDB as it was, whatever its text", function()
    local url, query = web.influxdb()
    local random, records, wanted = support.random(18), {}, {}
    local function text()
      local parts = {}
      for i = 1, random:int(1, 6) do
        parts[i] = random:pick { "a", "é", " ", ",", "=", '"', "\\", "\n", "\r", "#", "\t", "'", "\nevil v=1i 1" }
      end
      return table.concat(parts)
    end
    local function stored(value) return (value:gsub("\n", "\\n"):gsub("\r", "\\r")) end
    for ts = 1, 400 do
      local record = { ts = ts * 37, ["t ,="] = text(), s = text(), i = random:bits(), b = random:chance(0.5),
                       f = random:float(-1, 1) * 10.0 ^ random:int(-30, 0) }
      records[ts] = record
      if not record["t ,="]:find "\\[ ,=]" and not record["t ,="]:find "\\$" then
        wanted[#wanted + 1] = { time = record.ts * 1000000, ["t ,="] = stored(record["t ,="]), s = stored(record.s),
                                i = record.i, b = record.b, f = record.f }
      end
    end
    local run = support.run(script('["t ,="] = "string(99)", s = "string(99)", i = "int", b = "bool", f = "float"', "",
      ('to = weir.http { url = %q }, tags = "t ,=", batch = { rows = 50 }, compression = "gzip"'):format(url)),
      { stdin = records, env = { no_proxy = "*" } })
    assert.same({ type = #records - #wanted }, run.rejected)
    assert.rows({ { name = "heat" } }, query "SHOW MEASUREMENTS")
    assert.rows(wanted, query "SELECT * FROM heat", { tolerance = 0 })
  end)
end)
