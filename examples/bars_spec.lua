local weir = require "weir"

describe("bars", function()
  local MINUTE = 1700000040000

  it("come when their minute is over, with the trades in order of time", function()
    local bars <close> = weir.load "examples/bars.lua"
    bars:push("trades", { ts = MINUTE + 1000, symbol = "ACME", price = 12, size = 300 })
    bars:push("trades", { ts = MINUTE, symbol = "ACME", price = 10, size = 100 })
    bars:push("trades", { ts = MINUTE + 59999, symbol = "ACME", price = 9, size = 100 })
    assert.same({}, bars:take "bars")

    bars:advance("trades", MINUTE + 60000)
    assert.same({
      { minute = "2023-11-14T22:14:00Z", symbol = "ACME", open = 10, high = 12, low = 9, close = 9, volume = 500,
        vwap = 11 },
    }, bars:take "bars")
  end)

  it("leave out a trade that is more than 2 s late", function()
    local bars <close> = weir.load "examples/bars.lua"
    bars:push("trades", { ts = MINUTE + 5000, symbol = "ACME", price = 12, size = 1 })
    bars:push("trades", { ts = MINUTE, symbol = "ACME", price = 99, size = 1 })
    assert.equal(12, bars:finish():take("bars")[1].high)
    assert.equal("late", bars:rejects()[1].reason)
  end)
end)
