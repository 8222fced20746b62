-- The script's own functions. A plan names one by its number.
local check = require "weir.check"
local mistake = require "weir.mistake"

-- The rest of the lifter is loaded when it is needed, but this must see the standard library as it is now.
require "weir.lift.standard"

local functions = {}

---@alias weir.Role "filter"|"derive"|"fill"|"scan"|"compare"|"each"|"window"|"other"

---@class weir.Declared
---@field fn function
---With `each` it gets plain tables, and with `window` a window of rows; with the rest, reading a name that a row lacks
---is an error.
---@field role weir.Role
---@field rows table<integer, weir.Field[]> the fields of each argument that is a row, a state or a window
---@field where string

---@type weir.Declared[]
functions.declared = {}

---@param fn any
---@param label string
---@param role weir.Role
---@param rows table<integer, weir.Field[]>?
---@return integer number
function functions.declare(fn, label, role, rows)
  table.insert(functions.declared,
    { fn = check.fn(fn, label), role = role, rows = rows or {}, where = mistake.where() })
  return #functions.declared
end

---What the plan says of one function.
---@class weir.FunctionPlan
---@field is_native boolean
---@field why string? why it runs in Lua and not natively
---@field fills boolean it is a `function(row, out)`
---@field parameter_count integer? nil if it takes any number of arguments
---@field where string the "file:line" that is reported for a failure that has no line of its own
---@field arguments weir.ArgumentPlan[]
---@field programs weir.Program[]

---The runtime reads these when it binds the plan.
---@type weir.FunctionBinding[]
functions.bindings = {}

---Called once, when the script has ended. Raises a mistake for a function that names a field which its row lacks.
---@return weir.FunctionPlan[]
function functions.plan()
  local plans = {}
  if #functions.declared > 0 then plans, functions.bindings = require("weir.lift.plan").all(functions.declared) end
  return plans
end

---Why rows must move one at a time, if one function could see what another has done. Call after `plan`.
---@param plans weir.FunctionPlan[]
---@param is_timer table<integer, boolean> whether each function is a timer's, by the function's number
---@return string?
function functions.why_lockstep(plans, is_timer)
  local others, has_lua = 0, false
  for number, planned in ipairs(plans) do
    others, has_lua = others + (is_timer[number] and 0 or 1), has_lua or not planned.is_native
  end
  if others < 2 or not has_lua then return nil end
  return require("weir.lift.sharing").why_lockstep(plans, functions.bindings, is_timer)
end

return functions
