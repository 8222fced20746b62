-- Publishes each tick whose bid is 2% above the mean of its symbol's last 1000.
--   weir run spikes.lua [-- TICKS_ENDPOINT SPIKES_ENDPOINT]
local weir = require "weir"

weir.source("ticks", {
  from = weir.zmq.sub { connect = arg[1] or "tcp://127.0.0.1:5556" },
  fields = { ts = "time(ms)", symbol = "string(8)", bid = "float" },
  time = "ts", lateness = "0s",
})
  :over { by = "symbol", max_keys = 5000, expire = "10m", rows = 1000,
          agg = { mean = weir.avg "bid", trend = weir.slope("bid", "row"), full = weir.full() } }
  :filter(function(r) return r.full and r.bid > r.mean * 1.02 end)
  :sink("spikes", { to = weir.zmq.pub { bind = arg[2] or "tcp://127.0.0.1:5557" } })
