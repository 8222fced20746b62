-- What all joins share: `on`, `how`, and the fields of the output. runtime/step/join/pairing.h reads the result.
local check = require "weir.check"
local entries = require "weir.step.row.entries"
local fields = require "weir.fields"
local mistake = require "weir.mistake"

local pairing = {}

---The fields that must be equal, in pairs, in the order of their right names: however `on` was written, a table's key
---has one layout.
---@class weir.On
---@field left weir.Field[]
---@field right weir.Field[]

pairing.ONE_SIDED = check.one_of("inner", "left", "anti")
pairing.TWO_SIDED = check.one_of("inner", "left", "right", "full", "anti")

---@param list weir.Field[]
---@param name any
---@param side string
---@return weir.Field
local function field_of_side(list, name, side)
  local field = fields.find(list, check.text(name, "a field in `on`"))
  if not field then mistake.unknown(("field of the %s side"):format(side), name, fields.names(list)) end
  return field --[[@as weir.Field]]
end

---@param on weir.On
---@param left weir.Field
---@param right weir.Field
local function add_pair(on, left, right)
  if left.type ~= right.type then
    mistake.raise("cannot match `%s` (%s) with `%s` (%s); give them the same type", left.name, fields.type_text(left),
      right.name, fields.type_text(right))
  end
  if fields.find(on.left, left.name) then mistake.raise("`on` has `%s` twice", left.name) end
  local position = #on.right + 1
  while position > 1 and on.right[position - 1].name > right.name do position = position - 1 end
  table.insert(on.left, position, left)
  table.insert(on.right, position, right)
end

---A checker for `on`: a field, a list of fields, left names with their right names, or a mix.
---@param left weir.Field[]
---@param right weir.Field[]
---@return weir.Checker
function pairing.on(left, right)
  return function(value, label)
    check.expect(type(value) == "string" or type(value) == "table", label, "a field or a table of fields", value)
    local on = { left = {}, right = {} }
    for _, entry in ipairs(entries(type(value) == "string" and { value } or value, label)) do
      local left_field = field_of_side(left, entry.name or entry.value, "left")
      add_pair(on, left_field, field_of_side(right, entry.value, "right"))
    end
    return on
  end
end

---The layout of a key with these fields' values.
---@param list weir.Field[]
---@return table[]
function pairing.layout(list)
  local layout = {}
  for i, field in ipairs(list) do layout[i] = { type = field.type, size = field.size } end
  return layout
end

---A field that can hold every value of both fields.
---@param field weir.Field
---@param other weir.Field
---@return weir.Field
function pairing.widest(field, other)
  local size = field.size and math.max(field.size, other.size)
  return fields.link(other, fields.like(field, { size = size, optional = field.optional or other.optional }))
end

---The left fields of a join that may emit an unmatched right row. That row gives the key, and the rest are missing.
---@param left weir.Field[]
---@param on weir.On
---@return weir.Field[]
local function left_fields_beside_right_rows(left, on)
  local output = {}
  for i, field in ipairs(left) do
    local _, position = fields.find(on.left, field.name)
    output[i] = position and pairing.widest(field, on.right[position]) or fields.like(field, { optional = true })
  end
  return output
end

---@param name string
---@param output weir.Field[]
---@param right weir.Field[]
---@return string
local function free_name(name, output, right)
  if not fields.find(output, name) then return name end
  repeat
    name = name .. "_right"
  until not fields.find(output, name) and not fields.find(right, name)
  return name
end

---The part of a join's node that does not depend on its kind.
---@param left weir.Field[]
---@param right weir.Field[]
---@param options { on: weir.On?, how: string? }
---@return table
function pairing.node(left, right, options)
  local on, how = options.on or { left = {}, right = {} }, options.how or "inner"
  local output = fields.concat((how == "right" or how == "full") and left_fields_beside_right_rows(left, on) or left)
  local kept = {}
  for _, field in ipairs(how == "anti" and {} or right) do
    if not fields.find(on.right, field.name) then table.insert(kept, field) end
  end
  for _, field in ipairs(kept) do
    local optional = field.optional or how == "left" or how == "full"
    table.insert(output, fields.like(field, { name = free_name(field.name, output, kept), optional = optional }))
  end
  local left_on = fields.names(on.left)
  return {
    fields = output,
    how = how,
    key = pairing.layout(on.right),
    left_on = left_on,
    right_on = fields.names(on.right),
    right_fields = fields.names(kept),
    summary = how .. (#left_on > 0 and " on " .. table.concat(left_on, ", ") or ""),
  }
end

return pairing
