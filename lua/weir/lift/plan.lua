-- Decides how each of a script's functions runs: lifted, or in Lua and then with how much of its rows.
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
---@field parameters weir.Parameter[][] of each program

local IS_LIFTED = { filter = true, derive = true, fill = true, scan = true, compare = true }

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
  local used = usage.of(declared.role ~= "window" and prototype or nil, position)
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
  local binding = { fn = declared.fn, arguments = {}, parameters = {} }
  local last = 0
  for position in pairs(declared.rows) do last = position > last and position or last end
  for position = 1, last do
    planned.arguments[position], binding.arguments[position] = plan_argument(declared, prototype, position)
  end
  local lifted = {}
  if IS_LIFTED[declared.role] then lifted, planned.why = require("weir.lift").try(declared) end
  for i, one in ipairs(lifted) do planned.programs[i], binding.parameters[i] = one.program, one.parameters end
  planned.is_native = #lifted > 0
  return planned, binding
end

---A native function is isolated if nothing that runs in Lua can change what it reads. One that is not may come to run
---in Lua itself, with branches that its program leaves out, and so change what others read.
---@param plans weir.FunctionPlan[]
---@param bindings weir.FunctionBinding[]
local function mark_isolated(plans, bindings)
  local in_lua = {}
  for number, planned in ipairs(plans) do
    planned.is_isolated = planned.is_native
    in_lua[#in_lua + 1] = not planned.is_native and bindings[number].fn or nil
  end
  local known = 0
  while #in_lua > known and #in_lua < #plans do
    local effects = require("weir.lift.effects").of(in_lua)
    known = #in_lua
    for number, planned in ipairs(plans) do
      if planned.is_isolated and effects:can_change_any(bindings[number].parameters[#planned.programs]) then
        planned.is_isolated, in_lua[#in_lua + 1] = false, bindings[number].fn
      end
    end
  end
end

---@param all weir.Declared[]
---@return weir.FunctionPlan[], weir.FunctionBinding[]
function plan.all(all)
  local plans, bindings = {}, {}
  for number, declared in ipairs(all) do plans[number], bindings[number] = plan_function(declared) end
  mark_isolated(plans, bindings)
  return plans, bindings
end

return plan
