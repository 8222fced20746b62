-- An alarm that goes on above one temperature and off below a lower one, so that noise near a limit cannot rattle it.
local weir = require "weir"

local ON_ABOVE, OFF_BELOW = 80, 70

-- Twenty minutes of a made-up, noisy motor that runs hot twice.
local function sample_readings()
  math.randomseed(1)
  local readings = {}
  for second = 0, 1199 do
    local celsius = 72 - 15 * math.cos(second * math.pi / 300) + math.random() * 4 - 2
    readings[second + 1] = { ts = 1700000040 + second, motor = "m1", celsius = celsius * 10 // 1 / 10 }
  end
  return readings
end

weir.source("readings", {
  from = weir.rows(sample_readings()),
  fields = { ts = "time(s)", motor = "string(16)", celsius = "float" },
  time = "ts", lateness = "0s",
})
  :alarm { by = "motor", max_keys = 100,
           when = function(r) return r.celsius > ON_ABOVE end, clear = function(r) return r.celsius < OFF_BELOW end }
  :sink("alarms", { times = "text" })
