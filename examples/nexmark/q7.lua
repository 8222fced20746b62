-- The highest bids of every 10 s.
local events = require "events"
local weir = require "weir"

local bids = events.of("bid", { "auction", "bidder", "price", "extra" })
local highest = bids:tumble { size = "10s", agg = { highest = weir.max "price" } }

-- The benchmark also counts a bid at the very end of the window.
bids
  :join(highest, { on = { price = "highest" }, within = { "-1ms", "10s" }, max_rows = 110000 })
  :filter(function(r) return r.dateTime >= r.window_start and r.dateTime <= r.window_end end)
  :select { "auction", "price", "bidder", "dateTime", "extra" }
  :sink "out"
