-- Every bid, in euros.
local events = require "events"

events.of("bid", { "auction", "bidder", "price", "extra" })
  :derive("price", "float", function(bid) return 0.908 * bid.price end)
  :sink "out"
