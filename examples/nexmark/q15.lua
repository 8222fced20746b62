-- Today's bids, bidders and auctions in each rank of price, every second.
local events = require "events"

events.of("bid", { "auction", "bidder", "price" })
  :tumble { size = "1d", early = "1s", agg = events.counts(70000) }
  :derive("day", "string(10)", events.day)
  :sink "out"
