-- The counts of query 15 for each channel, every 10 s.
local events = require "events"
local weir = require "weir"

local agg = events.counts(520000)
agg.newest = weir.max "dateTime"

events.of("bid", { "auction", "bidder", "price", "channel" })
  :tumble { size = "1d", early = "10s", by = "channel", max_keys = 10004, agg = agg }
  :derive("day", "string(10)", events.day)
  :derive("minute", "string(5)", function(r) return os.date("!%H:%M", r.newest // 1000) end)
  :sink "out"
