local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local stream = require "weir.stream"
local with_fields = require "weir.step.row.with_fields"

local LABEL = "the last argument of :derive"

---The input's fields, with each new one in place of the field of its name, or else after them.
---@param input weir.Stream
---@param derived weir.Field[]
---@return weir.Field[]
local function output_fields(input, derived)
  for _, field in ipairs(derived) do
    if field.name == input.clock.field then
      mistake.raise(":derive cannot replace `%s`, the stream's time; give the new field another name", field.name)
    end
  end
  return with_fields(input.fields, derived)
end

---@param input weir.Stream
---@param types table<string, string>
---@param fn fun(row: table, out: table)
---@return weir.Stream
local function derive_several(input, types, fn)
  local derived = {}
  for name, type_text in pairs(types) do derived[#derived + 1] = fields.parse(name, type_text) end
  if #derived == 0 then mistake.raise ':derive needs at least one field, as in :derive({ mid = "float" }, fn)' end
  derived = fields.sorted(derived)
  local node = { kind = "derive", fields = output_fields(input, derived), names = fields.names(derived) }
  node.fn = functions.declare(fn, LABEL, "fill", { input.fields, derived })
  node.summary = table.concat(node.names, ", ")
  local info = debug.getinfo(fn, "u")
  if info.nparams < 2 and not info.isvararg then
    mistake.raise "with several fields, :derive takes a `function(row, out)` that sets them in `out`"
  end
  return stream.add({ input }, node)
end

---@param input weir.Stream
---@param name string|table<string, string> the new field's name; or a table of names and types, in which case the
---function is the next argument
---@param type_text string|function
---@param fn fun(row: table): any
---@return weir.Stream
return function(input, name, type_text, fn)
  if type(name) == "table" then return derive_several(input, name, type_text --[[@as function]]) end
  if type(type_text) == "function" then
    mistake.raise ':derive needs a type before its function, as in :derive("mid", "float", fn)'
  end
  local output = output_fields(input, { fields.parse(name, type_text) })
  local number = functions.declare(fn, LABEL, "derive", { input.fields })
  return stream.add({ input }, { kind = "derive", fields = output, field = name, fn = number, summary = name })
end
