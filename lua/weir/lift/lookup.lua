-- `table[key]` as terms, where the table or the key differs from row to row.
--
-- The entry is read from Lua's table when the program runs. The program expects the kinds of value that the table holds
-- when the script ends, and nil. A row that finds any other kind is run in Lua.
local inputs = require "weir.lift.inputs"
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local lookup = {}

-- Each lookup goes through all that its tables hold while the script loads. Larger ones are left to Lua.
local MOST_ENTRIES, MOST_TABLES = 200000, 20000

---What some tables hold now.
---@class weir.Holdings
---@field entry_count integer
---@field table_count integer
---@field has table<weir.Kind, true>
---@field tables table<table, string> the values that are tables, with a name for each

---@param holdings weir.Holdings
---@param entry any
---@param name string the script's name for the table that holds the entry
local function note(holdings, entry, name)
  local kind = value.kind_of(entry)
  if kind == "object" and type(entry) ~= "table" then term.refuse("looks up a %s in `%s`", type(entry), name) end
  holdings.entry_count = holdings.entry_count + 1
  holdings.table_count = holdings.table_count + (kind == "object" and 1 or 0)
  if holdings.entry_count > MOST_ENTRIES or holdings.table_count > MOST_TABLES then
    term.refuse("looks up a key in `%s`, which is very large", name)
  end
  holdings.has[kind] = true
  if kind == "object" then holdings.tables[entry] = name end
  if type(entry) == "boolean" then holdings.has[tostring(not entry)] = true end
end

---@param tables table<table, string>
---@param fixed_key any the one key to look at, or nil for all keys
---@return weir.Holdings
local function holdings_of(tables, fixed_key)
  local holdings, any_name = { has = {}, tables = {}, entry_count = 0, table_count = 0 }, nil
  for sample, name in pairs(tables) do
    local metatable = debug.getmetatable(sample)
    if metatable and rawget(metatable, "__index") ~= nil then term.refuse("reads `%s` through a metatable", name) end
    any_name = any_name and any_name < name and any_name or name
    local entries = fixed_key == nil and sample or { rawget(sample, fixed_key) }
    for _, entry in next, entries do note(holdings, entry, name) end
  end
  if fixed_key == nil and not next(holdings.has) then
    term.refuse("looks up a key in `%s`, which is empty", any_name)
  end
  holdings.has["nil"] = true
  return holdings
end

---@param frame weir.Frame
---@param object weir.Value
---@param key weir.Value
---@param key_kind weir.Kind
---@param holdings weir.Holdings
---@return weir.Value
local function entry_for_kind(frame, object, key, key_kind, holdings)
  local kinds = {}
  for _, kind in ipairs(value.KINDS) do kinds[#kinds + 1] = holdings.has[kind] and kind or nil end
  local routine = { name = "look_up", outputs = "nnt", may_raise = true,
                    options = { key_kind = key_kind, kinds = kinds },
                    key = key_kind .. table.concat(kinds), when = logic.both(object.when.object, key.when[key_kind]) }
  local position, word, found_text = frame:routine(routine, object.terms.object, key.terms[key_kind])
  local TERMS = { string = found_text, integer = word, float = word, object = word }
  local entry
  for i = #kinds, 1, -1 do
    local one = value.of(kinds[i], TERMS[kinds[i]])
    one.tables = kinds[i] == "object" and holdings.tables or nil
    entry = entry and value.choose(operators.equals(position, i), one, entry) or one
  end
  return entry
end

---@param frame weir.Frame
---@param object weir.Value
---@param key weir.Value
---@return weir.Value
function lookup.entry(frame, object, key)
  if not (object.when.object and object.tables) then term.refuse "indexes a value that is no table of the script's" end
  if key.when.object then term.refuse "looks up a table or a function as a key" end
  frame:fail(logic.opposite(object.when.object))
  local holdings, entry = holdings_of(object.tables, not key.parameter and inputs.fixed(key) or nil), nil
  for _, kind in ipairs(value.KINDS) do
    local one = key.when[kind] and entry_for_kind(frame, object, key, kind, holdings)
    entry = one and entry and value.choose(key.when[kind], one, entry) or one or entry
  end
  return entry or value.NIL
end

return lookup
