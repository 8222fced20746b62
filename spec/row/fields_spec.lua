local script = require "spec.row.script"
local support = require "spec.support"

describe(":derive", function()
  it("adds a field after the others, and replaces one in its place with another type", function()
    local run = script.run(
      { { t = 1, a = 2, z = "x" } },
      'a = "int", z = "string(1)"',
      [[
      :derive("b", "float", function(r) return r.a * 2 end)
      :derive("a", "string(20)?", function(r) return r.z:rep(r.a) end)]]
    )
    assert.equal('{"t":1,"a":"xx","z":"x","b":4.0}\n', run.stdout)
  end)

  it("rejects a row whose value does not fit, or whose function fails, and no other", function()
    local rows = {}
    for t = 1, 600 do
      rows[t] = { t = t }
    end
    local run = script.run(
      rows,
      "",
      [[:derive("n", "int", function(r)
      if r.t == 3 then return 0.5 elseif r.t == 256 then return nil elseif r.t == 600 then error "no" end
      return r.t
    end)]]
    )
    assert.same({ type = 1, missing = 1, error = 1 }, run.rejected)
    assert.equal(597, #run.rows)
    assert.same(script.column(run.rows, "t"), script.column(run.rows, "n"))
  end)

  it("handles rows too wide for a whole batch", function()
    local rows = {}
    for t = 1, 300 do
      rows[t] = { t = t }
    end
    local got = script.rows(rows, "", ':derive("s", "string(9000)", function(r) return "n" .. r.t end)')
    assert.rows({ { t = 1, s = "n1" }, { t = 300, s = "n300" } }, { got[1], got[300] })
  end)

  it("refuses to replace the time field, also under a new name", function()
    assert.contains(script.mistake("", ':derive("t", "int", print)'), "cannot replace `t`, the stream's time")
    assert.contains(script.mistake("", ':select { at = "t" }:derive("at", "int", print)'), "cannot replace `at`")
  end)

  it("asks for a type", function() assert.contains(script.mistake("", ':derive("x", print)'), "needs a type") end)
end)

describe(":select", function()
  local ROWS, FIELDS = { { t = 1, a = 2, b = "x" }, { t = 12, a = 3 } }, 'a = "int", b = "string(4)?"'

  it("keeps, orders, repeats and renames", function()
    local run = script.run(ROWS, FIELDS, ':select { "b", { first = "a" }, "t", z = "a", y = "b" }')
    assert.equal('{"b":"x","first":2,"t":1,"y":"x","z":2}\n{"b":null,"first":3,"t":12,"y":null,"z":3}\n', run.stdout)
  end)

  it("leaves rows their time when its field goes, and frees the name", function()
    local rows = script.rows(
      ROWS,
      FIELDS,
      ':select { t = "a" }:derive("t", "int", function(r) return -r.t end):throttle { every = 5 }'
    )
    assert.rows({ { t = -2 }, { t = -3 } }, rows)
  end)

  it("names its mistakes", function()
    assert.contains(script.mistake('price = "int"', ':select { "pricee" }'), "did you mean `price`?")
    assert.contains(script.mistake(FIELDS, ':select { "a", a = "b" }'), "two fields would be called `a`")
    assert.contains(script.mistake(FIELDS, ":select {}"), "at least one field")
    assert.contains(script.mistake(FIELDS, ':select("a", "b")'), "must be a table")
  end)
end)

describe(":each", function()
  it("gets plain tables, and an error costs one row", function()
    local run = support.run(script.source("s") .. [[:each(function(r)
      assert(r.t ~= 2, "not two")
      io.stderr:write("saw ", r.t, " ", tostring(r.other), "\n")
    end)]], { files = { ["s.jsonl"] = { { t = 1 }, { t = 2 }, { t = 3 } } } })
    assert.contains(run.stderr, "saw 1 nil")
    assert.contains(run.stderr, "saw 3 nil")
    assert.same({ error = 1 }, run.rejected)
    assert.contains(run.rejects[1].detail, "script.lua:2: not two")
  end)
end)

describe(":number and :slice", function()
  local ROWS = {}
  for t = 1, 700 do
    ROWS[t] = { t = 10 * t }
  end

  it("count from 1 across batches, with both ends included", function()
    local rows = script.rows(ROWS, "", ':number "n":slice(255, 514):number "m"')
    assert.equal(260, #rows)
    assert.rows({ { t = 2550, n = 255, m = 1 }, { t = 5140, n = 514, m = 260 } }, { rows[1], rows[260] })
  end)

  it(
    "runs to the end without a last position",
    function() assert.rows({ { t = 6990 }, { t = 7000 } }, script.rows(ROWS, "", ":slice(699)")) end
  )

  it("names their mistakes", function()
    assert.contains(script.mistake("", ":slice(0, 3)"), "must be 1 or more")
    assert.contains(script.mistake("", ":slice(3, 2)"), "must be 3 or more")
    assert.contains(script.mistake("", ':number "t"'), "two fields would be called `t`")
  end)
end)
