-- Every bid, as it is.
local events = require "events"

events.of("bid", { "auction", "bidder", "price", "extra" }):sink "out"
