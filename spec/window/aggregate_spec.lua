local helpers = require "spec.window.helpers"
local support = require "spec.support"

local column, rows, run = helpers.column, helpers.rows, helpers.run

describe("aggregates of floats", function()
  it("end at exactly 0 once the other values have gone", function()
    local out = rows("x = { 7.3, 1e-9, 0, 0, 0 }", 'x = "float"',
      ':over { rows = 3, agg = { weir.avg "x", weir.variance "x", weir.stddev "x", weir.skew "x" } }')
    assert.same({ x = 0, x_avg = 0, x_variance = 0, x_stddev = 0 }, out[5])
  end)

  it("skip NaN as a missing value", function()
    local out = rows("x = { 0/0, 0/0, 4, 6 }", 'x = "float?"', ':over { rows = 2, agg = { weir.avg "x" } }')
    assert.same({ false, false, 4, 5 }, column(out, "x_avg"))
  end)

  it("lose nothing to a large common part", function()
    local out = rows("x = { 1e15 + 0.5, 1e15 + 0.25, 1e15 }", 'x = "float"',
      ':group { agg = { weir.stddev "x", weir.slope("x", "row"), weir.skew "x" } }')
    assert.same({ { x_stddev = 0.25, x_slope = -0.25, x_skew = 0 } }, out)
  end)

  it("keep small values in a sum whose large ones cancel", function()
    local out = rows("x = { 1e18, 1, 2, -1e18 }", 'x = "float"', ':group { agg = { weir.sum "x" } }')
    assert.same({ { x_sum = 3 } }, out)
  end)

  it("reject a result that no float holds, and recover when its cause has gone", function()
    local result = run("x = { 1e308, 1e308, 1, 2 }", 'x = "float"', ':over { rows = 2, agg = { weir.sum "x" } }')
    assert.same({ 1e308, 1e308, 3 }, column(result.rows, "x_sum"))
    assert.same({ range = 1 }, result.rejected)
    assert.contains(result.stderr, "`x_sum` is too large for a float")
  end)

  it("find the median between the largest floats", function()
    assert.same({ { x_median = 0 } },
      rows("x = { -1.5e308, 1.5e308 }", 'x = "float"', ':group { max_rows = 2, agg = { weir.median "x" } }'))
  end)

  it("take 0.0 and -0.0 as one value and one key", function()
    local out = rows("x = { 0.0, -0.0 }", 'x = "float"',
      ':group { by = "x", max_keys = 1, max_rows = 2, agg = { weir.count_distinct "x", weir.count() } }')
    assert.same({ { x = 0, x_count_distinct = 1, count = 2 } }, out)
  end)
end)

describe("aggregates of integers", function()
  it("let a sum pass 64 bits on its way, but not in a result", function()
    for _, reach in ipairs { "rows = 3", "range = 2, max_rows = 3" } do
      local values = "t = { 1, 2, 3, 4, 5, 6 }, n = { math.maxinteger, math.maxinteger, math.mininteger, -7, 9, 1 }"
      local result = run(values, 't = "int", n = "int"', (':over { %s, agg = { weir.sum "n" } }'):format(reach))
      assert.same({ math.maxinteger, math.maxinteger - 1, -8, math.mininteger + 2, 3 }, column(result.rows, "n_sum"))
      assert.same({ range = 1 }, result.rejected)
      assert.contains(result.stderr, "`n_sum` is too large for 64 bits")
    end
  end)

  it("average and spread values that no float tells apart", function()
    local out = rows("n = { math.maxinteger, math.maxinteger - 2 }", 'n = "int"',
      ':group { agg = { weir.avg "n", weir.variance "n" } }')
    assert.rows({ { n_avg = 2.0 ^ 63, n_variance = 2.0 } }, out)
  end)

  it("count a bool as 0 or 1, and keep its type where they pick one", function()
    local out = rows("on = { true, false, true, true }", 'on = "bool"',
      ':group { max_rows = 4, agg = { weir.sum "on", weir.avg "on", weir.min "on", weir.mode "on" } }')
    assert.rows({ { on_sum = 3, on_avg = 0.75, on_min = false, on_mode = true } }, out)
  end)
end)

describe("aggregates of times", function()
  it("keep the unit, and a slope keeps the nanoseconds", function()
    local out = rows("t = { 1700000000000000001, 1700000000000000003 }, x = { 1, 2 }", 't = "time(ns)", x = "float"',
      ':group { agg = { weir.min "t", weir.last "t", weir.slope("x", "1us") } }')
    assert.rows({ { t_min = 1700000000000000001, t_last = 1700000000000000003, x_slope = 500.0 } }, out)
  end)
end)

describe("order statistics", function()
  -- Short windows keep a list and long ones a tree, as does any with `mode`.
  for _, case in ipairs { { 1 }, { 3 }, { 1001 }, { 2047 }, { 2049 }, { 1001, has_mode = true } } do
    local length, mode_text = case[1], case.has_mode and ', weir.mode "n"' or ""
    for kind, scale in pairs { int = 1, float = 0.25 } do
      it(("hold over %d rising, falling and scattered %ss%s"):format(length, kind, mode_text), function()
        local random, values = support.random(1), {}
        for i = 1, 6000 do
          values[i] = ((i <= 1500 and i or i <= 3000 and 3000 - i or random:int(1, 900)) - 500) * scale
        end
        local out = rows("n = { " .. table.concat(values, ",") .. " }", ("n = %q"):format(kind),
          (':over { rows = %d, agg = { weir.median "n", weir.count_distinct "n"%s } }'):format(length, mode_text))
        for last = length, #values, 49 do
          local window, counts, distinct, mode = table.move(values, last - length + 1, last, 1, {}), {}, 0, nil
          table.sort(window)
          for _, value in ipairs(window) do
            counts[value], distinct = (counts[value] or 0) + 1, distinct + (counts[value] and 0 or 1)
            if counts[value] > (counts[mode] or 0) then mode = value end
          end
          assert.same({ n = values[last], n_median = window[length // 2 + 1], n_count_distinct = distinct,
                        n_mode = case.has_mode and mode }, out[last])
        end
      end)
    end
  end

  it("take -0.0 and 0.0 as one value in a sliding window, and pass over missing ones", function()
    local out = rows("x = { -0.0, 0.0, 0/0, -1, 0/0, 0/0 }", 'x = "float?"',
      ':over { rows = 2, agg = { n = weir.count_distinct "x", middle = weir.median "x" } }:select { "n", "middle" }')
    assert.same({ { n = 1, middle = 0 }, { n = 1, middle = 0 }, { n = 1, middle = 0 }, { n = 1, middle = -1 },
                  { n = 1, middle = -1 }, { n = 0 } }, out)
  end)
end)

describe("a custom aggregate", function()
  it("costs only the output row when it fails", function()
    local result = run("x = { 1, 2, 3 }", 'x = "int"', [[:over { rows = 2, agg = { weir.sum "x",
      odd = weir.custom("int", function(w) return w[#w].x == 2 and error "no twos" or w[1].x end) } }]])
    assert.same({ { x = 1, odd = 1, x_sum = 1 }, { x = 3, odd = 2, x_sum = 5 } }, result.rows)
    assert.same({ error = 1 }, result.rejected)
    assert.contains(result.stderr, "script.lua:3: no twos")
  end)

  it("has its result checked, and nil is missing", function()
    local result = run("x = { 1, 2, 3 }", 'x = "int"',
      ':over { rows = 1, agg = { y = weir.custom("int", function(w) return ({ 7, 0.5 })[w[1].x] end) } }')
    assert.same({ { x = 1, y = 7 }, { x = 3 } }, result.rows)
    assert.same({ type = 1 }, result.rejected)
  end)

  it("reads its rows in any order", function()
    local out = rows("x = { 1, 2, 3, 4, 5, 6, 7, 8, 9 }", 'x = "int"', [[:group { max_rows = 9, agg = {
      order = weir.custom("string", function(w)
        local read = {}
        for i, at in ipairs { 9, 8, 1, 5, 4, 7, 2, 10, 0 } do read[i] = w[at] and w[at].x or "-" end
        return table.concat(read)
      end) } }]])
    assert.same({ { order = "9815472--" } }, out)
  end)
end)
