local helpers = require "spec.window.helpers"
local support = require "spec.support"

describe("a window of thousands", function()
  local ROWS, AGG = 9000, 'agg = { weir.sum "n", weir.first "t", weir.last "t" }'
  local input, sums = {}, { [0] = 0 }
  for t = 1, ROWS do
    input[t] = { t = t, n = t * t % 1009 }
    sums[t] = sums[t - 1] + input[t].n
  end

  -- `covered(row)` gives the times that an output row's window reaches from and to.
  local function check(step, count, covered)
    local script = ([[weir.source("s", { from = weir.file "in.jsonl", fields = { t = "int", n = "int" },
      time = "t", lateness = 0 }):%s, %s }:sink "out"]]):format(step, AGG)
    local rows = support.json.decode_lines(helpers.output_with_stops(script, input, { 2300, 2900 }))
    assert.equal(count, #rows)
    for i, row in ipairs(rows) do
      local from, to = covered(row)
      from, to = math.max(from, 1), math.min(to, ROWS)
      assert(row.t_first == from and row.t_last == to and row.n_sum == sums[to] - sums[from - 1], "row " .. i)
    end
  end

  for _, rows in ipairs { 1024, 1025, 3500 } do
    it(("slides over %d rows"):format(rows), function()
      check("over { rows = " .. rows, ROWS, function(row) return row.t - rows + 1, row.t end)
    end)
  end

  it("slides over following rows", function()
    check("over { rows = 1100, following = 2200", ROWS, function(row) return row.t - 1099, row.t + 2200 end)
  end)

  it("slides over a range", function()
    check("over { range = 2500, max_rows = 2501", ROWS, function(row) return row.t - 2500, row.t end)
  end)

  it("hops over slices", function()
    check("hop { size = 2500, slide = 1", ROWS + 2499, function(row) return row.window_start, row.window_end - 1 end)
  end)

  it("reaches over cells", function()
    check('grid { dims = { { "t", 1, 9000, preceding = 2100, following = 1100 } }', ROWS,
      function(row) return row.t - 2100, row.t + 1100 end)
  end)
end)

describe("the median, mode and distinct count of a long window agree with a sorted list", function()
  local ROWS = 4000
  local DATA = {
    ["few values"] = function(random) return random:int(1, 12) end,
    ["many values"] = function(random) return random:int(1, 900) end,
    ["values that rise and fall"] = function(_, t) return math.abs(t % 2400 - 1200) end,
  }

  local function place_of(list, value)
    local low, high = 1, #list + 1
    while low < high do
      local middle = (low + high) // 2
      if list[middle] < value then low = middle + 1 else high = middle end
    end
    return low
  end

  local function by_definition(list)
    local mode, most, distinct, repeats = nil, 0, 0, 0
    for i, value in ipairs(list) do
      repeats = value == list[i - 1] and repeats + 1 or 1
      distinct = distinct + (repeats == 1 and 1 or 0)
      if repeats > most then mode, most = value, repeats end
    end
    return { (list[(#list + 1) // 2] + list[#list // 2 + 1]) / 2, mode, distinct }
  end

  for name, make in pairs(DATA) do
    it("on " .. name, function()
      local random, input, t = support.random(9), {}, 0
      for i = 1, ROWS do
        t = t + (i % 1700 == 0 and 880 or 1) -- most of the window leaves at once
        input[i] = { t = t, x = make(random, i) }
      end
      -- Room for many keys makes the nodes of the index small, and so its trees deep.
      for _, keys in ipairs { 1, 500 } do
        local out = support.rows(([[weir.source("s", { from = weir.file "in.jsonl", time = "t", lateness = 0,
          fields = { t = "int", x = "int", k = "int?" } }):over { range = 900, by = "k", max_keys = %d, max_rows = 901,
          agg = { weir.median "x", weir.mode "x", weir.count_distinct "x" } }:sink "out"]]):format(keys),
          { files = { ["in.jsonl"] = input } })
        local list, oldest = {}, 1
        for i, row in ipairs(input) do
          table.insert(list, place_of(list, row.x), row.x)
          while input[oldest].t < row.t - 900 do
            table.remove(list, place_of(list, input[oldest].x))
            oldest = oldest + 1
          end
          if i % 17 == 0 then
            assert.same(by_definition(list), { out[i].x_median, out[i].x_mode, out[i].x_count_distinct })
          end
        end
      end
    end)
  end
end)

describe("many keys", function()
  it("are all found again as their table grows, and after it is cleared", function()
    local lines = { "t,k" }
    for t = 0, 159999 do lines[#lines + 1] = t .. "," .. t % 40000 end
    local out = support.rows([[
      weir.source("s", { from = weir.stdin(), format = "csv", fields = { t = "int", k = "int" },
                         time = "t", lateness = 0 })
        :tumble { size = 80000, by = "k", max_keys = 40000, agg = { n = weir.count() } }
        :group { by = "n", max_keys = 9, agg = { weir.count() } }:sink "out"]], { stdin = table.concat(lines, "\n") })
    assert.same({ { n = 2, count = 80000 } }, out)
  end)
end)

describe("the memory of a window follows the manual's formula:", function()
  local KEYS, N = 1 << 14, 400
  -- An `int` key in a table that is half full; `avg` and `variance` of one field; a row of three fields.
  local K, S, V, R = 8 + 36, 24 + 32, 8, 32
  local function sliding(values) return K + 64 + S + N * values + 2 * math.sqrt(N * (S + 8) * (S + values)) end

  local function memory(steps)
    local script = helpers.script("t = { 1 }", 't = "int", k = "int", x = "float"', steps)
    return support.json.decode(support.check(script, { args = { "--json" } }).stdout).memory
  end

  for step, bytes in pairs {
    ["over { rows = " .. N] = KEYS * sliding(V),
    ["over { range = 10"] = KEYS * (sliding(V + 8) + 40),
    ["tumble { size = 10"] = KEYS * (K + 40 + S),
    ["session { gap = 10"] = KEYS * (K + 40 + S),
    ["hop { size = 10, slide = 3"] = KEYS * (K + 24 + S + 4 * (16 + S)),
    ['grid { dims = { { "t", 1, 100 } }'] = KEYS * (K + 100 * (8 + R)),
  } do
    it(step, function()
      local options = ', by = "k", max_keys = %d, max_rows = %d, agg = { weir.avg "x", weir.variance "x" } }'
      local stated = memory(":" .. step .. options:format(KEYS, KEYS * N)) - memory ""
      assert.near(bytes, stated, bytes / 12 + (256 << 10))
    end)
  end
end)
