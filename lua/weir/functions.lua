-- The script's own functions. A plan names one by its number.
local check = require "weir.check"
local fields = require "weir.fields"
local guard = require "weir.lift.guard"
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

---@class weir.ArgumentPlan
---@field fields weir.Field[]
---@field seen string[] the fields that the function gets

---What the runtime needs of a function besides its plan: the values that are not plain data.
---@class weir.FunctionBinding
---@field fn function
---@field arguments weir.ArgumentBinding[]

---@class weir.ArgumentBinding
---@field metatable metatable?
---@field reused table? the one table that stands for every row

---@type weir.FunctionBinding[]
functions.bindings = {}

---Called once, when the script has ended.
---@return weir.FunctionPlan[]
function functions.plan()
  local plans = {}
  for number, declared in ipairs(functions.declared) do
    local plan = { is_native = false, is_isolated = false, where = declared.where, arguments = {} }
    local binding = { fn = declared.fn, arguments = {} }
    for position = 1, 3 do
      local list = declared.rows[position] or {}
      local is_state = declared.role == "scan" and position == 1
      plan.arguments[position] = { fields = list, seen = fields.names(list) }
      binding.arguments[position] = { metatable = declared.role ~= "each" and guard.metatable(list, is_state) or nil }
    end
    plans[number], functions.bindings[number] = plan, binding
  end
  return plans
end

return functions
