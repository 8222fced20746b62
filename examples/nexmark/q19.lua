-- The ten highest bids on each auction, every second, and for the last time once it has had none for 10 s.
local events = require "events"

events.of("bid", { "auction", "bidder", "price", "channel", "url", "extra" })
  :top { n = 10, order = "-price", by = "auction", max_keys = 7000, early = "1s", expire = "10s" }
  :sink "out"
