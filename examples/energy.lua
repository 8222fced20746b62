-- Energy for each local day, from meters that report their power only when it changes.
local weir = require "weir"

-- Made-up reports around the night on which Berlin's clocks go forward. That day has 23 hours.
local function sample_reports()
  local reports = { { ts = "2024-03-30 00:00", meter = "freezer", kw = 0.25 } }
  for _, day in ipairs { "2024-03-30", "2024-03-31", "2024-04-01" } do
    reports[#reports + 1] = { ts = day .. " 06:00", meter = "heater", kw = 2 }
    reports[#reports + 1] = { ts = day .. " 09:30", meter = "heater", kw = 0 }
  end
  return reports
end

weir.source("power", {
  from = weir.rows(sample_reports()),
  fields = { ts = { "time(s)", zone = "Europe/Berlin" }, meter = "string(16)", kw = "float" },
  time = "ts", lateness = "1m",
  max_ahead = "7d", -- Days may pass between two reports.
})
  -- A meter's last power counts on into later days, for up to a week of silence.
  :tumble { size = "1d", zone = "Europe/Berlin", by = "meter", max_keys = 100, empty = true, expire = "7d",
            agg = { kwh = weir.integral("kw", { per = "1h" }) } }
  :sink("days", { times = "text" })
