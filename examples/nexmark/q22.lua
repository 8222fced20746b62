-- Every bid, with the three folders in its URL.
local events = require "events"

events.of("bid", { "auction", "bidder", "price", "channel", "url" })
  :derive({ dir1 = "string(8)", dir2 = "string(8)", dir3 = "string(8)" }, function(bid, out)
    out.dir1, out.dir2, out.dir3 = bid.url:match "//[^/]*/([^/]*)/([^/]*)/([^/]*)"
  end)
  :drop { "url", "dateTime" }
  :sink "out"
