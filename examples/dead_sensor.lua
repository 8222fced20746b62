-- Says when a sensor has been silent for a minute, and when it is back.
local weir = require "weir"

-- Ten minutes of made-up readings, one every 10 s from each sensor. The pump is silent from minute 3 to minute 6.
local function sample_readings()
  local readings = {}
  for second = 0, 599, 10 do
    for _, sensor in ipairs { "boiler", "fan", "pump" } do
      local is_silent = sensor == "pump" and second >= 180 and second < 360
      if not is_silent then readings[#readings + 1] = { ts = 1700000040 + second, sensor = sensor } end
    end
  end
  return readings
end

weir.source("readings", {
  from = weir.rows(sample_readings()),
  fields = { ts = "time(s)", sensor = "string(16)" },
  time = "ts", lateness = "5s", -- On a live feed add `idle = "10s"`, so that time moves on when all sensors are silent.
})
  -- A sensor that has been gone for a day is forgotten.
  :alarm { silent = "1m", by = "sensor", max_keys = 1000, expire = "1d" }
  :select { "at", "sensor", silent = "active" }
  :sink("changes", { times = "text" })
