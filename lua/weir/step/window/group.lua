local window = require "weir.step.window.window"

local NO_TIME = { kind = "none", why = "the output of :group has none" }

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  return window.add(input, window.options(":group", input, given, {}, {}), {
    what = ":group",
    kind = "group",
    clock = input.clock,
    output = "keys",
    output_clock = NO_TIME,
    summary = "",
  })
end
