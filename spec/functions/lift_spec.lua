local support = require "spec.support"

local SOURCE = 'local input = weir.source("in", { fields = { x = "int", s = "string" }, '
  .. 'from = weir.columns { x = { -1, -2, -3, -4 }, s = { "a", "B", "c", "D" } } }); '

describe("weir check", function()
  it("says that a function which only computes is native", function()
    local checked = support.check(SOURCE .. [[local limits = { low = 2 }
      local function above(name) return function(r) return math.abs(r[name]) > limits.low end end
      input:filter(above "x"):sink "out"]])
    assert.contains(checked.stdout, "native")
  end)

  it("keeps rows in batches while no handler can change what a native function reads", function()
    local function plan(handler)
      return support.check(SOURCE .. ([[local limit, settings, counts, out = 2, { low = 1 }, {}, weir.output("out", {})
        input:filter(function(r) return math.abs(r.x) > limit + settings.low end):each(function(r) %s end)]])
        :format(handler)).stdout
    end
    assert.not_contains(plan "counts[r.s] = math.abs(r.x) + limit; print(r.s:upper()); out:send(r)", "one at a time")
    assert.contains(plan "settings[r.s] = r.x", "one at a time")
  end)

  -- Both functions stay in Lua. A case gives their bodies, what they share if anything, and a timer's body.
  for _, case in ipairs {
    { "a = a + 1", "b = b + 1" },
    { "t[r.s] = 1", "u[r.s] = 1; print(r.x)" },
    { "t[r.s] = limits[r.s]", "table.insert(u, limits[r.s] or config.high)" },
    { "config.low = 1", "b = config.high" },
    { "x = 1", "y = weir.json.encode(r)" },
    { "left:send(r)", "right:send(r)" },
    { "a = a + 1", "b = b + 1", timer = "a = 0" },
    { "a = a + 1", "b = a", "a" },
    { "x = 1", "b = x", "x" },
    { "t[r.s] = 1", "b = t.a", "t.a" },
    { "table.insert(t, 1)", "b = #t", "t" },
    { "local mine = config; mine.high = 2", "b = config.high", "config.high" },
    { "config.inner.n = 1", "b = inner.n", "config.inner.n" },
    { "bump()", "b = a", "a" },
    { "print(1)", "print(2)", "print" },
    { "a = math.random()", "b = math.random()", "math.random" },
    { "left:send(r)", "left:send(r)", "left.send" },
    { 'weir.state("s").n = 1', "b = kept.n", "weir.state.s.n" },
    { 'load("x = 1")()', "b = 1", "load" },
    { "t[r.s] = 1", "b = u.a", "u.a", timer = "t = u" },
  } do
    it(("says whether `%s` and `%s` share anything, with the timer `%s`"):format(case[1], case[2], case.timer),
    function()
      local said = support.check(SOURCE .. ([[local a, b, t, u, limits, inner = 0, 0, {}, {}, { a = 1 }, {}
        local config, kept, left = { high = 1, inner = inner }, weir.state "s", weir.output("l", {})
        local right = weir.output("r", { to = weir.discard() })
        local function bump() a = a + 1 end; weir.every("1s", function() %s end)
        input:filter(function(r) %s end)
          :each(function(r) %s end)]]):format(case.timer or "", case[1], case[2])).stdout
      assert.contains(said, "total memory")
      assert.equal(case[3], said:match "the functions at script.lua:5 and script.lua:6 may share `(.-)`")
    end)
  end

  it("stops looking into very many tables, and then assumes that they are shared", function()
    local checked = support.check(SOURCE .. [[weir.limits { lua_memory = "64M" }
      local many, count = {}, 0; for i = 1, 110000 do many[i] = {} end
      input:filter(function(r) count = #many[r.x] end):each(function(r) print(many[r.x]) end)]])
    assert.contains(checked.stdout, "may share `many`")
  end)

  for body, why in pairs {
    ["for _ = 1, r.x do end"] = "it has a loop (script.lua:2)",
    ["while r.x > 0 do end"] = "it has a loop (script.lua:2)",
    ["print(r.x)"] = "it calls `print` (script.lua:2)",
    ["return weir.sum 'x'"] = "it calls `type` (",
    ["return math.random() > 0.5"] = "it calls `math.random` (script.lua:2)",
    ["return r.s:rep(2)"] = "it calls `string.rep` (script.lua:2)",
    ["count = count + 1"] = "it assigns to `count` (script.lua:2)",
    ["last = r.x"] = "it assigns to `last` (script.lua:2)",
    ["return seen[r.s]"] = "it looks up a key in `seen`, which is empty (script.lua:2)",
    ["return r.s:find(r.s)"] = "it has a pattern that is no constant or plain variable (script.lua:2)",
    ["return r.s:find '%b()'"] = "it has `%b` in a pattern (script.lua:2)",
    ["return r.s:find '[a'"] = "it has a malformed pattern (script.lua:2)",
    ["return os.date('%H', r.x)"] = "it calls `os.date` for a local time",
    ["return os.date '!%H'"] = "it reads the clock",
    ["return r.s + 1"] = "it uses text as a number (script.lua:2)",
    ["r.x = 1"] = "it assigns to its row",
    ["return r.x > treshold"] = "it would raise an error for every row as things stand, where `treshold` is nil",
    ["if r.x > 0 then error('is ' .. seen) end"] = "it uses a table or a function as text (script.lua:2)",
    ["return {}"] = "it makes a table (script.lua:2)",
  } do
    it("names what keeps `" .. body .. "` in Lua", function()
      local script = SOURCE .. ('local count, seen = 0, {}; input:filter(function(r)\n%s\nend):sink "out"'):format(body)
      assert.contains(support.check(script).stdout, why)
    end)
  end
end)

describe("a native function", function()
  -- `change` runs in a handler, after the second row.
  local function results(setup, expression, change)
    local script = SOURCE .. ([[%s
      input:derive("v", "string?", function(r) return %s end):each(function(r)
        io.write(tostring(r.v), " ")
        if r.x == -2 then %s end
      end)]]):format(setup, expression, change)
    assert.contains(support.check(script).stdout, "native")
    return support.run(script).stdout
  end

  for what, case in pairs {
    ["an upvalue"] = { "local k = 1", "r.x * k", "k = 10", "-1 -2 -30 -40 " },
    ["an upvalue that becomes a float"] = { "local k = -9", "r.x > k and 1 or 0", "k = -3.5", "1 1 1 0 " },
    ["an upvalue that was nil"] = { "local k", "k or r.s", "k = 7", "a B 7 7 " },
    ["text in an upvalue"] = { 'local k = "a"', "k", 'k = ("b"):rep(2); collectgarbage()', "a a bb bb " },
    ["a boolean"] = { "local k = false", "k and r.x or 0", "k = true", "0 0 -3 -4 " },
    ["a flag that guards what is not native"] = { "local k = false", "k and r.s:rep(2) or r.s", "k = true",
                                                  "a B cc DD " },
    ["what a method reads"] = { "local t = { k = 1 }; function t:times(x) return self.k * x end", "t:times(r.x)",
                                "t.k = 10", "-1 -2 -30 -40 " },
    ["a global"] = { "k = 1", "r.x * k", "k = 10", "-1 -2 -30 -40 " },
    ["a global set through _G"] = { "k = 1", "r.x * k", '_G[("K"):lower()] = 10', "-1 -2 -30 -40 " },
    ["a table's entry"] = { "local t = { a = { k = 1 } }", "r.x * t.a.k", "t.a.k = 10", "-1 -2 -30 -40 " },
    ["an entry set by rawset"] = { "local t = { k = 1 }", "r.x * t.k", 'rawset(t, "k", 10)', "-1 -2 -30 -40 " },
    ["an entry under a computed key"] = { "local t = { B = 1 }", "r.x * t.B", "t[r.s] = 10", "-1 -2 -30 -40 " },
    ["an entry of a table that is put in another"] = { "local t, u = { k = 1 }, {}", "r.x * t.k",
      'u.t = t; u.t[("K"):lower()] = 10', "-1 -2 -30 -40 " },
    ["a list"] = { "local t = { 1 }", "r.x * t[1]", "table.insert(t, 1, 10)", "-1 -2 -30 -40 " },
    ["a whole table"] = { "local t = { k = 1 }", "r.x * t.k", "t = { k = 10 }", "-1 -2 -30 -40 " },
    ["a new metatable"] = { "local t = {}", "t.k or 0", "setmetatable(t, { __index = { k = 7 } })", "0 0 7 7 " },
    ["the name of a field"] = { 'local k = "x"', "r[k]", 'k = "s"', "-1 -2 c D " },
    ["an entry that is looked up"] = { "local t = { a = 1, c = 2 }", "t[r.s]", "t.c, t.D = 5, 6", "1 nil 5 6 " },
    ["the kind of such an entry"] = { "local t = { a = 1 }", "t[r.s]", 't.c = "x"', "1 nil x nil " },
    ["a nested entry that is looked up"] = { "local n = { v = 1 }; local t = { a = n, c = n }", "t[r.s] and t[r.s].v",
                                             "n.v = 2", "1 nil 2 nil " },
    ["a table that is looked into"] = { "local t = { a = 1 }", "t[r.s]", "t = { D = 4 }", "1 nil nil 4 " },
    ["its metatable"] = { "local t = { a = 1 }", "t[r.s]", "setmetatable(t, { __index = { c = 3 } })", "1 nil 3 nil " },
    ["a pattern"] = { 'local p = "%l"', "r.s:match(p)", 'p = "%u"', "a nil nil D " },
    ["a string's method"] = { "", "r.s:upper()", "string.upper = string.lower", "A B c d " },
    ["a math function"] = { "", "math.abs(r.x)", "math.abs = function() return 0 end", "1 2 0 0 " },
    ["a helper"] = { "local function f(x) return -x end", "f(r.x)", "f = tostring", "1 2 -3 -4 " },
    ["a helper's upvalue"] = { "local k = 1; local function f() return k end; function set() k = 7 end", "f()", "set()",
                               "1 1 7 7 " },
    ["what an output's format assigns"] = { [[local k = 1
      local out = weir.output("out", { to = weir.discard(), format = function() k = 7; return "" end })]], "k",
      "out:send {}", "1 1 7 7 " },
    ["what a coroutine assigns"] = { "local k = 1; local go = coroutine.wrap(function() k = 7 end)", "k", "go()",
                                     "1 1 7 7 " },
  } do
    it("sees a change of " .. what .. " from the next row on", function()
      assert.equal(case[4], results(case[1], case[2], case[3]))
    end)
  end

  for guard, message in pairs {
    ['if r.x == -2 then error("bad " .. r.s .. r.x) end'] = "script.lua:1: bad B-2",
    ['if r.x == -2 then error(("bad %s"):format(r.s), 0) end'] = ": bad B",
    ['if r.x == -2 then error(string.format("bad %s", tostring(r.x))) end'] = "script.lua:1: bad -2",
    ['if r.x == -2 then error(r["" .. "s"]) end'] = false,
    ['assert(r.x ~= -2, "bad")'] = "bad",
    ["if r.x == -2 then error() end"] = "error",
  } do
    it("rejects one row with Lua's message for " .. guard, function()
      local script = SOURCE .. ('input:filter(function(r) %s; return true end):select { "x" }:sink "out"'):format(guard)
      assert.contains(support.check(script).stdout, message and "native" or "Lua")
      local run = support.run(script)
      assert.same({ { x = -1 }, { x = -3 }, { x = -4 } }, run.rows)
      assert.contains(run.stderr, message or "script.lua:1: B")
    end)
  end

  for _, expression in ipairs { "math.rad(r.x * 7)", "math.deg(r.x / 7)", "math.log(-r.x, nil)", "math.atan(r.x, nil)",
                                "math.max(assert(r.x, -2.5))" } do
    it("gives what Lua gives for " .. expression, function()
      local script = SOURCE .. ('input:derive("v", "float", function(r) return %s end):sink "out"'):format(expression)
      assert.contains(support.check(script).stdout, "native")
      local rows, in_lua = support.rows(script), load("local r = ...; return " .. expression)
      assert.equal(4, #rows)
      for _, row in ipairs(rows) do assert.equal(in_lua(row), row.v) end
    end)
  end

  for what, case in pairs {
    ["takes a branch that it never had"] = { "local on", "if on then last = r.x end", 'on = "yes"' },
    ["calls another helper"] = { "local function note() end", "note(r.x)", "note = function(x) last = x end" },
  } do
    it("keeps the order of rows when a timer has it go to Lua, where it " .. what, function()
      local weir = support.start(([[local last = 0; %s
        weir.every("10ms", function() %s; io.stderr:write "changed\n" end)
        weir.source("in", { from = weir.stdin(), format = "json", fields = { x = "int" } })
          :filter(function(r) %s; return true end)
          :derive("last", "int", function() return last end):sink "out"]]):format(case[1], case[3], case[2]),
        { stdin = true })
      weir:wait_for("changed"):write '{"x":1}\n{"x":2}\n{"x":3}\n'
      assert.same({ { x = 1, last = 1 }, { x = 2, last = 2 }, { x = 3, last = 3 } }, weir:wait_rows(3))
    end)
  end

  for _, body in ipairs { "return s.since > 0", "if r.x > 0 then s.since = 0.5 end" } do
    it("and the same in Lua leave a state's time unrounded with: " .. body, function()
      for _, prefix in ipairs { "", "os.time();" } do
        local rows = support.rows(SOURCE .. ([[input:scan({ state = { since = "time(s)" },
          initial = { since = "2024-01-01T00:00:00.123456789Z" } }, function(s, r) %s %s end)
          :sink("out", { times = "text" })]]):format(prefix, body))
        assert.equal("2024-01-01T00:00:00.123456789Z", rows[4].since)
      end
    end)
  end

  it("does not take a replaced math function for the real one", function()
    local rows = support.rows(SOURCE .. [[math.sqrt, math.ceil = math.abs, function() return 100 end
      input:slice(4, 4):derive("v", "int", function(r) return math.sqrt(r.x) + math.ceil(r.x) end):sink "out"]])
    assert.equal(104, rows[1].v)
  end)

  for what, body in pairs {
    ["its own code may add"] = "if on then r.extra = 0 end; if r.x > 0 then return r.extra end; return r.x",
    ["a helper reads behind a flag"] = "return prices:of(r)",
  } do
    it("is not refused for a name that " .. what, function()
      local rows = support.rows(SOURCE .. ([[local on, prices = false, { uses_mid = false }
        function prices:of(r) if self.uses_mid then return r.mid end return r.x end
        input:derive("v", "int", function(r) %s end):sink "out"]]):format(body))
      assert.equal(-4, rows[4].v)
    end)
  end

  it("leaves to Lua the rows whose text is too long for it", function()
    local script = SOURCE .. [[local long = ("x"):rep(70000)
      input:derive("v", "int", function(r) return #(r.x % 2 == 0 and long .. r.s or r.s .. r.s) end):sink "out"]]
    assert.contains(support.check(script).stdout, "native")
    local rows = support.rows(script)
    assert.same({ 2, 70001, 2, 70001 }, { rows[1].v, rows[2].v, rows[3].v, rows[4].v })
  end)

  it("leaves a pattern that backtracks for long to Lua, and so to the limit on a call", function()
    local script = SOURCE .. [[weir.limits { call = "50ms" }; local long, slow = ("a"):rep(300), ("a*"):rep(30) .. "b"
      input:filter(function(r) return long:find(slow) end):sink "out"]]
    assert.contains(support.check(script).stdout, "native")
    assert.contains(support.run(script).stderr, "a call is past its time")
  end)

  it("serves as a sink's format", function()
    local script = SOURCE .. [[
      input:sink("out", { format = function(r) return ("%s=%.1f;"):format(r.s, r.x / 2) end })]]
    assert.contains(support.check(script).stdout, "native")
    assert.equal("a=-0.5;B=-1.0;c=-1.5;D=-2.0;", support.run(script).stdout)
  end)

  it("leaves recursion to Lua", function()
    local rows = support.rows(SOURCE .. [[local function sum(n) return n == 0 and 0 or n + sum(n + 1) end
      input:slice(4, 4):derive("v", "int", function(r) return sum(r.x) end):sink "out"]])
    assert.equal(-10, rows[1].v)
  end)

  it("leaves a function of very many branches to Lua", function()
    local branches = {}
    for i = 1, 300 do branches[i] = ("if r.x %% %d == 0 or r.s == '%d' then n = n + 1 end"):format(i, i) end
    local rows = support.rows(SOURCE .. ([[input:slice(4, 4):derive("v", "int", function(r) local n = 0
      %s return n end):sink "out"]]):format(table.concat(branches, "\n")))
    assert.equal(3, rows[1].v)
  end)
end)
