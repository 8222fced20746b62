-- Each auction with its winning bid.
local events = require "events"

local auctions = events.of("auction",
  { "id", "itemName", "description", "initialBid", "reserve", "expires", "seller", "category", "extra" })

events.winners(events.of("bid", { "auction", "bidder", "price", "extra" }), auctions)
  :select { "itemName", "description", "initialBid", "reserve", "expires", "seller", "category", "bidder", "price",
            id = "auction", dateTime = "dateTime_right", extra = "extra_right", bid_dateTime = "dateTime",
            bid_extra = "extra" }
  :sink "out"
