local weir = require "weir"

describe("a dead sensor", function()
  local MINUTE = 1700000040

  it("is reported once, after a minute of silence, and again when it is back", function()
    local watch <close> = weir.load "examples/dead_sensor.lua"
    watch:push("readings", { ts = MINUTE, sensor = "pump" })
    assert.same({}, watch:advance("readings", MINUTE + 60):take "changes")

    watch:advance("readings", MINUTE + 600)
    assert.same({ { at = "2023-11-14T22:15:00Z", sensor = "pump", silent = true } }, watch:take "changes")

    watch:push("readings", { ts = MINUTE + 610, sensor = "pump" }):advance("readings", MINUTE + 660)
    assert.same({ { at = "2023-11-14T22:24:10Z", sensor = "pump", silent = false } }, watch:take "changes")
  end)
end)
