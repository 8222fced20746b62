-- The script's own functions. A plan names one by its number.
local check = require "weir.check"
local mistake = require "weir.mistake"

-- The rest of the lifter is loaded when it is needed, but this must see `math` as it is now.
require "weir.lift.standard"

local functions = {}

---@alias weir.Role "filter"|"derive"|"fill"|"scan"|"compare"|"each"|"window"|"other"

---@class weir.Declared
---@field fn function
---@field role weir.Role `each` gets plain tables, `window` a window of rows; on all other rows a wrong name is an error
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
---@field why string? what keeps it in Lua
---@field is_isolated boolean no other function can change what it gives, and it changes nothing
---@field fills boolean it is a `function(row, out)`
---@field where string blamed for a failure that has no line of its own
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

return functions
