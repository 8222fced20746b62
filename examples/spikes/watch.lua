-- Prints the spikes for people.
--   weir run watch.lua [-- SPIKES_ENDPOINT]
local weir = require "weir"

local function describe(spike)
  return ("%s  %-4s bid %7.2f is %.1f%% above its mean of %.2f\n"):format(
    os.date("%X", spike.ts // 1000), spike.symbol, spike.bid, (spike.bid / spike.mean - 1) * 100, spike.mean)
end

weir.source("spikes", {
  from = weir.zmq.sub { connect = arg[1] or "tcp://127.0.0.1:5557" },
  fields = { ts = "time(ms)", symbol = "string(8)", bid = "float", mean = "float" },
})
  :sink("screen", { format = describe })
