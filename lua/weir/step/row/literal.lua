-- Values written in a script, checked as at a source and laid out as the runtime holds them.
local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local native = require "weir.native"

local literal = {}

---@param field weir.Field
---@param value any
---@param label string
---@return string
function literal.cell(field, value, label)
  local cell, detail = native.cell(field, value)
  if not cell then mistake.raise("%s: %s", label, detail) end
  return cell
end

---The cells of a record, back to back.
---@param list weir.Field[]
---@param record any
---@param label string
---@return string
function literal.cells(list, record, label)
  for name in pairs(check.table(record, label)) do
    if not fields.find(list, name) then mistake.unknown("field for " .. label, name, fields.names(list)) end
  end
  local cells = {}
  for i, field in ipairs(list) do cells[i] = literal.cell(field, record[field.name], label) end
  return table.concat(cells)
end

return literal
