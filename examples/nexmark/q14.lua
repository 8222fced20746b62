-- Large bids in euros, with the time of day and a count of letters.
local events = require "events"

events.of("bid", { "auction", "bidder", "price", "extra" })
  :derive("price", "float", function(bid) return 0.908 * bid.price end)
  :filter(function(bid) return bid.price > 1000000 and bid.price < 50000000 end)
  :derive({ bidTimeType = "string(9)", c_counts = "int" }, function(bid, out)
    local hour = bid.dateTime // 3600000 % 24
    out.bidTimeType = (hour == 7 or hour == 19) and "otherTime" or hour > 7 and hour < 19 and "dayTime" or "nightTime"
    out.c_counts = #bid.extra - #bid.extra:gsub("c", "")
  end)
  :sink "out"
