-- Every bid in category 10, with its auction.
local events = require "events"

local auctions = events
  .of("auction", { "id", "itemName", "description", "initialBid", "reserve", "expires", "seller", "category", "extra" })
  :filter(function(auction) return auction.category == 10 end)

-- A bid may come a little before its auction does.
events.of("bid", { "auction", "bidder", "price", "channel", "url", "extra" })
  :join(auctions, { on = { auction = "id" }, within = { "-10s", "100ms" }, max_rows = 4000 })
  :sink "out"
