local check = require "weir.check"
local fields = require "weir.fields"
local merge = require "weir.step.join.merge"
local mistake = require "weir.mistake"
local pairing = require "weir.step.join.pairing"
local stream = require "weir.stream"

---@param list weir.Field[]
---@param others weir.Field[]
---@param side string
local function require_all_in(list, others, side)
  for _, field in ipairs(list) do
    if not fields.find(others, field.name) then
      mistake.raise(":union needs the same fields, but only the %s has `%s`; use :select", side, field.name)
    end
  end
end

---The sides may differ in the order of their fields, in the sizes of strings, and in what may be missing.
---@param left weir.Field[]
---@param right weir.Field[]
---@return weir.Field[]
local function common_fields(left, right)
  require_all_in(left, right, "left")
  require_all_in(right, left, "right")
  local output = {}
  for i, field in ipairs(left) do
    local other = fields.get(right, field.name)
    if field.type ~= other.type or field.unit ~= other.unit then
      mistake.raise(":union needs the same types on both sides, but `%s` is %s and %s", field.name,
        fields.type_text(field), fields.type_text(other))
    end
    output[i] = pairing.widest(field, other)
  end
  return output
end

---@param left weir.Stream
---@param right weir.Stream
---@param given table?
---@return weir.Stream
return function(left, right, given)
  merge.require_stream(":union", right)
  if stream.is(given) then mistake.raise ":union takes one stream; write a:union(b):union(c)" end
  if left.clock.kind ~= "none" or right.clock.kind ~= "none" then merge.require_one_time(":union", left, right) end
  local node = check.options(":union", given or {}, { max_rows = merge.max_rows })
  node.kind, node.fields = "union", common_fields(left.fields, right.fields)
  local clock = check.merge(left.clock)
  for _, mark in ipairs { "field", "is_windowed", "is_interpolated" } do
    if clock[mark] ~= right.clock[mark] then clock[mark] = nil end
  end
  return merge.add(left, right, node, clock)
end
