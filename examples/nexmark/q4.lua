-- The average winning price in each category, after each auction.
local events = require "events"
local weir = require "weir"

events.winners(events.of("bid", { "auction", "price" }), events.of("auction", { "id", "expires", "category" }))
  :group { by = "category", max_keys = 10, early = "0s", agg = { average = weir.avg "price" } }
  :sink "out"
