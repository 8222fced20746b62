local support = require "spec.support"

-- On one line, so that what follows is on lines 1, 2, ...
local SOURCE = 'local input = weir.source("in", { fields = { price = "int", note = "string?" }, '
  .. 'from = weir.rows { { price = 1, note = "a" }, { price = 2 }, { price = 3, note = "c" } } }); '

local function details(run)
  local list = {}
  for i, reject in ipairs(run.rejects) do list[i] = reject.detail end
  return list
end

describe("a row in a function", function()
  it("can be kept", function()
    local run = support.run(SOURCE .. [[local kept = {}
      input:filter(function(r) kept[#kept + 1] = r; return r.price == 3 end)
        :each(function() print(kept[1].price, kept[1].note, kept[2].price, kept[2].note) end)]])
    assert.equal("1\ta\t2\tnil\n", run.stdout)
  end)

  it("can be kept by a closure", function()
    local run = support.run(SOURCE .. [[local first
      input:each(function(r) first = first or function() return r.price end; print(first()) end)]])
    assert.equal("1\n1\n1\n", run.stdout)
  end)

  it("shows no value of the row before", function()
    local run = support.run(SOURCE .. [[input:each(function(r) print(r.note) end)
      input:each(function(r) print(r.mark); r.mark = true end)]])
    assert.equal("a\nnil\nnil\nnil\nc\nnil\n", run.stdout)
  end)

  it("is a plain table in :each", function()
    local run = support.run(SOURCE .. "input:slice(1, 1):each(function(r) print(getmetatable(r), r.other) end)")
    assert.equal("nil\tnil\n", run.stdout)
  end)

  it("is not changed for later steps by an assignment", function()
    local rows = support.rows(SOURCE .. [[
      input:filter(function(r) r.price, r.twice = 0, r.price * 2; return r.twice == 4 end):sink "out"]])
    assert.rows({ { price = 2 } }, rows)
  end)

  it("keeps all digits of a time, and tells integers from floats", function()
    local run = support.run([[
      weir.source("in", { from = weir.stdin(), format = "json",
                          fields = { ns = "time(ns)", s = "time(s)", x = "float" } })
        :each(function(r) print(r.ns, r.s, r.x) end)]],
      { stdin = '{"ns":1700000000123456789,"s":3,"x":3}\n{"ns":0,"s":2.5,"x":0}\n' })
    assert.equal("1700000000123456789\t3\t3.0\n0\t2.5\t0.0\n", run.stdout)
  end)
end)

describe("a name that is no field", function()
  it("is a mistake before the first message", function()
    assert.contains(support.mistake(SOURCE .. [[input:filter(function(r)
      print(r.price)
      return r.prise > 1 end):sink "out"]]), "script.lua:3: `prise` is no field; did you mean `price`?")
  end)

  it("is a mistake in a helper too", function()
    assert.contains(support.mistake(SOURCE .. [[local function cost(row) return row.prise end
      input:filter(function(r) return cost(r) > 1 end):sink "out"]]), "script.lua:1: `prise` is no field")
  end)

  it("is a mistake when it is written to a scan's state", function()
    assert.contains(support.mistake(SOURCE .. [[input:scan({ state = { total = "int?" } },
      function(state, r) state.totl = r.price end):sink "out"]]),
      "script.lua:2: `totl` is no field of the state; did you mean `total`?")
  end)

  it("costs the row when it is computed", function()
    local run = support.run(SOURCE .. [[input:filter(function(r)
      return r[r.price == 2 and "prise" or "price"] end):sink "out"]])
    assert.equal(2, #run.rows)
    assert.same({ "script.lua:2: `prise` is no field; did you mean `price`?" }, details(run))
  end)

  it("costs the row, and leaves the state, when a computed one is written", function()
    local run = support.run(SOURCE .. [[input:scan({ state = { total = "int" }, initial = { total = 0 } },
      function(s, r) s.total = s.total + r.price
      s[r.note or "total"] = s.total end):select { "total" }:sink "out"]])
    assert.rows({ { total = 2 } }, run.rows)
    assert.contains(details(run)[1], "script.lua:3: `a` is no field of the state")
  end)

  it("is allowed where the script has assigned it or catches the error", function()
    assert.equal(3, #support.rows(SOURCE .. [[local function enrich(row) row.tax = 1 end
      input:filter(function(r) enrich(r); return r.tax end)
        :filter(function(r) return not pcall(function() return r.other end) end)
        :filter(function(r) for i = 1, 2 do if i == 2 then return r.tax end enrich(r) end end)
        :filter(function(r) r = { other = true }; return r.other end)
        :sink "out"]]))
  end)
end)

describe("an error in a function", function()
  for what, case in pairs {
    ["text"] = { 'error "boom"', "script.lua:2: boom" },
    ["text without a place"] = { 'error("boom", 0)', "script.lua:2: boom" },
    ["text with a time in it"] = { 'error("at 10:30: boom", 0)', "script.lua:2: at 10:30: boom" },
    ["a failed assertion"] = { "assert(false)", "script.lua:2: assertion failed!" },
    ["a table"] = { "error {}", "script.lua:2: error with a table value" },
    ["an object"] = { 'error(setmetatable({}, { __tostring = function() return "boom" end }))', "script.lua:2: boom" },
    ["a missing value"] = { "return #r.note", "script.lua:2: attempt to get length of a nil value (field 'note')" },
  } do
    it("costs one row and names its line, when it is " .. what, function()
      local run = support.run(SOURCE .. ([[input:filter(function(r)
        if r.price == 2 then %s end
        return true end):sink "out"]]):format(case[1]))
      assert.same({ error = 1 }, run.rejected)
      assert.same({ case[2] }, details(run))
      assert.equal(2, #run.rows)
    end)
  end
end)

describe("a window in a custom aggregate", function()
  it("is a list of rows", function()
    local rows = support.rows(SOURCE .. [[input:group { max_rows = 9, agg = { all = weir.custom("string", function(w)
      local seen = { #w, w.first_index, tostring(w[0]), tostring(w[#w + 1]) }
      for _, r in ipairs(w) do seen[#seen + 1] = r.price end
      for i in pairs(w) do seen[#seen + 1] = w[i].note or "-" end
      return table.concat(seen, " ") end) } }:sink "out"]])
    assert.rows({ { all = "3 1 nil nil 1 2 3 a - c" } }, rows)
  end)

  it("is an error to use after its call, while its rows can be kept", function()
    local run = support.run(SOURCE .. [[local window, row
      input:group { max_rows = 9, agg = { n = weir.custom("int", function(w) window, row = w, w[2]; return #w end) } }
        :each(function() print(row.price); print(window[1]) end)]])
    assert.equal("2\n", run.stdout)
    assert.contains(details(run)[1], "script.lua:3: a window cannot be used after its call has ended")
  end)
end)

describe("a table that a handler sends", function()
  local function send(expression)
    return support.run(SOURCE .. ([[local out = weir.output("out", { to = weir.stdout() })
      input:slice(1, 1):each(function() out:send(%s) end)]]):format(expression))
  end

  it("has its keys in order, and its lists and numbers as they are", function()
    assert.equal('{"a":[1,2.0,"x"],"b":{"c":true}}\n', send '{ b = { c = true }, a = { 1, 2.0, "x" } }'.stdout)
  end)

  it("has its keys in order when it is large", function()
    local expected = {}
    for i = 1, 500 do expected[i] = ('"k%03d":%d'):format(i, i) end
    local run = send '(function() local t = {} for i = 1, 500 do t[("k%03d"):format(i)] = i end return t end)()'
    assert.equal("{" .. table.concat(expected, ",") .. "}\n", run.stdout)
  end)

  it("cannot hold itself or a function", function()
    assert.contains(send "(function() local t = {}; t.t = t; return t end)()".stderr, "a table holds itself")
    assert.contains(send "{ f = print }".stderr, "a function cannot be written as data")
  end)
end)
