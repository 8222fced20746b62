-- The hottest spot in each frame of a 32 x 24 thermal camera. A 3 x 3 median keeps one stuck pixel from counting.
local weir = require "weir"

local WIDTH, HEIGHT, TOO_HOT = 32, 24, 60

-- Five made-up frames. One pixel is stuck at 150, and from the third frame a warm patch moves to the right.
local function sample_pixels()
  math.randomseed(1)
  local pixels = {}
  for frame = 1, 5 do
    for i = 0, WIDTH * HEIGHT - 1 do
      local x, y = i % WIDTH + 1, i // WIDTH + 1
      local patch = frame >= 3 and 70 * math.exp(-((x - 4 * frame) ^ 2 + (y - 10) ^ 2) / 8) or 0
      local celsius = x == 3 and y == 20 and 150 or (20 + patch + math.random()) * 10 // 1 / 10
      pixels[#pixels + 1] = { frame = frame, x = x, y = y, celsius = celsius }
    end
  end
  return pixels
end

weir.source("pixels", {
  from = weir.rows(sample_pixels()),
  fields = { frame = "int", x = "int", y = "int", celsius = "float" },
  time = "frame", lateness = 0, -- The frame number is this stream's time.
})
  :grid { frame = "frame", agg = { smooth = weir.median "celsius" }, dims = {
    { "y", 1, HEIGHT, preceding = 1, following = 1 },
    { "x", 1, WIDTH, preceding = 1, following = 1 },
  } }
  :filter(function(pixel) return pixel.smooth > TOO_HOT end)
  :tumble { size = 1, agg = {
    x = weir.avg "x", y = weir.avg "y", pixels = weir.count(), celsius = weir.max "smooth",
  } }
  :select { { frame = "window_start" }, "x", "y", "pixels", "celsius" }
  :sink "spots"
