local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local stream = require "weir.stream"

---@param input weir.Stream
---@param name string
---@param type_text string
---@param fn fun(row: table): any
---@return weir.Stream
return function(input, name, type_text, fn)
  if type(type_text) == "function" then
    mistake.raise ':derive needs a type before its function, as in :derive("mid", "float", fn)'
  end
  local field = fields.parse(name, type_text)
  if name == input.clock.field then
    mistake.raise(":derive cannot replace `%s`, the stream's time; give the new field another name", name)
  end
  local output = table.move(input.fields, 1, #input.fields, 1, {})
  local _, position = fields.find(output, name)
  output[position or #output + 1] = field
  local number = functions.declare(fn, "the last argument of :derive", "derive", { input.fields })
  return stream.add({ input }, { kind = "derive", fields = output, field = name, fn = number, summary = name })
end
