local support = require "spec.support"

-- `body` runs on line 2 for the second of three rows. `after` runs for each row that gets past it.
local function script(limits, body, after)
  return ([[weir.limits { %s }; weir.source("in", { fields = { x = "int" }, from = weir.columns { x = { 1, 2, 3 } } })
    :filter(function(r) if r.x == 2 then %s end
      %s return true end):sink "out"]]):format(limits, body, after or "")
end

local function assert_costs_one_row(run, detail)
  assert.same({ error = 1 }, run.rejected)
  assert.contains(run.rejects[1].detail, detail)
  assert.rows({ { x = 1 }, { x = 3 } }, run.rows)
end

describe("the limit on a call", function()
  local SPIN = "function() while true do end end"
  for where, body in pairs {
    ["by itself"] = "while true do end",
    ["inside pcall"] = "while true do pcall(" .. SPIN .. ") end",
    ["inside a pcall that ends the function"] = "return not pcall(" .. SPIN .. "), print",
    ["inside a tail call of pcall"] = "return pcall(" .. SPIN .. ")",
    ["inside xpcall and its handler"] = "while true do xpcall(" .. SPIN .. ", " .. SPIN .. ") end",
    ["in the handler of another error"] = "xpcall(error, " .. SPIN .. ")",
    ["in a coroutine"] = "while true do coroutine.resume(coroutine.create(" .. SPIN .. ")) end",
    ["in wrapped coroutines"] = "coroutine.wrap(function() ::x:: pcall(coroutine.wrap(" .. SPIN .. ")) goto x end)()",
    ["in a __close"] = "local _ <close> = setmetatable({}, { __close = " .. SPIN .. " })",
  } do
    it("makes an endless loop " .. where .. " cost one row", function()
      local run = support.run(script('call = "100ms"', body, "for _ = 1, 1000 do end"))
      assert_costs_one_row(run, "script.lua:2: the call took more than 0.1 s; see `call` in weir.limits")
    end)
  end

  it("ends the process when a C function does not return, and names the line", function()
    local run = support.run(script('call = "50ms"', 'string.find(("a"):rep(300), ("a*"):rep(30) .. "b")'))
    assert.equal(1, run.status)
    assert.contains(run.stderr, "script.lua:2: a call is past its time")
  end)

  it("ends the process when a finalizer does not return", function()
    local run = support.run(script('call = "50ms"', "setmetatable({}, { __gc = " .. SPIN .. " }); collectgarbage()"))
    assert.equal(1, run.status)
    assert.contains(run.stderr, "script.lua:2: a call is past its time")
  end)

  it("is for each row, not for a batch of them", function()
    local rows = support.rows([[weir.limits { call = "200ms" }
      local x = {}; for i = 1, 100 do x[i] = i end
      weir.source("in", { fields = { x = "int" }, from = weir.columns { x = x } })
        :filter(function() local start = os.clock(); repeat until os.clock() > start + 0.004; return true end)
        :sink "out"]])
    assert.equal(100, #rows)
  end)

  it("does not count the time for which the process was suspended", function()
    local body = 'io.stderr:write "inside\\n"; io.read()'
    local process = support.start(script('call = "2s"', body), { stdin = true })
    process:wait_for "inside"
    process:signal "stop"
    support.execute { "sleep", "2.5" }
    process:write "\n"
    process:signal "cont"
    assert.equal(3, #process:wait().rows)
  end)

  it("does not count the time for which a send waits for its peer", function()
    local endpoint = support.endpoint()
    local process = support.start(([[weir.limits { call = "100ms" }
      local out = weir.output("out", { to = weir.zmq.push { bind = %q } })
      weir.source("in", { fields = { x = "int" }, from = weir.rows { { x = 1 } } })
        :each(function(r) out:send(r); print "sent" end)]]):format(endpoint))
    process:wait_for "waiting"
    support.python([[
import sys, time, zmq
time.sleep(0.3)
socket = zmq.Context().socket(zmq.PULL)
socket.connect(sys.argv[1])
socket.recv()]], { args = { endpoint } })
    assert.equal(0, process:wait().status, process.stderr)
    assert.equal("sent\n", process.stdout)
  end)

  it("keeps the old script running when a reload never ends", function()
    local text = 'local weir = require "weir"; weir.source("in", { from = weir.stdin(), format = "json", '
      .. 'fields = { x = "int" } }):sink "out"\n'
    local process = support.start(text, { stdin = true })
    process:write { { x = 1 } }
    process:wait_rows(1)
    process.folder:write("script.lua", text .. "while true do end")
    process:signal "hup"
    process:wait_for "script.lua:2: loading the script took more than 10 s"
    process:write { { x = 2 } }
    assert.rows({ { x = 1 }, { x = 2 } }, process:wait_rows(2))
  end)

  it("leaves coroutines working as in Lua", function()
    local run = support.run(script("", [[
      local next_value = coroutine.wrap(function(a) error(coroutine.yield(a + 1), 0) end)
      local paused = coroutine.create(coroutine.yield)
      io.stderr:write(next_value(1), " ", select(2, pcall(next_value, "x")),
        " ", select(3, coroutine.resume(paused, 3, 4)), " ", tostring(coroutine.close(paused)))]]))
    assert.contains(run.stderr, "2 x 4 true")
  end)
end)

describe("the limit on the Lua heap", function()
  for what, body in pairs {
    ["a growing table"] = "local t = {} while true do t[#t + 1] = {} end",
    ["a growing string"] = 'local s = "x" while true do s = s .. s end',
    ["one huge string"] = 'local _ = ("x"):rep(1 << 30)',
    ["endless recursion"] = "local function f() return 1 + f() end f()",
  } do
    it("makes " .. what .. " cost one row", function()
      local run = support.run(script('lua_memory = "2M"', body, 'local _ = ("x"):rep(300000)'))
      assert_costs_one_row(run, "script.lua:2: not enough memory in a Lua heap of 2.0 MiB; see `lua_memory`")
    end)
  end

  it("never fails for garbage, also when most of the heap is in use", function()
    local run = support.run([[weir.limits { lua_memory = "2M" }
      local ballast = ("x"):rep(1100000)
      weir.source("in", { from = weir.stdin(), format = "json", fields = { x = "int" } })
        :filter(function(r) return #("y"):rep(r.x % 100 == 0 and 100000 or 1024 + r.x % 500) < #ballast end)
        :sink("out", { to = weir.discard() })]], { stdin = (('{"x":1}\n'):rep(99) .. '{"x":100}\n'):rep(1000) })
    assert.equal(0, run.status, run.stderr)
    assert.equal(100000, run.stats.sinks.out.written)
  end)

  it("does not hold for a list of rows while the script loads", function()
    local rows = support.rows([[weir.limits { lua_memory = "1M" }
      local list = {}; for i = 1, 50000 do list[i] = { x = i } end
      weir.source("in", { fields = { x = "int" }, from = weir.rows(list) })
        :group { agg = { weir.count() } }:sink "out"]])
    assert.rows({ { count = 50000 } }, rows)
  end)

  it("refuses a script that holds more from the start", function()
    local refused = support.run('big = ("x"):rep(3 << 20); ' .. script('lua_memory = "2M"', ""))
    assert.equal(2, refused.status)
    assert.contains(refused.stderr, "but `lua_memory` in weir.limits is 2.0 MiB")
  end)
end)

describe("a script", function()
  it("loads no bytecode, by any route", function()
    local run = support.run([[
      print(select(2, load(string.dump(load ""), "dumped", "b")))
      print(select(2, loadfile "binary.lua"))
      print(select(2, pcall(dofile, "binary.lua")))
      print(select(2, pcall(require, "binary")))
      print(load("return x", "text", nil, { x = 1 })(), load "return type"() == type,
        dofile "text.lua", (require "text"))
      ]] .. script("", ""), { files = { ["binary.lua"] = string.dump(load "return 1"), ["text.lua"] = "return 2" } })
    local _, refusals = run.stdout:gsub("attempt to load a binary chunk", "")
    assert.equal(4, refusals)
    assert.contains(run.stdout, "1\ttrue\t2\t2\n")
  end)

  it("cannot end the process with os.exit", function()
    assert_costs_one_row(support.run(script("", "os.exit(0)")), "script.lua:2: os.exit would skip weir's clean stop")
  end)
end)

describe("a child process", function()
  it("inherits only the standard streams", function()
    local run = support.run(script("", [[local held = io.open "script.lua"
      assert(not os.execute "ls -l /proc/self/fd/ | grep -q script.lua")
      assert(not io.popen("ls -l /proc/self/fd/"):read("a"):find "script.lua")
      held:close()]]))
    assert.equal(0, run.status, run.stderr)
  end)
end)
