-- The bids on certain auctions.
local events = require "events"

events.of("bid", { "auction", "price" })
  :filter(function(bid) return bid.auction % 123 == 0 end)
  :select { "auction", "price" }
  :sink "out"
