local support = require "spec.support"

-- Runs Lua in a stock interpreter, beside the given files, and returns what it prints.
local function lua(source, files)
  local run = support.execute({ "lua5.4", "-e", 'local weir = require "weir"\n' .. source }, { files = files, env = {
    LUA_PATH = ("%s/lua/?.lua;%s/lua/?/init.lua"):format(support.root, support.root),
    LUA_CPATH = support.binary:gsub("[^/]*$", "") .. "lua/?.so",
  } })
  assert(run.status == 0, run:describe())
  return run.stdout
end

local FILES = {
  ["count.lua"] = [[
    local weir = require "weir"
    calls = (calls or 0) + 1
    weir.source("s", { from = weir.zmq.sub { connect = "tcp://127.0.0.1:1" }, format = "json", compression = "zlib",
                       fields = { t = "time(s)", x = "float?" }, time = "t", lateness = "2s", idle = "1ms" })
      :tumble { size = arg[1] or "10s", agg = { weir.count(), weir.max "x" } }
      :derive("calls", "int", function() return calls end)
      :sink("out", { to = weir.zmq.pub { bind = "tcp://127.0.0.1:1" }, batch = { rows = 5 } })]],
  ["arrival.lua"] = [[
    local weir = require "weir"
    weir.source("s", { from = weir.zmq.pull { bind = "tcp://127.0.0.1:1" }, fields = { x = "int" } })
      :session { gap = "1s", agg = { weir.sum "x" } }:sink "out"]],
  ["clock.lua"] = [[
    local weir = require "weir"
    for _, name in ipairs { "a", "b" } do
      weir.source(name, { from = weir.zmq.pull { connect = "tcp://127.0.0.1:1" }, fields = { x = "int" } })
        :tumble { size = "1s", agg = { weir.sum "x" } }:sink(name .. "_sums")
    end
    local ticks = weir.output "ticks"
    weir.every("1ms", function() ticks:send(false) end)]],
  ["bytes.lua"] = [[
    local weir = require "weir"
    weir.source("s", { from = weir.zmq.sub { connect = "tcp://127.0.0.1:1" }, topic = "hall/",
                       format = function(text) return { x = #text } end,
                       fields = { x = "int", room = { "string", meta = "topic" } } })
      :sink("out", { to = weir.zmq.pub { bind = "tcp://127.0.0.1:1" }, format = "json",
                     batch = { rows = 2, wait = "1ms" } })]],
}

describe("weir.load", function()
  it("pushes, advances and takes, with no connector opened", function()
    assert.equal("0\n1\t2\t3.0\n0\n10\tnil\nlate\ts\t4\n", lua([[
      local p = weir.load "count.lua"
      p:push("s", { t = 1, x = 3 }):push("s", { { t = 11 }, { t = 9.5 } })
      print(#p:take "out")
      local rows = p:advance("s", 10):take "out"
      print(#rows, rows[1].count, rows[1].x_max)
      print(#p:push("s", { t = 9 }):take "out")
      rows = p:finish():take "out"
      print(rows[1].window_start, rows[1].x_max)
      print(p:rejects()[1].reason, p:rejects()[1].at, p:stats().sources.s.received)]], FILES))
  end)

  it("moves arrival time only when told to", function()
    assert.equal("5000\t6000\t3\n", lua([[
      local p = weir.load "arrival.lua"
      p:advance("s", 5000):push("s", { x = 1 }):push("s", { x = 2 }):advance("s", 6001)
      local row = p:take("out")[1]
      print(row.window_start, row.window_end, row.x_sum)]], FILES))
  end)

  it("has one clock for all sources and timers, which the machine's does not move", function()
    assert.equal("0\t0\n1\t1\t1\n1\tfalse\t0\n", lua([[
      local p = weir.load "clock.lua"
      p:push("a", { x = 1 })
      os.execute "sleep 0.01"
      print(#p:push("b", { x = 2 }):take "ticks", #p:take "a_sums")
      print(#p:advance("b", 5000):take "ticks", #p:take "a_sums", #p:take "b_sums")
      local ticks = p:advance(nil, 5001):take "ticks"
      print(#ticks, ticks[1], #p:advance(nil, 5001):take "ticks")]], FILES))
  end)

  it("takes times past the machine's clock like any others", function()
    assert.equal("2\t0\n", lua([[
      local p, now = weir.load "count.lua", os.time()
      print(#p:push("s", { { t = now }, { t = now + 60 }, { t = now + 7200 } }):take "out", #p:rejects())]], FILES))
  end)

  it("pushes topics, and with `bytes` goes through the script's own formats", function()
    assert.equal('hall/1\n[{"room":"hall/1","x":3},{"room":"hall/2","x":1}]\n', lua([[
      print(weir.load("bytes.lua"):push("s", { x = 1 }, "hall/1"):take("out")[1].room)
      local p = weir.load("bytes.lua", {}, { bytes = true }):push("s", "abc", "hall/1")
      os.execute "sleep 0.01"
      print(table.unpack(p:push("s", "ab", "yard"):push("s", "a", "hall/2"):take "out"))]], FILES))
  end)

  it("takes a file's format from its name with `bytes`", function()
    assert.equal('{"x":7}\n', lua([[
      print(weir.load("file.lua", {}, { bytes = true }):push("s", "x\n7\n"):take("out")[1])]],
      { ["file.lua"] = [[require("weir").source("s", { from = require("weir").file "in.csv", fields = { x = "int" } })
        :sink "out"]] }))
  end)

  it("names the caller's line in its errors", function()
    local printed = lua([[local p = weir.load "count.lua"
      for _, mistake in ipairs { function() p:push("ss", {}) end, function() p.finish() end,
        function() p:advance "s" end, function() p:close(); p:stats() end } do
        print(select(2, pcall(mistake)))
      end]], FILES)
    assert.equal([[
(command line):3: `ss` is no source; did you mean `s`?
(command line):3: call a pipeline's methods with a colon, as in `p:finish()`
(command line):4: the second argument of :advance must be a time, not nil
(command line):4: the pipeline is closed
]], printed)
  end)

  it("says that a row is late for an advance", function()
    assert.contains(lua([[print(weir.load("count.lua"):advance("s", 9):push("s", { t = 1 }):rejects()[1].detail)]],
      FILES), "to which its source was advanced")
  end)

  it("keeps pipelines, and their globals, apart", function()
    assert.equal("2\t1\t1\t1\tnil\n", lua([[
      local a, b = weir.load "count.lua", weir.load("count.lua", { "1s" })
      for _, p in ipairs { a, b } do p:push("s", { { t = 1 }, { t = 2 } }):finish() end
      local x, y = a:take("out")[1], b:take("out")[1]
      print(x.count, y.count, x.calls, y.calls, calls)]], FILES))
  end)

  it("raises what is wrong", function()
    local printed = lua([[
      print(pcall(weir.load, "count.lua", { "ten" }))
      local p <close> = weir.load "count.lua"
      print(pcall(p.push, p, "z", {}))
      print(pcall(p.take, p, "uot"))
      print(pcall(p.push, p:finish(), "s", {}))]], FILES)
    for _, part in ipairs { "count.lua:5: ", "`z` is no source", "did you mean `out`?", "not running" } do
      assert.contains(printed, part)
    end
  end)
end)

describe("weir.run", function()
  it("runs what has been declared, each time anew", function()
    assert.equal("3\t2\n6\t2\n", lua [[
      local total = 0
      for _ = 1, 2 do
        weir.source("s", { from = weir.columns { n = { 1, 2 } }, fields = { n = "int" } })
          :each(function(r) total = total + r.n end)
        local stats = weir.run()
        print(total, stats.sources.s.received)
      end]])
  end)

  it("returns after the run under weir run too", function()
    assert.equal("3\t2\n", support.run([[
      local total = 0
      weir.source("s", { from = weir.columns { n = { 1, 2 } }, fields = { n = "int" } })
        :each(function(r) total = total + r.n end)
      local stats = weir.run()
      print(total, stats.sources.s.received)]]).stdout)
  end)

  it("is implied under weir run", function()
    assert.rows({ { n = 1 } }, support.rows [[weir.source("s",
      { from = weir.rows { { n = 1 } }, fields = { n = "int" } }):sink "o"; weir.run()]])
  end)
end)
