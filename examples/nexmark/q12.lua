-- How many bids each person makes in every 10 s by the machine's clock.
local events = require "events"
local weir = require "weir"

weir.source("bid", {
  from = events.feed, where = { kind = "bid" },
  fields = { bidder = "int", arrival = { "time(ms)", meta = "arrival" } }, time = "arrival", lateness = "0s",
})
  :tumble { size = "10s", by = "bidder", max_keys = 25000, agg = { bid_count = weir.count() } }
  :sink "out"
