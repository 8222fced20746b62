local weir = require "weir"

describe("the alarm", function()
  it("keeps its state between the two thresholds", function()
    local motors <close> = weir.load "examples/hysteresis.lua"
    for i, celsius in ipairs { 75, 81, 79, 82, 71, 69, 79 } do
      motors:push("readings", { ts = 1700000000 + i, motor = "m1", celsius = celsius })
    end
    assert.same({
      { ts = "2023-11-14T22:13:22Z", motor = "m1", celsius = 81, active = true, at = "2023-11-14T22:13:22Z" },
      { ts = "2023-11-14T22:13:26Z", motor = "m1", celsius = 69, active = false, at = "2023-11-14T22:13:26Z" },
    }, motors:take "alarms")
  end)
end)
