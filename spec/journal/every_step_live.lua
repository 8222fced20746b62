-- Every kind of step, with its left side from the MQTT broker at arg[1], and some results that depend on the clock.
local weir = require "weir"

local declare = weir.source
function weir.source(name, options)
  if name == "left" then
    options.from, options.format, options.idle = weir.mqtt { url = arg[1], topic = { "left", "end" } }, "json", false
    options.lateness = "250ms" -- no row is late, or the wait for a backlog after each restart would save some
  end
  return declare(name, options)
end
package.path = arg[0]:gsub("journal/[^/]*$", "engine/?.lua;") .. package.path
require "every_step_2"

local arrivals = declare("arrivals",
  { from = weir.mqtt { url = arg[1], topic = "left" }, format = "json", fields = { n = "int" } })
arrivals:sink("all", { to = weir.file "all.out.jsonl" })
arrivals:tumble { size = "30ms", agg = { weir.count(), weir.last "n" } }
  :sink("by_arrival", { to = weir.file "by_arrival.out.jsonl" })

local ticks, counted = weir.output("ticks", { to = weir.file "ticks.out.jsonl" }), weir.state "counted"
weir.every("25ms", function()
  counted.ticks = (counted.ticks or 0) + 1
  ticks:send { tick = counted.ticks }
end)
