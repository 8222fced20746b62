local duration = require "weir.duration"
local periodic = require "weir.step.window.periodic"

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  return periodic("hop", input, given, { slide = duration.on(input.clock, "positive") }, { "size", "slide" })
end
