local check = require "weir.check"
local entries = require "weir.step.row.entries"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local stream = require "weir.stream"

local LABEL = "the argument of :select"

---A table within the list stands for its entries, which lets a renamed field stand anywhere.
---@param given any
---@return { new: string, old: string }[]
local function choices_in(given)
  local choices = {}
  for _, outer in ipairs(entries(given, LABEL)) do
    local is_nested = not outer.name and type(outer.value) == "table"
    for _, entry in ipairs(is_nested and entries(outer.value, LABEL) or { outer }) do
      table.insert(choices, { new = entry.name or entry.value, old = entry.value })
    end
  end
  return choices
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local choices, output, from = choices_in(given), {}, {}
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
