-- An order of rows by their fields. runtime/step/row/order.h reads the result.
local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"

---A checker for one or more fields' names, each with a `-` before it for descending order.
---@param list weir.Field[]
---@return weir.Checker
return function(list)
  local terms = check.list_of(function(value, label)
    local is_descending = check.text(value, label):sub(1, 1) == "-" and not fields.find(list, value)
    local field = fields.get(list, is_descending and value:sub(2) or value)
    if field.type == "any" then
      mistake.raise("%s cannot hold `%s`: values of type `any` have no order", label, field.name)
    end
    return { name = field.name, is_descending = is_descending }
  end)
  return function(value, label)
    local checked = terms(value, label)
    if #checked == 0 then mistake.raise("%s needs at least one field", label) end
    return checked
  end
end
