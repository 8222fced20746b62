-- Today's bids and prices for each auction, every second.
local events = require "events"
local weir = require "weir"

local agg = events.counts()
for _, name in ipairs { "min", "max", "avg", "sum" } do agg[name .. "_price"] = weir[name] "price" end

events.of("bid", { "auction", "price" })
  :tumble { size = "1d", early = "1s", by = "auction", max_keys = 70000, agg = agg }
  :derive("day", "string(10)", events.day)
  :sink "out"
