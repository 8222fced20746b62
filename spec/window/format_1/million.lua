-- `million.gz` beside it is what weir 0.1 saved of this, with `--state DIR`, after 2^20 rows that were in turn
-- {"x":4} and {}. With an argument it has an `avg` too.
local weir = require "weir"

weir.source("rows", { from = weir.stdin(), fields = { x = "float?" } })
  :over { rows = (1 << 20) + 1, agg = { weir.sum "x", arg[1] and weir.avg "x" } }:sink "out"
