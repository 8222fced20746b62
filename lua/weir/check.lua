-- Checks on options. A checker takes a value and its label, raises a mistake if it is wrong, and returns the value as
-- the plan holds it.
local mistake = require "weir.mistake"

local check = {}

---@alias weir.Checker fun(value: any, label: string): any

-- Keys and rows are numbered in 32 bits, with room to spare for hash slots.
check.MAX_COUNT = 1 << 30

---@param holds any
---@param label string
---@param wanted string
---@param value any
function check.expect(holds, label, wanted, value)
  if not holds then mistake.raise("%s must be %s, not %s", label, wanted, mistake.show(value)) end
end

---@param lua_type type
---@param wanted string
---@return weir.Checker
local function of_type(lua_type, wanted)
  return function(value, label)
    check.expect(type(value) == lua_type, label, wanted, value)
    return value
  end
end

check.boolean = of_type("boolean", "true or false")
check.text = of_type("string", "text")
check.table = of_type("table", "a table")
check.fn = of_type("function", "a function")

---@type weir.Checker
function check.any(value) return value end

---@type weir.Checker
function check.name(value, label)
  check.expect(type(value) == "string" and value:find "^[^\0]+$" and utf8.len(value), label, "a name", value)
  return value
end

---@type weir.Checker
function check.integer(value, label)
  local integer = type(value) == "number" and math.tointeger(value)
  check.expect(integer, label, "a whole number", value)
  return integer
end

---@param low integer
---@param high integer
---@return weir.Checker
function check.between(low, high)
  return function(value, label)
    local integer = check.integer(value, label)
    check.expect(integer >= low and integer <= high, label, ("from %d to %d"):format(low, high), value)
    return integer
  end
end

check.count = check.between(1, check.MAX_COUNT)

local BYTES_IN = { [""] = 1, K = 1 << 10, M = 1 << 20, G = 1 << 30, T = 1 << 40 }

---A number of bytes, or text such as "16M".
---@type weir.Checker
function check.bytes(value, label)
  local amount, unit = tostring(value):upper():match "^([%d.]+) ?([KMGT]?)I?B?$"
  local bytes = tonumber(amount) and math.tointeger(tonumber(amount) * 1.0 * BYTES_IN[unit] // 1)
  check.expect(bytes and bytes > 0, label, 'a size such as "16M"', value)
  return bytes
end

---@param ... string
---@return weir.Checker
function check.one_of(...)
  local choices = { ... }
  return function(value, label)
    for _, choice in ipairs(choices) do
      if value == choice then return value end
    end
    mistake.raise("%s cannot be %s; %s", label, mistake.show(value), mistake.suggest(value, choices))
  end
end

---A list of items, or one item standing for a list of one.
---@param checker weir.Checker
---@return weir.Checker
function check.list_of(checker)
  return function(value, label)
    if type(value) ~= "table" then return { checker(value, label) } end
    local list = {}
    for key in pairs(value) do
      check.expect(math.type(key) == "integer" and key >= 1 and key <= #value, label, "a list", value)
    end
    for i = 1, #value do list[i] = checker(value[i], label) end
    return list
  end
end

---@type weir.Checker
local function unneeded(value, label) check.count(value, label) end

---Checks a table of options, and returns a new one with the checked values.
---@param what string such as ":over"
---@param given any
---@param checkers table<string, weir.Checker>
---@param required string[]?
---@return table
function check.options(what, given, checkers, required)
  check.expect(type(given) == "table", "the options of " .. what, "a table", given)
  -- Any step may be given a bound that it turns out not to need.
  if what:find "^:" then checkers = check.merge({ max_keys = unneeded, max_rows = unneeded }, checkers) end
  for name in pairs(given) do
    if not checkers[name] then mistake.unknown("option of " .. what, name, mistake.names(checkers)) end
  end
  local checked = {}
  for _, name in ipairs(mistake.names(given)) do
    checked[name] = checkers[name](given[name], ("`%s` of %s"):format(name, what))
  end
  for _, name in ipairs(required or {}) do
    if checked[name] == nil then mistake.raise("%s needs `%s`", what, name) end
  end
  return checked
end

---One table with the entries of all the given ones; later ones win.
---@param ... table
---@return table
function check.merge(...)
  local merged = {}
  for _, map in ipairs { ... } do
    for key, value in pairs(map) do merged[key] = value end
  end
  return merged
end

return check
