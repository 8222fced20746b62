local weir = require "weir"

-- The spots in a frame of 9 x 9 pixels at 20 degrees, in which `is_hot(x, y)` picks those at 90.
local function spots_of(is_hot)
  local camera <close> = weir.load "examples/hot_spot.lua"
  for y = 1, 9 do
    for x = 1, 9 do camera:push("pixels", { frame = 1, x = x, y = y, celsius = is_hot(x, y) and 90 or 20 }) end
  end
  return camera:finish():take "spots"
end

describe("a hot spot", function()
  it("is placed at the middle of a warm patch", function()
    assert.same({ { frame = 1, x = 4, y = 6, pixels = 5, celsius = 90 } },
      spots_of(function(x, y) return math.abs(x - 4) <= 1 and math.abs(y - 6) <= 1 end))
  end)

  it("is more than one stuck pixel", function()
    assert.same({}, spots_of(function(x, y) return x == 4 and y == 6 end))
  end)
end)
