local fields = require "weir.fields"
local stream = require "weir.stream"

---@param input weir.Stream
---@param name string
---@return weir.Stream
return function(input, name)
  local output = fields.concat(input.fields, { fields.parse(name, "int") })
  return stream.add({ input }, { kind = "number", fields = output, summary = name })
end
