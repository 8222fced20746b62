local weir = require "weir"

-- The spikes after `count` bids of 100 and then one of 103.
local function spikes_after(count)
  local pipeline <close> = weir.load "examples/spikes/spikes.lua"
  for i = 0, count do
    pipeline:push("ticks", { ts = 1700000000000 + i, symbol = "ACME", bid = i < count and 100 or 103 })
  end
  return pipeline:take "spikes"
end

describe("a spike", function()
  it("is published with its symbol's mean", function()
    local spikes = spikes_after(999)
    assert.equal(1, #spikes)
    assert.equal(103, spikes[1].bid)
    assert.near(100.003, spikes[1].mean, 1e-9)
  end)

  it("is not published before the window is full", function() assert.same({}, spikes_after(998)) end)
end)
