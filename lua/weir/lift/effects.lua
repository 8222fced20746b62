-- Which parameters a script can change once it runs. If a lifted function reads none of those, rows can pass it in
-- batches, whatever the other functions do.
--
-- This looks at all code that the declared functions can reach, and errs towards "can change".
local bytecode = require "weir.lift.bytecode"

local effects = {}

---@class weir.Effects
---@field seen table<any, true>
---@field pending any[] seen, but not yet looked into
---@field assigned table<any, true> the ids of upvalues, and the constant keys of any table
---@field has_any_key boolean? some table is assigned to under a key that is computed
---@field is_unknown boolean? code can run that cannot be seen from here
local Effects = {}
Effects.__index = Effects

local OWN_SOURCE = debug.getinfo(1, "S").source:gsub("lift[/.]effects%.lua$", "")

local OPENS_ANYTHING = {}
for _, door in pairs { load, loadfile, dofile, require, rawset, debug.setupvalue, debug.upvaluejoin, debug.setlocal,
                       debug.getregistry } do
  OPENS_ANYTHING[door] = true
end

---@param reached any
function Effects:reach(reached)
  local lua_type = type(reached)
  if lua_type == "thread" or OPENS_ANYTHING[reached] then self.is_unknown = true end
  if (lua_type == "table" or lua_type == "function" or lua_type == "userdata") and not self.seen[reached] then
    self.seen[reached] = true
    self.pending[#self.pending + 1] = reached
  end
end

---What a chain of constant keys such as `math.abs` gives. The tables on the way do not come into the code's hands.
---@param prototype weir.Prototype
---@param pc integer of a GETTABUP
---@param held any its upvalue
---@return any
local function end_of_chain(prototype, pc, held)
  local i = prototype.code[pc]
  local register = i.a
  repeat
    if type(held) ~= "table" or debug.getmetatable(held) then break end
    held, pc = held[prototype.constants[i.c]], pc + 1
    i = prototype.code[pc]
  until i.op ~= "GETFIELD" or i.a ~= register or i.b ~= register
  return held
end

---@param prototype weir.Prototype
---@param upvalues table<integer, { id: any, value: any }> from 0; those that are locals of a running call are left out
function Effects:read_code(prototype, upvalues)
  for pc, i in ipairs(prototype.code) do
    local upvalue = upvalues[i.b]
    if i.op == "SETTABLE" then
      self.has_any_key = true
    elseif i.op == "SETFIELD" or i.op == "SETTABUP" then
      self.assigned[prototype.constants[i.b]] = true
    elseif i.op == "SETUPVAL" and upvalue then
      self.assigned[upvalue.id] = true
    elseif i.op == "GETTABUP" and upvalue then
      self:reach(end_of_chain(prototype, pc, upvalue.value))
    elseif i.op == "GETUPVAL" and upvalue then
      self:reach(upvalue.value)
    end
    if i.op == "SETTABUP" and upvalues[i.a] then self:reach(debug.getmetatable(upvalues[i.a].value)) end
  end
  for _, child in ipairs(prototype.children) do
    local inherited = {}
    for position, from in ipairs(child.upvalues) do
      inherited[position - 1] = not from.is_register and upvalues[from.index] or nil
    end
    self:read_code(child, inherited)
  end
end

---Neither C's code nor weir's own assigns to a script's variables, but both may call what they hold.
---@param fn function
function Effects:read_function(fn)
  local info = debug.getinfo(fn, "Su")
  local is_own = info.source:sub(1, #OWN_SOURCE) == OWN_SOURCE
  local prototype, upvalues = not is_own and bytecode.read(fn), {}
  for index = 1, info.nups do
    local _, held = debug.getupvalue(fn, index)
    upvalues[index - 1] = { id = debug.upvalueid(fn, index), value = held }
    if not prototype and (not is_own or type(held) == "function") then self:reach(held) end
  end
  if prototype then self:read_code(prototype, upvalues) end
end

---@param reached table|function|userdata
function Effects:look_into(reached)
  if type(reached) == "function" then return self:read_function(reached) end
  self:reach(debug.getmetatable(reached))
  if type(reached) ~= "table" then return end
  for key, entry in next, reached do
    self:reach(key)
    self:reach(entry)
  end
end

---@param parameter weir.Parameter
---@return boolean
function Effects:can_change(parameter)
  if self.is_unknown then return true end
  local parent = parameter.parent --[[@as weir.Parameter]]
  if parameter.upvalue then return self.assigned[debug.upvalueid(parent.sample, parameter.upvalue)] or false end
  -- table.insert and its like change lists, and setmetatable can give a meaning to an absent key.
  if type(parameter.key) ~= "string" or parameter.sample == nil or self.assigned[parameter.key] then return true end
  return self.has_any_key and self.seen[parent.sample] or false
end

---@param parameters weir.Parameter[]
---@return boolean
function Effects:can_change_any(parameters)
  for _, parameter in ipairs(parameters) do
    if self:can_change(parameter) then return true end
  end
  return false
end

---@param roots function[] those that run in Lua
---@return weir.Effects
function effects.of(roots)
  local found = setmetatable({ seen = {}, pending = {}, assigned = {} }, Effects)
  found:reach(roots)
  found:reach(debug.getmetatable "")
  while #found.pending > 0 and not found.is_unknown do found:look_into(table.remove(found.pending)) end
  return found
end

return effects
