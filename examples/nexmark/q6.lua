-- Each seller's average price over an auction and the ten before it.
local events = require "events"
local weir = require "weir"

local bids = events.of("bid", { "auction", "price" }):number "position"

events.winners(bids, events.of("auction", { "id", "expires", "seller" }))
  -- Winners are known in the order in which auctions end. This puts them in the order of their bids.
  :retime { time = "position", lateness = 10000, max_ahead = false }
  :over { by = "seller", max_keys = 25000, rows = 11, agg = { avg_price = weir.avg "price" } }
  :select { "seller", { id = "auction" }, "avg_price" }
  :sink "out"
