local support = require "spec.support"

local SOURCE = 'local input = weir.source("in", { fields = { x = "int" }, from = weir.columns { x = { 1, 2, 3 } } }); '

describe(":derive with several fields", function()
  for where, prefix in pairs { natively = "", ["in Lua"] = "os.time();" } do
    it("starts each row with an empty `out`, and may replace a field, " .. where, function()
      local script = SOURCE .. ([[input:derive({ x = "float", odd = "bool?", b = "int" }, function(r, out) %s
        out.b = r.x * 2
        out.x = out.b + r.x
        if r.x %% 2 == 1 then out.odd = true end
      end):sink "out"]]):format(prefix)
      assert.contains(support.check(script).stdout, "runs " .. where)
      assert.equal('{"x":3.0,"b":2,"odd":true}\n{"x":6.0,"b":4,"odd":null}\n{"x":9.0,"b":6,"odd":true}\n',
        support.run(script).stdout)
    end)

    it("rejects a row whose required field is not set, " .. where, function()
      local run = support.run(SOURCE .. ([[input:derive({ a = "int", b = "int" }, function(r, out) %s
        out.a = 1
        if r.x ~= 2 then out.b = r.x end
      end):select { "b" }:sink "out"]]):format(prefix))
      assert.same({ { b = 1 }, { b = 3 } }, run.rows)
      assert.contains(run.rejects[1].detail, "`b` is missing")
    end)
  end

  it("refuses a name that it does not declare, and a function without `out`", function()
    assert.contains(support.mistake(SOURCE .. 'input:derive({ mid = "int" }, function(r, o) o.mdi = 1 end):sink "out"'),
      "`mdi` is no new field of this :derive")
    assert.contains(support.mistake(SOURCE .. 'input:derive({ mid = "int" }, function(r) return {} end):sink "out"'),
      "function(row, out)")
  end)
end)

describe("a chain of :derive", function()
  it("gives each branch its own fields, and a reject the row as it came", function()
    local run = support.run(SOURCE .. [[
      local function plus(name, n) return function(r) return r[name] + n end end
      local trunk = input:derive("a", "int", plus("x", 10)):filter(function(r) return r.x > 1 end)
        :derive("b", "string(40)", function(r) assert(r.x ~= 2); return r.a end):derive("c", "int", plus("a", 10))
      local left = trunk:derive("d", "int", plus("c", 1)):derive("a", "int", plus("d", 1))
        :derive("e", "int", plus("a", 1))
      trunk:derive("d", "int", plus("c", 100)):sink("right", { to = weir.file "right.jsonl" })
      left:sink "out"]])
    assert.same({ { x = 3, a = 25, b = "13", c = 23, d = 24, e = 26 } }, run.rows)
    assert.equal('{"x":3,"a":13,"b":"13","c":23,"d":123}\n', run.folder:read "right.jsonl")
    assert.same({ x = 2, a = 12 }, run.rejects[1].record)
  end)
end)
