-- Every bid whose channel has an id: a known one, or the one in its URL.
local events = require "events"

local KNOWN = { apple = "0", google = "1", facebook = "2", baidu = "3" }

events.of("bid", { "auction", "bidder", "price", "channel", "url" })
  :derive("channel_id", "string(12)?", function(bid)
    return KNOWN[bid.channel:lower()] or bid.url:match "&channel_id=([^&]*)"
  end)
  :filter(function(bid) return bid.channel_id end)
  :drop { "url", "dateTime" }
  :sink "out"
