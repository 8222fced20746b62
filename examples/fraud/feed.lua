-- Made-up orders, five a second, each paid 3 s later. Every 100th payment has no order.
-- It starts a minute or so in the past, so that there is something to see at once, and then keeps to the clock.
local weir = require "weir"
local connectors = require "connectors"

local payments = weir.output("payment", { to = connectors.feed "payment", when_full = "wait" })
local orders = weir.output("order", { to = connectors.feed "order", when_full = "wait" })

local PACE_MS, DELAY_MS = 200, 3000
local start = (os.time() // 30 - 2) * 30 * 1000
local sent = 0

weir.every("100ms", function()
  while start + sent * PACE_MS <= os.time() * 1000 do
    local ts, id = start + sent * PACE_MS, sent + 1
    if id % 100 ~= 0 then orders:send { ts = ts - DELAY_MS, order_id = id, items = id % 3 + 1 } end
    payments:send { ts = ts, order_id = id, province_id = id % 4 + 1, amount = id * 7919 % 50000 / 100 }
    sent = id
  end
end)
