-- A plant's gateway: every measurement's mean and peak for each minute go to InfluxDB, and overheating raises an alarm.
--
--   weir run examples/plant.lua --state plant.state -- mqtt://127.0.0.1 'http://127.0.0.1:8086/write?db=plant'
--   mosquitto_pub -q 1 -t site/north/boiler/telemetry -m '{"ts": 1700000040, "temperature": 93.5, "pressure": 2.1}'
--
-- With --state it loses no reading through a power cut, or while the broker or the database is away.
local weir = require "weir"

local BROKER = arg[1] or "mqtt://127.0.0.1"
local DATABASE = arg[2] or "http://127.0.0.1:8086/write?db=plant"
local DEVICES, METRICS_PER_DEVICE = 500, 10

local readings = weir.source("readings", {
  from = weir.mqtt { url = BROKER }, topic = "site/{site}/{device}/telemetry", format = "json",
  -- Each number in a message becomes a row of its own, so a new model of device needs no edit.
  unpivot = { name = "metric", value = "value" },
  fields = { ts = "time(s)", site = "string(16)", device = "string(32)", metric = "string(32)", value = "float" },
  -- Each device has its own time, so one with a wrong clock delays no other. Its name must be unique over all sites.
  time = "ts", clock_by = "device", max_keys = DEVICES, lateness = "2s", idle = "1h",
})

local series = { "site", "device", "metric" }
readings
  :tumble { size = "1m", by = series, max_keys = DEVICES * METRICS_PER_DEVICE,
            agg = { mean = weir.avg "value", high = weir.max "value" } }
  :sink("history", { to = weir.http { url = DATABASE }, format = "influx", tags = series,
                     batch = { rows = 500, wait = "5s" } })

-- Raised after five minutes above 90, and cleared below 80, so a value that hovers around 90 does not flap.
readings
  :filter(function(r) return r.metric == "temperature" end)
  :alarm { by = "device", max_keys = DEVICES, hold = "5m",
           when = function(r) return r.value > 90 end, clear = function(r) return r.value < 80 end }
  :sink("alarms", { to = weir.mqtt { url = BROKER, topic = "alarms" }, format = "json" })
