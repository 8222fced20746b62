local weir = require "weir"

describe("a dead sensor", function()
  local MINUTE = 1700000040

  it("is reported once, after a whole minute of silence, and again when it is back", function()
    local watch <close> = weir.load "examples/dead_sensor.lua"
    watch:push("readings", { ts = MINUTE, sensor = "pump" })
    assert.same({}, watch:advance("readings", MINUTE + 119):take "changes")

    watch:advance("readings", MINUTE + 600)
    assert.same({ { minute = "2023-11-14T22:15:00Z", sensor = "pump", alive = false } }, watch:take "changes")

    watch:push("readings", { ts = MINUTE + 610, sensor = "pump" }):advance("readings", MINUTE + 660)
    assert.same({ { minute = "2023-11-14T22:24:00Z", sensor = "pump", alive = true } }, watch:take "changes")
  end)
end)
