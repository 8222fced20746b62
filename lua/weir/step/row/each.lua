local functions = require "weir.functions"
local stream = require "weir.stream"

---@param input weir.Stream
---@param fn fun(row: table)
return function(input, fn)
  local number = functions.declare(fn, "the argument of :each", "each", { input.fields })
  stream.add({ input }, { kind = "each", fn = number, is_end = true })
end
