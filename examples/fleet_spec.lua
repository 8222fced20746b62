local weir = require "weir"

describe("a fleet", function()
  local MINUTE = 1700000040

  local function report(fleet, device, ts, celsius)
    fleet:push("readings", { ts = ts, celsius = celsius }, ("fleet/%s/telemetry"):format(device))
  end

  it("gives a device's minute as soon as that device has passed it, whatever the others' clocks say", function()
    local fleet <close> = weir.load "examples/fleet.lua"
    report(fleet, "fast", MINUTE + 3600, 20)
    report(fleet, "healthy", MINUTE, 60)
    report(fleet, "reset", 30, 40)
    report(fleet, "healthy", MINUTE + 30, 62)
    assert.same({}, fleet:take "minutes")

    report(fleet, "healthy", MINUTE + 62, 61)
    assert.same({ { minute = "2023-11-14T22:14:00Z", device = "healthy", mean = 61, high = 62 } }, fleet:take "minutes")

    report(fleet, "reset", 70, 41)
    assert.same({ { minute = "1970-01-01T00:00:00Z", device = "reset", mean = 40, high = 40 } }, fleet:take "minutes")
    assert.same({}, fleet:rejects())
  end)

  it("takes ten minutes of backlog from one device after the others have moved on", function()
    local fleet <close> = weir.load "examples/fleet.lua"
    report(fleet, "healthy", MINUTE + 600, 60)
    for second = 0, 610, 10 do report(fleet, "away", MINUTE + second, 50) end
    assert.equal(10, #fleet:take "minutes")
    assert.same({}, fleet:rejects())
  end)

  it("closes every device's minute when time is advanced", function()
    local fleet <close> = weir.load "examples/fleet.lua"
    report(fleet, "a", MINUTE, 60)
    report(fleet, "b", MINUTE - 30, 50)
    assert.equal(2, #fleet:advance("readings", MINUTE + 60):take "minutes")
  end)
end)
