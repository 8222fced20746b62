local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local select_fields = require "weir.step.row.select"

---@param input weir.Stream
---@param given string|string[]
---@return weir.Stream
return function(input, given)
  local is_dropped, kept = {}, {}
  for _, name in ipairs(check.list_of(fields.name_in(input.fields))(given, "the argument of :drop")) do
    is_dropped[name] = true
  end
  for _, field in ipairs(input.fields) do
    if not is_dropped[field.name] then kept[#kept + 1] = field.name end
  end
  if #kept == 0 then mistake.raise ":drop would leave no field" end
  return select_fields(input, kept)
end
