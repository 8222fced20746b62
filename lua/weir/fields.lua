-- Fields, and the ordered lists of them that describe a stream's rows. Neither is changed once it is made, except by
-- weir/new_results.lua when the script has ended.
local check = require "weir.check"
local duration = require "weir.duration"
local mistake = require "weir.mistake"

local fields = {}

---@class weir.Field
---@field name string
---@field type "int"|"float"|"bool"|"string"|"time"|"any"
---@field optional boolean
---@field size integer? the most bytes of a string, or of an `any` as msgpack
---True for a static table's string that has no declared size; its longest value gives it one.
---@field is_unbounded boolean?
---@field unit integer? the unit of a time, in nanoseconds

local DEFAULT_BYTES = { string = 64, any = 1024 }
fields.MAX_STRING_BYTES = 1 << 24

local TYPES = { "int", "float", "bool", "string", "time(s)", "time(ms)", "time(us)", "time(ns)", "any" }
local TIME_UNITS = { "s", "ms", "us", "ns" }

---A field from a type as scripts write it, such as "string(8)?".
---@param name string
---@param text any
---@return weir.Field
function fields.parse(name, text)
  local label = ("the type of `%s`"):format(check.name(name, "a field's name"))
  local base, mark = check.text(text, label):match "^(.-)(%??)$"
  local field = { name = name, type = base:match "^%a*", optional = mark == "?" }
  local size = DEFAULT_BYTES[field.type] and base:match "^%a+%((%d+)%)$"
  if size then
    field.size = check.between(1, fields.MAX_STRING_BYTES)(tonumber(size), ("the size of `%s`"):format(name))
  else
    check.one_of(table.unpack(TYPES))(base, label)
    field.size = DEFAULT_BYTES[base]
    field.unit = duration.UNITS[base:match "%((%a+)%)"]
  end
  return field
end

---The reverse of `parse`.
---@param field weir.Field
---@return string
function fields.type_text(field)
  local detail = field.size and tostring(field.size)
  for _, unit in ipairs(TIME_UNITS) do
    if field.unit == duration.UNITS[unit] then detail = unit end
  end
  local mark = field.optional and not field.is_declared_required and "?" or ""
  return field.type .. (detail and ("(%s)"):format(detail) or "") .. mark
end

-- Kept apart from the fields, as all that a field holds goes into signatures.
---@type table<weir.Field, weir.Field[]>
local made_from = setmetatable({}, { __mode = "k" })

---Notes that `made` gets its values from `field`, and so may be missing if `field` is.
---@param field weir.Field
---@param made weir.Field
---@return weir.Field made
function fields.link(field, made)
  made_from[field] = made_from[field] or {}
  table.insert(made_from[field], made)
  return made
end

---The fields that `link` has noted for this one.
---@param field weir.Field
---@return weir.Field[]
function fields.made_from(field) return made_from[field] or {} end

---A field like another, but for `changes`.
---@param field weir.Field
---@param changes table
---@return weir.Field
function fields.like(field, changes) return fields.link(field, check.merge(field, changes)) end

---A field that shows a stream's time.
---@param name string
---@param clock weir.Clock
---@return weir.Field
function fields.of_clock(name, clock)
  return { name = name, type = clock.kind == "int" and "int" or "time", unit = clock.unit, optional = false }
end

---@param list weir.Field[]
---@return string[]
function fields.names(list)
  local names = {}
  for i, field in ipairs(list) do names[i] = field.name end
  return names
end

---@param list weir.Field[]
---@param name any
---@return weir.Field?, integer? position
function fields.find(list, name)
  for position, field in ipairs(list) do
    if field.name == name then return field, position end
  end
end

---The field of that name; a mistake if there is none.
---@param list weir.Field[]
---@param name any
---@return weir.Field
function fields.get(list, name)
  return fields.find(list, name) or mistake.unknown("field", name, fields.names(list)) --[[@as weir.Field]]
end

---A checker for the name of one of these fields.
---@param list weir.Field[]
---@return weir.Checker
function fields.name_in(list)
  return function(value, label) return fields.get(list, check.text(value, label)).name end
end

---@param list weir.Field[]
---@return weir.Field[]
function fields.sorted(list)
  local sorted = table.move(list, 1, #list, 1, {})
  table.sort(sorted, function(a, b) return a.name < b.name end)
  return sorted
end

---The lists in one, in order. A name that comes twice is a mistake.
---@param ... weir.Field[]
---@return weir.Field[]
function fields.concat(...)
  local all, seen = {}, {}
  for _, list in ipairs { ... } do
    for _, field in ipairs(list) do
      if seen[field.name] then mistake.raise("two fields would be called `%s`; rename one", field.name) end
      all[#all + 1], seen[field.name] = field, true
    end
  end
  return all
end

return fields
