-- The script's own functions. A plan names one by its number.
local check = require "weir.check"
local mistake = require "weir.mistake"

local functions = {}

---@alias weir.Role "filter"|"derive"|"scan"|"compare"|"each"|"other"

---@class weir.Declared
---@field fn function
---@field role weir.Role `each` gets plain tables; every other role gets rows on which an unknown name is an error
---@field rows table<integer, weir.Field[]> the fields of each argument that is a row, a state or a window
---@field result weir.Field? what `derive` stores
---@field where string

---@type weir.Declared[]
functions.declared = {}

---@param fn any
---@param label string
---@param role weir.Role
---@param rows table<integer, weir.Field[]>?
---@param result weir.Field?
---@return integer number
function functions.declare(fn, label, role, rows, result)
  local declared = { fn = check.fn(fn, label), role = role, rows = rows or {}, result = result, where = mistake.where() }
  table.insert(functions.declared, declared)
  return #functions.declared
end

---What the plan says of one function.
---@class weir.FunctionPlan
---@field is_native boolean
---@field why string? what keeps it in Lua
---@field is_isolated boolean no other function can change what it gives, and it changes nothing
---@field [string] any

---Called once, when the script has ended.
---@return weir.FunctionPlan[]
function functions.plan()
  local plans = {}
  for number in ipairs(functions.declared) do plans[number] = { is_native = false, is_isolated = false } end
  return plans
end

return functions
