-- Every bid, with a value from a table.
local events = require "events"
local weir = require "weir"

local keys, values = {}, {}
for i = 1, 10000 do keys[i], values[i] = i - 1, "v" .. i - 1 end
local side = weir.table("side", {
  from = weir.columns { key = keys, value = values }, fields = { key = "int", value = "string" },
})

events.of("bid", { "auction", "bidder", "price" })
  :derive("key", "int", function(bid) return bid.auction % 10000 end)
  :join(side, { on = "key" })
  :drop { "key" }
  :sink "out"
