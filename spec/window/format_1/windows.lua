-- Every kind of window with every aggregate that weir 0.1 had. `checkpoint.gz` beside it is what that release saved of
-- it, with `--state DIR --count 4000 -- discard`, on the input that ../format_1_spec.lua makes.
local weir = require "weir"

local rows = weir.source("rows", {
  from = weir.file "in.jsonl", time = "t", lateness = 0,
  fields = { t = "int", k = "int", x = "float?", v = "float", n = "int?", i = "int", s = "string(6)?", cell = "int",
             frame = "int" },
})

local around_checkpoint = rows:filter(function(r) return r.t > 3800 and r.t < 4200 end)

local function aggregates(has_time, has_custom)
  local agg = { weir.count(), weir.full(), by_row = weir.slope("v", "row"), p90 = weir.quantile("v", 0.9) }
  for _, name in ipairs { "count", "missing", "min", "max", "first", "last", "previous", "mode", "count_distinct" } do
    for _, field in ipairs { "x", "i", "s" } do agg[#agg + 1] = weir[name](field) end
  end
  for _, name in ipairs { "sum", "avg", "variance", "stddev", "variance_pop", "stddev_pop", "skew", "median" } do
    for _, field in ipairs { "v", "n" } do agg[#agg + 1] = weir[name](field) end
  end
  agg.x_sum, agg.n_min = weir.sum "x", weir.min "n"
  agg.seen = has_custom and weir.custom("string(40)", function(w)
    return ("%d %s %s"):format(#w, w.first_index, w[1] and w[1].s)
  end) or nil
  if has_time then
    agg.by_time, agg.area, agg.height = weir.slope("x", 1), weir.integral "n", weir.time_avg "x"
    agg.lines = weir.integral("v", { method = "linear", carry = false })
  end
  return agg
end

local function window(name, step, options)
  options.by, options.max_keys, options.max_rows = options.by or "k", 8, 4000
  options.agg = options.agg or aggregates(step ~= "grid", name:find "custom")
  local input = name:find "^long" and rows or around_checkpoint
  input[step](input, options):sink(name, { to = arg[1] and weir.discard() or weir.file(name .. ".out.jsonl") })
end

local FEW = { weir.avg "v", weir.count "x", weir.max "i" }

window("rows", "over", { rows = 9 })
window("rows_custom", "over", { rows = 4, following = 3, expire = 40 })
window("range", "over", { range = 30 })
window("range_custom", "over", { range = 25, following = 9, expire = 14, evict = true })
window("tally", "over", { range = 50, agg = { weir.sum "i", weir.avg "n", weir.missing "s", weir.full() } })
window("long_rows", "over", { by = {}, rows = 2700, agg = FEW })
window("long_range", "over", { by = {}, range = 2100, agg = FEW })
window("tumble", "tumble", { size = 37, empty = true, expire = 100 })
window("hop", "hop", { size = 90, slide = 23 })
window("hop_custom", "hop", { size = 11, slide = 17 })
window("long_hop", "hop", { by = {}, size = 2500, slide = 1, agg = FEW })
window("chunks", "tumble", { rows = 13 })
window("session_custom", "session", { gap = 9 })
window("group", "group", { agg = { weir.sum "x", weir.avg "n", weir.min "s", weir.stddev "v" } })
window("grid", "grid", { frame = "frame", dims = { { "cell", 0, 63, preceding = 7, following = 3 } } })
