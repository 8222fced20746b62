-- Each person's last bid on each auction, every second.
local events = require "events"
local weir = require "weir"

local agg = {}
for _, name in ipairs { "price", "channel", "url", "dateTime", "extra" } do agg[name] = weir.last(name) end

events.of("bid", { "auction", "bidder", "price", "channel", "url", "extra" })
  :group { by = { "bidder", "auction" }, max_keys = 400000, early = "1s", agg = agg }
  :sink "out"
