-- Data written in the script. It is packed as msgpack at once, so it is read like a file, and its tables can be freed.
local check = require "weir.check"
local mistake = require "weir.mistake"
local native = require "weir.native"
local value = require "weir.connector.value"

local memory = {}

-- Small enough that joining them needs little of the Lua heap.
local ROWS_PER_CHUNK = 256

---A list's last position, which `#` does not give if there are holes, and how many values it has.
---@param list any
---@param label string
---@return integer length
---@return integer values
local function measure(list, label)
  check.expect(type(list) == "table", label, "a list", list)
  local length, values = 0, 0
  for key in pairs(list) do
    if math.type(key) == "integer" and key >= 1 then
      length, values = math.max(length, key), values + 1
    elseif key ~= "n" or math.type(list.n) ~= "integer" then
      mistake.raise("%s must be a list, but it has the key %s", label, mistake.show(key))
    end
  end
  return math.max(length, list.n or 0), values
end

---@param what string
---@param count integer
---@param row_at fun(index: integer): table
---@return weir.Connector
local function packed(what, count, row_at)
  local chunks = {}
  for first = 1, count, ROWS_PER_CHUNK do
    local records = {}
    for index = first, math.min(count, first + ROWS_PER_CHUNK - 1) do
      local is_packed, record = pcall(native.pack, row_at(index))
      if not is_packed then mistake.raise("row %d of %s: %s", index, what, record) end
      records[#records + 1] = record
    end
    chunks[#chunks + 1] = table.concat(records)
  end
  return value.new {
    plan = { kind = "memory", chunks = chunks },
    text = ("%d %s in the script"):format(count, count == 1 and "row" or "rows"),
    can_read = true, is_stream = true, is_finite = true, is_rereadable = true, format = "msgpack",
  }
end

---@param rows table[]
---@return weir.Connector
function memory.rows(rows)
  return packed("weir.rows", measure(rows, "the argument of weir.rows"), function(index)
    local row = rows[index]
    if type(row) ~= "table" then check.expect(false, ("row %d of weir.rows"):format(index), "a table", row) end
    return row
  end)
end

---Lua cannot see nils at the end of a list, so a column that has other holes may fall short.
---@param columns table<string, any[]>
---@param names string[]
---@return integer
local function common_length(columns, names)
  local longest, length, full_lengths = nil, 0, {}
  for _, name in ipairs(names) do
    local own_length, values = measure(columns[name], ("column `%s` of weir.columns"):format(name))
    if own_length > length then longest, length = name, own_length end
    if values == own_length then full_lengths[name] = own_length end
  end
  for _, name in ipairs(names) do
    if (full_lengths[name] or length) ~= length then
      mistake.raise("column `%s` of weir.columns has %d values, but `%s` has %d; if it ends in nil, add `n = %d` to it",
        name, full_lengths[name], longest, length, length)
    end
  end
  return length
end

---@param columns table<string, any[]>
---@return weir.Connector
function memory.columns(columns)
  check.table(columns, "the argument of weir.columns")
  for name in pairs(columns) do check.name(name, "each key of weir.columns") end
  local names = mistake.names(columns)
  return packed("weir.columns", common_length(columns, names), function(index)
    local row = {}
    for _, name in ipairs(names) do row[name] = columns[name][index] end
    return row
  end)
end

return memory
