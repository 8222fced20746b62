-- People who joined and opened an auction within the same 10 s.
local events = require "events"

local people = events.of("person", { "id", "name" }):tumble { size = "10s", by = { "id", "name" }, max_keys = 5000 }
local sellers = events.of("auction", { "seller" }):tumble { size = "10s", by = "seller", max_keys = 5000 }

people
  :join(sellers, { on = { id = "seller" }, within = "0s", max_rows = 10000 })
  :select { "id", "name", "window_start" }
  :sink "out"
