local helpers = require "spec.window.helpers"
local support = require "spec.support"

local function script(steps)
  return ([[weir.source("s", { from = weir.file "in.jsonl",
    fields = { t = "int", x = "float", id = "int?", name = "string?" },
    time = "t", lateness = 0 })%s:sink "out"]]):format(steps)
end

local function run(steps, rows) return support.rows(script(steps), { files = { ["in.jsonl"] = rows } }) end

describe("a quantile with `error` is within that share of a true neighbouring value", function()
  local FRACTIONS = { 0, 0.01, 0.25, 0.5, 0.9, 0.99, 1 }
  local DATA = {
    skewed = function(random) return math.exp(random:float(0, 1) ^ 3 * 17) end,
    negative = function(random) return -random:float(0.001, 1000) end,
    ["both signs and zero"] = function(random) return random:int(-3, 3) * random:float(1, 1e6) end,
    constant = function() return 60000.01 end,
    ["very large"] = function(random) return random:float(1e300, 1.7e308) end,
    ["rising through 7 powers of ten"] = function(_, t) return 10 ^ (t / 600 % 7) end,
  }

  local function check(window, share, rows)
    local agg = {}
    for i, fraction in ipairs(FRACTIONS) do
      agg[i] = ('q%d = weir.quantile("x", %s, { error = %s })'):format(i, fraction, share)
    end
    local out = run(("%s, agg = { %s } }"):format(window, table.concat(agg, ", ")), rows)
    assert(#out > 1)
    for _, row in ipairs(out) do
      local values = {}
      for t = math.max(row.window_start, 1), math.min(row.window_end - 1, #rows) do values[#values + 1] = rows[t].x end
      table.sort(values)
      for i, fraction in ipairs(FRACTIONS) do
        local rank, got = 1 + fraction * (#values - 1), row["q" .. i]
        local function is_near(value) return math.abs(got - value) <= share * math.abs(value) end
        assert(is_near(values[math.floor(rank)]) or is_near(values[math.ceil(rank)]), ("%s: %s"):format(fraction, got))
      end
    end
  end

  for name, make in pairs(DATA) do
    it("on data that is " .. name .. ", also after merging", function()
      local random, rows = support.random(5), {}
      for t = 1, 4000 do rows[t] = { t = t, x = make(random, t) } end
      check(":tumble { size = 1500", 0.01, rows)
      check(":hop { size = 2000, slide = 300", 0.05, rows)
    end)
  end

  it("for the largest values, while far smaller ones share the lowest bin", function()
    local out = run(':group { agg = { low = weir.quantile("x", 0.25, { error = 0.01 }), '
      .. 'high = weir.quantile("x", 0.75, { error = 0.01 }) } }',
      { { t = 1, x = 1e-30 }, { t = 1, x = 1e-20 }, { t = 1, x = 1e3 }, { t = 1, x = 5e9 }, { t = 1, x = 1e10 } })[1]
    assert.near(5e9, out.high, 5e7)
    assert(out.low > 50 and out.low <= 100, out.low)
  end)

  it("and a daily p95 and p99 for 200 devices take under 4 MiB", function()
    local function memory(steps)
      return support.json.decode(support.check(script(steps),
        { args = { "--json" }, files = { ["in.jsonl"] = "" } }).stdout).memory
    end
    local step = ':tumble { size = 86400, by = "id", max_keys = 200, agg = {'
      .. ' p95 = weir.quantile("x", 0.95, { error = 0.01 }),'
      .. ' p99 = weir.quantile("x", 0.99, { error = 0.01 }) } }'
    assert(memory(step) - memory "" < 200 * 16384 + (256 << 10))
  end)
end)

describe("count_distinct with `error`", function()
  it("keeps its standard error from few values to many, also after merging", function()
    local rows = {}
    for t = 0, 59999 do rows[t + 1] = ('{"t":%d,"x":0,"id":%d,"name":"n%d"}\n'):format(t, -(t // 2), t // 3) end
    for _, window in ipairs { ":tumble { size = 30", ":tumble { size = 3000", ":hop { size = 24000, slide = 3000" } do
      local squares, out = 0, run(window .. [[, agg = { weir.count(), weir.count_distinct("x", { error = 0.02 }),
        weir.count_distinct("id", { error = 0.02 }), weir.count_distinct("name", { error = 0.02 }) } }]],
        table.concat(rows))
      for _, row in ipairs(out) do
        assert.equal(1, row.x_count_distinct)
        squares = squares + (row.id_count_distinct / (row.count / 2) - 1) ^ 2
          + (row.name_count_distinct / (row.count / 3) - 1) ^ 2
      end
      assert(math.sqrt(squares / (2 * #out)) < 0.02, window)
    end
  end)
end)

describe("sketches", function()
  it("give the same results through restarts, with `where` and `early`", function()
    local random, rows = support.random(3), {}
    for t = 1, 600 do rows[t] = { t = t, x = random:float(-9, 99), name = "n" .. random:int(1, 200) } end
    local steps = [[:hop { size = 200, slide = 50, early = 30, agg = { weir.median("x", { error = 0.01 }),
      weir.count_distinct("name", { error = 0.05, where = function(r) return r.x > 0 end }) } }]]
    assert.same(run(steps, rows),
      support.json.decode_lines(helpers.output_with_stops(script(steps), rows, { 130, 201 })))
  end)
end)
