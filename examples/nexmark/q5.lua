-- The auctions with the most bids in the last 10 s, every 2 s.
local events = require "events"
local weir = require "weir"

events.of("bid", { "auction" })
  :hop { size = "10s", slide = "2s", by = "auction", max_keys = 10000, agg = { num = weir.count() } }
  -- All rows of one window have the same time.
  :over { range = "0s", following = "0s", max_rows = 10000, agg = { most = weir.max "num" } }
  :filter(function(r) return r.num == r.most end)
  :select { "auction", "num", "window_start" }
  :sink "out"
