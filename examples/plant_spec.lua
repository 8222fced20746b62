local weir = require "weir"

describe("the plant's gateway", function()
  local START = 1700000040 -- A whole minute.

  local function report(plant, device, message)
    plant:push("readings", message, ("site/north/%s/telemetry"):format(device))
  end

  it("gives each measurement's mean and peak once the device's minute is over", function()
    local plant <close> = weir.load "examples/plant.lua"
    report(plant, "boiler", { ts = START, temperature = 60, mode = "auto" })
    report(plant, "boiler", { ts = START + 30, temperature = 70 })
    assert.same({}, plant:take "history")

    report(plant, "boiler", { ts = START + 62, temperature = 80 })
    assert.same({ { window_start = START, window_end = START + 60, site = "north", device = "boiler",
                    metric = "temperature", mean = 65, high = 70 } }, plant:take "history")
  end)

  it("raises an alarm after five hot minutes, and clears it only below 80", function()
    local plant <close> = weir.load "examples/plant.lua"
    report(plant, "boiler", { ts = START, temperature = 95 })
    report(plant, "pump", { ts = START, temperature = 95 })
    report(plant, "pump", { ts = START + 200, temperature = 85 })
    local raised = plant:advance("readings", START + 301):take "alarms"
    assert.same({ { ts = START, site = "north", device = "boiler", metric = "temperature", value = 95,
                    active = true, at = START + 300 } }, raised)

    report(plant, "boiler", { ts = START + 400, temperature = 85 })
    report(plant, "boiler", { ts = START + 500, temperature = 79 })
    local cleared = plant:finish():take "alarms"
    assert.same({ 1, false, START + 500 }, { #cleared, cleared[1].active, cleared[1].at })
  end)

  it("writes InfluxDB's line protocol", function()
    local plant <close> = weir.load("examples/plant.lua", {}, { bytes = true })
    report(plant, "boiler", '{"ts": 1700000040, "pressure": 2.5}')
    assert.same({ "history,device=boiler,metric=pressure,site=north high=2.5,mean=2.5 1700000040000000000\n" },
      plant:finish():take "history")
  end)
end)
