local weir = require "weir"

describe("a day's energy", function()
  it("counts a steady load on days with no report, over 25 hours when the clocks go back", function()
    local meters <close> = weir.load "examples/energy.lua"
    meters:push("power", { ts = "2024-10-26 12:00", meter = "pump", kw = 1 })
    meters:advance("power", "2024-10-29T00:00:00+01:00")
    local kwh = {}
    for i, day in ipairs(meters:take "days") do kwh[i] = day.kwh end
    assert.same({ 12, 25, 24 }, kwh)
  end)
end)
