-- Decides how each of a script's functions runs: natively or in Lua, and which fields Lua is then given.
local bytecode = require "weir.lift.bytecode"
local fields = require "weir.fields"
local guard = require "weir.lift.guard"
local usage = require "weir.lift.usage"

local plan = {}

---@class weir.ArgumentPlan
---@field fields weir.Field[]
---@field seen string[] the fields that the function gets

---What the runtime needs of a function besides its plan: the values that are not plain data.
---@class weir.FunctionBinding
---@field fn function
---@field arguments { metatable: metatable?, reused: table? }[] `reused` is one table that stands for every row
---@field parameters weir.Parameter[][] a list for each of the function's programs

local COMPUTES = { filter = true, derive = true, fill = true, scan = true, compare = true }

---Functions of role "other" may be native too if they take one row, as a sink's `topic` and `format` do.
---@param declared weir.Declared
---@return boolean
local function may_be_native(declared)
  return COMPUTES[declared.role] or declared.role == "other" and #declared.rows == 1
end

---The fields that are accessed, or nil if one table cannot stand for all rows.
---@param used weir.Usage
---@param list weir.Field[]
---@param is_written boolean
---@return string[]?
local function names_if_reusable(used, list, is_written)
  if used.escapes then return nil end
  local is_accessed, names = {}, {}
  for _, access in ipairs(used.accesses) do
    if access.is_write and not is_written then return nil end
    is_accessed[access.name] = true
  end
  for _, field in ipairs(list) do names[#names + 1] = is_accessed[field.name] and field.name or nil end
  return names
end

---@param declared weir.Declared
---@param prototype weir.Prototype?
---@param position integer
---@return weir.ArgumentPlan, table binding
local function plan_argument(declared, prototype, position)
  local list, is_written = declared.rows[position], guard.is_written(declared, position)
  if not list then return { fields = {}, seen = {} }, {} end
  local used = (declared.role == "window" and usage.of_window_rows or usage.of)(prototype, position)
  local metatable
  if declared.role ~= "each" then
    if prototype then guard.check(prototype.file, used.accesses, declared, position) end
    metatable = guard.metatable(declared, position)
  end
  local names = names_if_reusable(used, list, is_written)
  local is_out = is_written and declared.role == "fill" -- a field that it never names is still stored, as missing
  return { fields = list, seen = not is_out and names or fields.names(list) },
    { metatable = metatable, reused = names and setmetatable({}, metatable) }
end

---@param declared weir.Declared
---@return weir.FunctionPlan, weir.FunctionBinding
local function plan_function(declared)
  local prototype = bytecode.read(declared.fn)
  local where = prototype and ("%s:%d"):format(prototype.file, prototype.line) or declared.where
  local planned = { where = where, arguments = {}, programs = {}, fills = declared.role == "fill" }
  planned.parameter_count = prototype and not prototype.is_vararg and prototype.parameter_count or nil
  local binding = { fn = declared.fn, arguments = {}, parameters = {} }
  local last = 0
  for position in pairs(declared.rows) do last = position > last and position or last end
  for position = 1, last do
    planned.arguments[position], binding.arguments[position] = plan_argument(declared, prototype, position)
  end
  local lifted = {}
  if may_be_native(declared) then lifted, planned.why = require("weir.lift").try(declared) end
  for i, one in ipairs(lifted) do planned.programs[i], binding.parameters[i] = one.program, one.parameters end
  planned.is_native = #lifted > 0
  return planned, binding
end

---@param all weir.Declared[]
---@return weir.FunctionPlan[], weir.FunctionBinding[]
function plan.all(all)
  local plans, bindings = {}, {}
  for number, declared in ipairs(all) do plans[number], bindings[number] = plan_function(declared) end
  return plans, bindings
end

return plan
