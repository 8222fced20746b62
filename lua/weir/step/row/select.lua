local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local stream = require "weir.stream"

local LABEL = "the argument of :select"

---Appends the choices in `given`: those in its list part in order, then its renamings by name. A table within the list
---is read the same way, which lets a renamed field stand anywhere.
---@param given any
---@param choices { new: string, old: string }[]
---@param is_nested boolean?
local function collect(given, choices, is_nested)
  for key in pairs(check.table(given, LABEL)) do
    local is_position = math.type(key) == "integer" and key >= 1 and key <= #given
    check.expect(is_position or type(key) == "string", LABEL, "a list of names", given)
  end
  for i = 1, #given do
    if type(given[i]) == "table" and not is_nested then
      collect(given[i], choices, true)
    else
      table.insert(choices, { new = given[i], old = given[i] })
    end
  end
  for _, name in ipairs(mistake.names(given)) do table.insert(choices, { new = name, old = given[name] }) end
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local choices, output, from = {}, {}, {}
  collect(given, choices)
  if #choices == 0 then mistake.raise ":select needs at least one field" end
  local clock = check.merge(input.clock)
  clock.field = nil
  for i, choice in ipairs(choices) do
    local field = fields.get(input.fields, check.text(choice.old, "a field in :select"))
    output[i], from[i] = fields.like(field, { name = check.name(choice.new, "a new name in :select") }), field.name
    if field.name == input.clock.field then clock.field = clock.field or choice.new end
  end
  return stream.add({ input }, { kind = "select", fields = fields.concat(output), from = from }, clock)
end
