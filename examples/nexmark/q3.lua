-- Who in Oregon, Idaho or California sells in category 10.
local events = require "events"

local STATES = { OR = true, ID = true, CA = true }
local sellers = events.of("person", { "id", "name", "city", "state" }):filter(function(r) return STATES[r.state] end)

events.of("auction", { "id", "seller", "category" })
  :filter(function(auction) return auction.category == 10 end)
  :join(sellers, { on = { seller = "id" }, within = "30d", max_rows = 40000 })
  :select { "name", "city", "state", "id" }
  :sink "out"
