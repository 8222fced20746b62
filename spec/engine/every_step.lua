-- A script with every kind of step and aggregate, from two files to a file per step. The stored checkpoints were made
-- by it, so a change to what it declares needs new ones beside the old.
local weir = require "weir"

weir.limits { message = "16K", lua_memory = "2M" }

local left = weir.source("left", {
  from = weir.file "left.jsonl", time = "t", lateness = "50ms", buffer = 200, sequence = "n",
  fields = { t = "time(ms)", n = "int", k = "string(4)", x = "float?", cell = "int", frame = "int" },
})
local right = weir.source("right", {
  from = weir.file "right.csv", time = "t", lateness = "0s", fields = { t = "time(ms)", k = "string(4)", y = "int" },
})

local function save(name, stream) stream:sink(name, { to = weir.file(name .. ".out.jsonl") }) end

local function aggregates(has_time)
  return {
    weir.count(), weir.count "x", weir.missing "x", weir.sum "x", weir.sum "n", weir.avg "x", weir.min "x",
    weir.max "k", weir.first "x", weir.last "k", weir.previous "x", weir.stddev "x", weir.skew "x", weir.median "x",
    weir.mode "k", weir.count_distinct "x", weir.slope("x", "row"), weir.full(),
    size = weir.custom("int", function(w) return #w end),
    area = has_time and weir.integral "x" or nil, rate = has_time and weir.slope("x", "1s") or nil,
  }
end

local function keyed(options)
  options.by, options.max_keys, options.agg = "k", options.max_keys or 40, aggregates(true)
  return options
end

save("rows", left:over(keyed { rows = 7, expire = "300ms", max_keys = 12, evict = true }))
save("following", left:over(keyed { rows = 3, following = 2 }))
save("range", left:over(keyed { range = "200ms", following = "40ms", max_rows = 400 }))
save("forgetting", left:over(keyed { range = "400ms", expire = "90ms", max_keys = 9, evict = true, max_rows = 400 }))
save("tally", left:over { range = "200ms", by = "k", max_keys = 40, max_rows = 400,
                          agg = { weir.sum "n", weir.count "x", weir.full() } })
save("tumble", left:tumble(keyed { size = "250ms", empty = true, expire = "600ms", max_rows = 400 })
  :sort { by = { "-count", "k" }, limit = 3, scope = "window" })
save("hop", left:hop(keyed { size = "500ms", slide = "150ms", max_rows = 400 }))
save("session", left:session(keyed { gap = "60ms", max_rows = 400 }))
save("chunks", left:tumble(keyed { rows = 5 }))
save("group", left:group { by = "k", max_keys = 40, agg = { weir.count(), weir.variance "x" } })
save("grid", left:grid { frame = "frame", dims = { { "cell", 0, 15, preceding = 2, following = 1 } },
                         agg = { weir.avg "x", weir.median "x" } })
save("interpolate", left:interpolate { every = "100ms", gap = "400ms", by = "k", max_keys = 40, max_rows = 2000,
                                       fill = { x = "linear", n = "previous" } })
save("scan", left:scan({ by = "k", max_keys = 40, state = { total = "int" }, initial = { total = 0 } },
  function(state, row) state.total = state.total + row.n end))
save("throttle", left:throttle { every = "120ms", by = "k", max_keys = 40 }:number "position":slice(3, 1 << 40))
save("top", left:sort { by = "-x", limit = 5 })
save("union", left:select { "t", "k" }:union(right:select { "t", "k" }))
save("interval", left:join(right, { on = "k", within = { "-30ms", "80ms" }, how = "full", max_rows = 500 }))
save("asof", left:asof(right, { on = "k", max_keys = 40, within = "1s", how = "left", max_rows = 500 }))
save("latest", left:join(right:table { by = "k", max_keys = 40, expire = "500ms" }, { on = "k" }))
save("static", left:join(weir.table("names", {
  from = weir.rows { { k = "k1", name = "first" }, { k = "k2", name = "second" } },
    fields = { k = "string", name = "string" },
}), { on = "k" }))
right:sink("csv", { to = weir.file "right.out.csv" })

local tally, tallies = weir.state "tally", weir.output("tallies", { to = weir.file "tallies.out.jsonl" })
right:each(function(row)
  tally[row.k] = (tally[row.k] or 0) + row.y
  tallies:send { k = row.k, tally = tally[row.k] }
end)

return { left = left }
