local functions = require "weir.functions"
local stream = require "weir.stream"

---@param input weir.Stream
---@param fn fun(row: table): any
---@return weir.Stream
return function(input, fn)
  local number = functions.declare(fn, "the argument of :filter", "filter", { input.fields })
  return stream.add({ input }, { kind = "filter", fn = number })
end
