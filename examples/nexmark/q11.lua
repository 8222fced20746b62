-- How many bids each person makes in a session.
local events = require "events"
local weir = require "weir"

events.of("bid", { "bidder" })
  :session { gap = "10s", by = "bidder", max_keys = 10000, agg = { bid_count = weir.count() } }
  :sink "out"
