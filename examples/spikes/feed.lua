-- Publishes 10,000 made-up ticks a second. About one in 3000 is a spike.
--   weir run feed.lua [-- TICKS_ENDPOINT]
local weir = require "weir"

local ticks = weir.output("ticks", { to = weir.zmq.pub { bind = arg[1] or "tcp://127.0.0.1:5556" } })
local symbols = { "ACME", "BOLT", "COG", "DYNO", "EDGE", "FLUX", "GEAR", "HELM" }
local prices = { 100, 25, 310, 48, 72, 15, 190, 64 }

weir.every("10ms", function()
  for _ = 1, 100 do
    local i = math.random(#symbols)
    prices[i] = prices[i] * (1 + (math.random() - 0.5) / 2000)
    local spike = math.random(3000) == 1 and 1.03 + math.random() / 20 or 1
    ticks:send { ts = os.time() * 1000, symbol = symbols[i], bid = prices[i] * spike * 100 // 1 / 100 }
  end
end)
