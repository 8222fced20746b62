local script = require "spec.row.script"
local support = require "spec.support"

local FIELDS = 'id = "int", n = "int?", x = "float?", short = "string(4)?", long = "string(12)?", flag = "bool?"'
local VALUES = {
  n = { math.mininteger, -1, 0, 1, 7, math.maxinteger },
  x = { -1e300, -2.5, -0.0, 0.0, 1e-300, 2.5 },
  short = { "a", "ab", "abcd", "b", "é" },
  long = { "abcdefgh", "abcdefgh1", "abcdefgh2", "abc", "z" },
  flag = { true, false },
}
local NAMES = { "n", "x", "short", "long", "flag" }

local function random_rows(random, count)
  return script.random_rows(random, count, function(row, i)
    row.id = i
    for _, name in ipairs(NAMES) do
      if random:chance(0.8) then row[name] = random:pick(VALUES[name]) end
    end
  end)
end

local function precedes_by(keys)
  return function(a, b)
    for _, key in ipairs(keys) do
      local minus, name = key:match "^(%-?)(.*)"
      local x, y = a[name], b[name]
      if x ~= y then
        if x == nil or y == nil then return y == nil end
        return (type(x) == "boolean" and y or type(x) ~= "boolean" and x < y) ~= (minus == "-")
      end
    end
    return false
  end
end

local function ids(rows, limit) return table.move(script.column(rows, "id"), 1, limit or #rows, 1, {}) end

describe(":sort", function()
  it("agrees with brute force on any fields, directions and limit", function()
    for seed = 1, 30 do
      local random, keys = support.random(seed), {}
      local rows, limit = random_rows(random, random:pick { 0, 1, 5, 400 }), random:pick { false, 1, 3, 50 }
      for i = 1, random:int(1, 3) do
        keys[i] = random:pick { "", "-" } .. random:pick(NAMES)
      end
      local step = (':sort { by = { "%s" }, %s }'):format(
        table.concat(keys, '", "'),
        limit and "limit = " .. limit or "max_rows = 400"
      )
      assert.same(ids(script.sorted(rows, precedes_by(keys)), limit), ids(script.rows(rows, FIELDS, step)), step)
    end
  end)

  it("is stable with a comparator", function()
    local rows = random_rows(support.random(1), 500)
    local expected = script.sorted(rows, function(a, b) return a.id % 7 > b.id % 7 end)
    for bound, limit in pairs { ["max_rows = 500"] = 500, ["limit = 90"] = 90 } do
      local step = (":sort { compare = function(a, b) return a.id %% 7 > b.id %% 7 end, %s }"):format(bound)
      assert.same(ids(expected, limit), ids(script.rows(rows, FIELDS, step)))
    end
  end)

  it("rejects just the rows on which a comparator fails, and sorts the others", function()
    local rows, good = random_rows(support.random(2), 300), {}
    for _, row in ipairs(rows) do
      good[#good + 1] = row.n and row or nil
    end
    for bound, limit in pairs { ["max_rows = 300"] = #good, ["limit = 9"] = 9 } do
      local run =
        script.run(rows, FIELDS, (":sort { compare = function(a, b) return a.n < b.n end, %s }"):format(bound))
      assert.same(ids(script.sorted(good, precedes_by { "n" }), limit), ids(run.rows))
      assert.same({ error = #rows - #good }, run.rejected)
    end
  end)

  it("accounts for every row when a comparator answers or fails at random", function()
    local run = script.run(
      random_rows(support.random(3), 1000),
      FIELDS,
      [[:sort { max_rows = 1000, compare = function()
      assert(math.random(50) > 1)
      return math.random(2) == 1
    end }]]
    )
    local seen = ids(run.rows)
    for _, reject in ipairs(run.rejects) do
      table.insert(seen, reject.record.id)
    end
    table.sort(seen)
    assert.same(ids(random_rows(support.random(3), 1000)), seen)
  end)

  it("makes few comparisons for a limit, even when every row is the best so far", function()
    local rows = {}
    for t = 1, 5000 do
      rows[t] = { t = t }
    end
    local got = script.rows(
      rows,
      "",
      [[
      :sort { limit = 64, compare = function(a, b) calls = (calls or 0) + 1 return a.t > b.t end }
      :derive("calls", "int", function() return calls end)]]
    )
    assert.equal(5000, got[1].t)
    assert.is_true(got[1].calls < 5000 * 10)
  end)

  it("rejects the rows past `max_rows`", function()
    local run = script.run({ { t = 1 }, { t = 2 }, { t = 3 } }, "", ':sort { by = "-t", max_rows = 2 }')
    assert.rows({ { t = 2 }, { t = 1 } }, run.rows)
    assert.contains(run.rejects[1].detail, "raise `max_rows` (now 2)")
  end)

  it("gives each window's first rows as it closes, and keeps time for the steps after it", function()
    local process = support.start(
      [[
      weir.source("s", { from = weir.stdin(), format = "json", fields = { t = "int", k = "int" },
                         time = "t", lateness = 0 })
        :tumble { size = 10, by = "k", max_keys = 9, agg = { n = weir.count() } }
        :sort { by = { "-n", "k" }, limit = 2, scope = "window" }
        :throttle { every = 5, by = "k", max_keys = 9 }
        :select { "k", "n" }
        :sink "out"]],
      { stdin = true }
    )
    process:write { { t = 1, k = 3 }, { t = 2, k = 2 }, { t = 3, k = 1 }, { t = 4, k = 3 }, { t = 10, k = 2 } }
    assert.rows({ { k = 3, n = 2 }, { k = 1, n = 1 } }, process:wait_rows(2))
    process:close_stdin()
    assert.rows({ { k = 3, n = 2 }, { k = 1, n = 1 }, { k = 2, n = 1 } }, process:wait().rows)
  end)

  it("names its mistakes", function()
    assert.contains(script.mistake("", ':sort { by = "t" }'), "needs `limit`")
    assert.contains(script.mistake("", ":sort { limit = 1 }"), "one of `by` and `compare`")
    assert.contains(script.mistake(FIELDS, ':sort { by = "-lnog", limit = 1 }'), "did you mean `long`?")
    assert.contains(script.mistake("", ':sort { by = "t", limit = 1, scope = "window" }'), "needs a :tumble")
    assert.contains(script.mistake("", ':sort { by = "t", limit = 1 }:throttle { every = 1 }'), "out of time order")
  end)
end)
