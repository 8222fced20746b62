-- Each device's mean and highest temperature for every minute, from a fleet on MQTT whose clocks disagree.
--
--   weir run examples/fleet.lua -- mqtt://127.0.0.1
--   mosquitto_pub -t fleet/pump-7/telemetry -m '{"ts": 1700000040, "celsius": 61.5}'
--   mosquitto_pub -t fleet/pump-7/telemetry -m '{"ts": 1700000110, "celsius": 62.0}'
local weir = require "weir"

local DEVICES = 500

weir.source("readings", {
  from = weir.mqtt { url = arg[1] or "mqtt://127.0.0.1" }, topic = "fleet/{device}/telemetry", format = "json",
  fields = { ts = "time(s)", device = "string(32)", celsius = "float" },
  -- Each device has its own time, so one that lags, sends a backlog or thinks it is 1970 loses nothing.
  time = "ts", clock_by = "device", max_keys = DEVICES,
  lateness = "2s", -- A device's own readings may be this far out of order.
  idle = "1h", -- It may be away this long and then send its backlog. After that its last minute closes.
  expire = "7d", -- One that has been gone for a week frees its room.
})
  :tumble { size = "1m", by = "device", max_keys = DEVICES,
            agg = { mean = weir.avg "celsius", high = weir.max "celsius" } }
  :select { { minute = "window_start" }, "device", "mean", "high" }
  :sink("minutes", { times = "text" })
