-- The recipes in the tables of docs/coming-from.md, each with what the other system's operation gives.
local support = require "spec.support"

local PRELUDE = [[
  local function source(name, columns)
    local fields = { t = "int", k = "int", x = "int?", y = columns.y and "int" }
    return weir.source(name, { from = weir.columns(columns), fields = fields, time = "t", lateness = 0 })
  end
  local s = weir.source("s", { time = "t", lateness = 0, fields = { t = "int", k = "int", x = "int?" },
    from = weir.rows { { t = 0, k = 1, x = 4 }, { t = 2, k = 2, x = 8 }, { t = 2, k = 1 },
                       { t = 5, k = 1, x = 6 }, { t = 12, k = 2, x = 2 } } })
  local function other()
    return source("o", { t = { 1, 4 }, k = { 1, 2 }, x = { 0, 0 }, y = { 10, 20 } }):select { "k", "y" }
  end
  local function v(aggregate, options)
    options.agg, options.max_rows, options.max_keys = { v = aggregate }, 99, options.by and 9
    return options
  end
  local function running(step) return s:scan({ state = { v = "float" }, initial = { v = 0 } }, step) end
]]

local NONE = false

-- Each gives the field `v`.
local RECIPES = {
  { "TUMBLE", 's:tumble(v(weir.sum "x", { size = 5 }))', { 12, 6, 2 } },
  { "SESSION", "s:session(v(weir.count(), { gap = 3 }))", { 4, 1 } },
  { "CUMULATE with `early`", 's:tumble(v(weir.sum "x", { size = 20, early = 5 }))', { 12, 18, 20 } },
  { "an updating GROUP BY",
    's:group(v(weir.count(), { by = "k", early = 0 })):filter(function(r) return not r.final end)',
    { 1, 1, 2, 3, 2 } },
  { "FILTER, sum_if", 's:group(v(weir.sum("x", { where = function(r) return r.k == 1 end }), {}))', { 10 } },
  { "COUNT DISTINCT", 's:group(v(weir.count_distinct("k", { max_values = 9 }), {}))', { 2 } },
  { "APPROX_COUNT_DISTINCT", 's:group(v(weir.count_distinct("x", { error = 0.02 }), {}))', { 4 } },
  { "ROWS 1 PRECEDING, win/msum", 's:over(v(weir.sum "x", { rows = 2 }))', { 4, 12, 8, 6, 8 } },
  { "RANGE 2 PRECEDING", "s:over(v(weir.count(), { range = 2, following = 0 }))", { 1, 3, 3, 1, 1 } },
  { "a range by timestamp", "s:over(v(weir.count(), { range = 2 }))", { 1, 2, 3, 1, 1 } },
  { "a partition and its expiry", 's:over(v(weir.count(), { rows = 9, by = "k", expire = 5 }))', { 1, 1, 2, 3, 1 } },
  { "window top-N",
    's:tumble(v(weir.sum "x", { size = 10, by = "k" })):sort { by = "-v", limit = 1, scope = "window" }', { 10, 2 } },
  { "top-N for each key",
    's:top { n = 1, order = "-t", by = "k", max_keys = 9 }:select { v = "t" }:sort { by = "v", limit = 9 }', { 5,
      12 } },
  { "UNION ALL", 's:select { v = "k" }:union(other():select { v = "y" })', { 1, 10, 2, 1, 20, 1, 2 } },
  { "lookup join",
    's:join(weir.table("n", { from = weir.rows { { k = 2, v = 7 } }, fields = { k = "int", v = "int" } }),'
      .. ' { on = "k" })', { 7, 7 } },
  { "interval join", 's:join(other(), { on = "k", within = 1, max_rows = 9 }):select { v = "t" }', { 0, 2 } },
  { "temporal join", 's:asof(other(), { on = "k", max_keys = 9, how = "left" }):select { v = "y" }',
    { NONE, NONE, 10, 10, 20 } },
  { "WHEN", 's:filter(function(r) return r.k == 1 end):over(v(weir.first "t", { rows = 2 }))', { 0, 0, 2 } },
  { "slope", 's:group(v(weir.slope("x", "row"), {}))', { -0.8 } },
  { "several windows", 's:over { rows = 2, agg = { weir.max "x" } }:over(v(weir.min "x_max", { rows = 2 }))',
    { 4, 4, 8, 6, 6 } },
  { "a limit, take", 's:slice(1, 2):select { v = "t" }', { 0, 2 } },
  { "a pause after a match", 's:throttle { every = 4 }:select { v = "t" }', { 0, 5, 12 } },
  { "IntervalRolling", "s:tumble(v(weir.count(), { size = 3, offset = 1, empty = true }))", { 1, 2, 1, 0, 1 } },
  { "IntegralStep", 's:tumble(v(weir.integral("x", { carry = false }), { size = 10 }))', { 62.0, 16.0 } },
  { "IntegralTrapezoid", 's:tumble(v(weir.integral("x", { carry = false, method = "linear" }), { size = 10 }))',
    { 33.0, NONE } },
  { "WeightedAverageStep", 's:tumble(v(weir.time_avg("x", { carry = false }), { size = 10 }))', { 6.2, 2.0 } },
  { "Inclusive", 's:tumble(v(weir.custom("int", function(w) return #w end, { inclusive = true }), { size = 5 }))',
    { 4, 1, 1 } },
  { "StepPrevious",
    's:interpolate { every = 4, gap = 99, max_rows = 9, only = true, fill = { x = "previous" } }:select { v = "x" }',
    { 4, 8, 6, 2 } },
  { "variable_window", 's:over(v(weir.sum "x", { rows = 3, following = 1 }))', { 12, 12, 18, 16, 8 } },
  { "cumulate, win/cumsum", "running(function(state, r) state.v = state.v + (r.x or 0) end)",
    { 4.0, 12.0, 12.0, 18.0, 20.0 } },
  { "win/fills", "running(function(state, r) state.v = r.x or state.v end)", { 4.0, 8.0, 8.0, 6.0, 2.0 } },
  { "regrid", 's:derive("block", "int", function(r) return r.t // 4 end):group(v(weir.avg "x", { by = "block" }))',
    { 6.0, 6.0, 2.0 } },
  { "HAVING", 's:group(v(weir.count(), { by = "k" })):filter(function(r) return r.v > 2 end)', { 3 } },
  { "wsum", 's:derive("p", "int?", function(r) return r.x and r.x * r.k end):group(v(weir.sum "p", {}))', { 30 } },
  { "wavg", 's:group(v(weir.wavg("x", "k"), {}))', { 5.0 } },
  { "win/lag", 's:over(v(weir.lag("x", 2), { rows = 3 }))', { NONE, NONE, 4, 8, NONE } },
  { "win/lead", 's:over(v(weir.lead("x", 1), { rows = 1, following = 1 }))', { 8, NONE, 6, 2, NONE } },
}

describe("the recipe for", function()
  for _, recipe in ipairs(RECIPES) do
    it(recipe[1] .. " gives its answer", function()
      local values = {}
      for i, row in ipairs(support.rows(PRELUDE .. "local out = " .. recipe[2] .. '\nout:sink "out"')) do
        values[i] = row.v or NONE
      end
      assert.rows({ recipe[3] }, { values }, { tolerance = 1e-12 })
    end)
  end
end)
