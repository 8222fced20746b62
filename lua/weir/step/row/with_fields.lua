local fields = require "weir.fields"

---A list of fields with each of `added` in the place of the field of its name, or else after them all.
---@param list weir.Field[]
---@param added weir.Field[]
---@return weir.Field[]
return function(list, added)
  local output = table.move(list, 1, #list, 1, {})
  for _, field in ipairs(added) do
    local _, position = fields.find(output, field.name)
    output[position or #output + 1] = field
  end
  return output
end
