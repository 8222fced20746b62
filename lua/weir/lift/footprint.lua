-- What a function may read and change outside itself, as far as its bytecode and all that it can reach show. Where that
-- is not certain, the footprint is too large rather than too small.
local bytecode = require "weir.lift.bytecode"
local native = require "weir.native"
local standard = require "weir.lift.standard"
local state = require "weir.state"

local footprint = {}

---A place is a table, the id of an upvalue, or anything else that has state, such as an output. Each has the set of
---the keys that are used, where ANY stands for all.
---@alias weir.Places table<any, table<any, true>>

---How many more tables and functions may be looked into. All of a script's footprints share it, so that large tables
---cannot make the script slow to load. Past it, a footprint is `unknown`.
---@alias weir.Budget { left: integer }

---@class weir.Footprint
---@field reads weir.Places
---@field writes weir.Places
---@field names table<any, string> the script's name for each place
---@field held table<any, true> the values that the code can have in a variable, and so can do anything with
---@field assigned table<any, true> the keys that it assigns to, in any of the tables in `held`
---@field unknown string? the name of something that hides what the code does, such as `load`
---@field package budget weir.Budget
---@field package pending any[] the values in `held` that have not been examined yet
local Footprint = {}
Footprint.__index = Footprint

local ANY = {}
local IS_OBJECT = { table = true, ["function"] = true, userdata = true, thread = true }

-- Places that no variable holds.
local INPUT_AND_OUTPUT, RANDOM_NUMBERS = {}, {}

local OWN_SOURCE = debug.getinfo(1, "S").source:gsub("lift[/.]footprint%.lua$", "")

-- What C functions do. One that is not listed may do input and output, and change the tables that it is given.
local CONDUCT = {}
for conduct, groups in pairs {
  computes = { standard, utf8, native.formats.json, native.formats.msgpack, {
    type, pairs, ipairs, next, pcall, xpcall, rawget, rawequal, rawlen, table.concat, table.unpack, table.pack,
    os.time, os.clock, os.difftime, os.getenv, coroutine.create, coroutine.wrap, coroutine.resume, coroutine.yield } },
  changes_tables = { { table.insert, table.remove, table.sort, table.move, setmetatable, native.formats.list } },
  opens_anything = { { load, loadfile, dofile, require, rawset }, debug },
} do
  for _, group in ipairs(groups) do
    for _, fn in pairs(group) do CONDUCT[fn] = conduct end
  end
end
-- The methods of what weir.json decodes: a map, and a number that Lua cannot hold.
for _, sample in ipairs(native.formats.json.decode '[{ "a": 1 }, 18446744073709551615]') do
  for _, method in pairs(getmetatable(sample)) do CONDUCT[method] = type(method) == "function" and "computes" or nil end
end
CONDUCT[standard.random], CONDUCT[standard.randomseed] = "draws", "draws"
CONDUCT[getmetatable], CONDUCT[debug.traceback] = "gives_metatables", "computes"

---@param places weir.Places
---@param place any
---@param key any
local function add(places, place, key)
  places[place] = places[place] or {}
  places[place][key] = true
end

---@param name string
---@param key any
---@return string
local function entry_name(name, key)
  if type(key) ~= "string" then return name end
  return name == "_ENV" and key or name .. "." .. key
end

---@param places weir.Places either `self.reads` or `self.writes`
---@param place any
---@param key any
---@param name string
function Footprint:use(places, place, key, name)
  add(places, place, key)
  self.names[place] = self.names[place] or name
end

---Spends one unit of the budget. False once the footprint is `unknown`, when further analysis is pointless.
---@param name string
---@return boolean
function Footprint:may_go_on(name)
  self.budget.left = self.budget.left - 1
  if self.budget.left < 0 then self.unknown = self.unknown or name end
  return not self.unknown
end

---@param reached any
---@param name string
function Footprint:hold(reached, name)
  local lua_type = type(reached)
  if lua_type == "thread" or CONDUCT[reached] == "opens_anything" then self.unknown = self.unknown or name end
  if IS_OBJECT[lua_type] and not self.held[reached] then
    self.held[reached], self.names[reached] = true, self.names[reached] or name
    self.pending[#self.pending + 1] = reached
  end
end

---The instruction that replaces the table in a register by one of its entries, if that is all that happens to it.
---@param prototype weir.Prototype
---@param pc integer the position of the instruction that loaded the register
---@return integer? pc
local function only_indexed_at(prototype, pc)
  local register = prototype.code[pc].a
  for at = pc + 1, #prototype.code do
    local i = prototype.code[at]
    if (i.op == "GETFIELD" or i.op == "GETTABLE" or i.op == "GETI") and i.a == register and i.b == register then
      return not (i.op == "GETTABLE" and i.c == register) and at or nil
    end
    -- Before the indexing, only the key may be computed, in the registers above and without a jump.
    if i.op == "JMP" or i.a <= register or bytecode.mentions(prototype, i, register) > 0 then return nil end
  end
end

---Follows a value that has been loaded through a chain such as `config.limits[r.site]`. The tables on the way are only
---read, and just the end of the chain is held.
---@param prototype weir.Prototype
---@param pc integer
---@param loaded any
---@param name string
function Footprint:follow(prototype, pc, loaded, name)
  local at = type(loaded) == "table" and only_indexed_at(prototype, pc)
  if not at then return self:hold(loaded, name) end
  local i = prototype.code[at]
  self:read_entries(prototype, at, loaded, i.op == "GETFIELD" and prototype.constants[i.c] or ANY, name)
end

---@param prototype weir.Prototype
---@param pc integer the position of the instruction that reads the entry
---@param container any
---@param key any
---@param name string the script's name for the container
function Footprint:read_entries(prototype, pc, container, key, name)
  local metatable = debug.getmetatable(container)
  if type(container) ~= "table" or metatable and rawget(metatable, "__index") then return self:hold(container, name) end
  self:use(self.reads, container, key, name)
  if key ~= ANY then return self:follow(prototype, pc, rawget(container, key), entry_name(name, key)) end
  for _, entry in next, container do
    if IS_OBJECT[type(entry)] and self:may_go_on(name) then self:follow(prototype, pc, entry, name) end
  end
end

---@class weir.Upvalue
---@field id any
---@field name string
---@field value any

---@param prototype weir.Prototype
---@param pc integer
---@param upvalue weir.Upvalue the upvalue that the instruction names
function Footprint:read_use_of_upvalue(prototype, pc, upvalue)
  local i = prototype.code[pc]
  self:use(i.op == "SETUPVAL" and self.writes or self.reads, upvalue.id, ANY, upvalue.name)
  if i.op == "GETUPVAL" then self:follow(prototype, pc, upvalue.value, upvalue.name) end
  if i.op == "GETTABUP" then self:read_entries(prototype, pc, upvalue.value, prototype.constants[i.c], upvalue.name) end
  if i.op ~= "SETTABUP" or type(upvalue.value) ~= "table" then return end
  self:use(self.writes, upvalue.value, prototype.constants[i.b], upvalue.name)
  local metatable = debug.getmetatable(upvalue.value)
  if metatable and rawget(metatable, "__newindex") then self:hold(upvalue.value, upvalue.name) end
end

local UPVALUE_OPERANDS = { GETUPVAL = "b", SETUPVAL = "b", GETTABUP = "b", SETTABUP = "a" }

---@param prototype weir.Prototype
---@param upvalues table<integer, weir.Upvalue> numbered from 0; those that are locals of a running call are left out
function Footprint:read_code(prototype, upvalues)
  for pc, i in ipairs(prototype.code) do
    if i.op == "SETTABLE" then self.assigned[ANY] = true end
    if i.op == "SETI" then self.assigned[i.b] = true end
    if i.op == "SETFIELD" or i.op == "SETTABUP" then self.assigned[prototype.constants[i.b]] = true end
    local upvalue = upvalues[i[UPVALUE_OPERANDS[i.op]]]
    if upvalue then self:read_use_of_upvalue(prototype, pc, upvalue) end
  end
  for _, child in ipairs(prototype.children) do
    local inherited = {}
    for position, from in ipairs(child.upvalues) do
      inherited[position - 1] = not from.is_register and upvalues[from.index] or nil
    end
    self:read_code(child, inherited)
  end
end

---@param fn function
function Footprint:read_c_function(fn)
  local conduct = CONDUCT[fn]
  if conduct == "draws" then self:use(self.writes, RANDOM_NUMBERS, ANY, self.names[fn]) end
  if conduct == "gives_metatables" then self:hold(debug.getmetatable "", "the metatable of strings") end
  if conduct == "changes_tables" or not conduct then self.assigned[ANY] = true end
  if not conduct then self:use(self.writes, INPUT_AND_OUTPUT, ANY, self.names[fn]) end
end

---weir's own functions, such as an output's `send`, assign to none of a script's variables. But they have state, and
---may call the functions that they hold.
---@param fn function
function Footprint:read_function(fn)
  local info, name = debug.getinfo(fn, "Su"), self.names[fn]
  local is_own = info.source:sub(1, #OWN_SOURCE) == OWN_SOURCE
  local prototype, upvalues = not is_own and bytecode.read(fn), {}
  for index = 1, info.nups do
    local upvalue_name, held = debug.getupvalue(fn, index)
    upvalues[index - 1] = { id = debug.upvalueid(fn, index), name = upvalue_name, value = held }
    if not prototype and (not is_own or type(held) == "function") then self:hold(held, name) end
  end
  if prototype then return self:read_code(prototype, upvalues) end
  if not is_own then return self:read_c_function(fn) end
  self:use(self.writes, fn, ANY, name)
  if fn == state.get then self:hold(state.tables, "weir.state") end
end

---@param reached any
function Footprint:look_into(reached)
  if type(reached) == "function" then return self:read_function(reached) end
  local name = self.names[reached]
  self:hold(debug.getmetatable(reached), name)
  if type(reached) ~= "table" then return end
  add(self.reads, reached, ANY)
  for key, entry in next, reached do
    self:hold(key, name)
    if IS_OBJECT[type(entry)] and self:may_go_on(name) then self:hold(entry, entry_name(name, key)) end
  end
end

---@param budget weir.Budget
---@return weir.Footprint
local function empty(budget)
  local made = { reads = {}, writes = {}, names = {}, held = {}, assigned = {}, pending = {}, budget = budget }
  return setmetatable(made, Footprint)
end

function Footprint:settle()
  while #self.pending > 0 and not self.unknown do self:look_into(table.remove(self.pending)) end
end

---The footprint of a function that runs in Lua.
---@param fn function
---@param budget weir.Budget
---@return weir.Footprint
function footprint.of_function(fn, budget)
  local found = empty(budget)
  found:hold(fn, "the function")
  -- Any string leads to the methods of all strings.
  local methods = (debug.getmetatable "" or {}).__index
  for name, method in next, type(methods) == "table" and methods or { methods } do
    found:use(found.reads, methods, name, "string")
    found:hold(method, entry_name("string", name))
  end
  found:settle()
  return found
end

---The footprint of a native program, which only reads.
---@param parameters weir.Parameter[]
---@param budget weir.Budget
---@return weir.Footprint
function footprint.of_parameters(parameters, budget)
  local found = empty(budget)
  for _, parameter in ipairs(parameters) do
    local parent = parameter.parent --[[@as weir.Parameter]]
    if parameter.upvalue then
      found:use(found.reads, debug.upvalueid(parent.sample, parameter.upvalue), ANY, parameter.name)
    elseif not parameter.is_given then
      found:use(found.reads, parent.sample, parameter.key, parent.name)
    end
    if parameter.is_searched then found:hold(parameter.sample, parameter.name) end
  end
  found:settle()
  return found
end

---@param keys table<any, true>
---@param others table<any, true>
---@return any key a key that both sets have, or nil
local function common_key(keys, others)
  if keys[ANY] then return others[ANY] and ANY or (next(others)) end
  for key in pairs(keys) do
    if others[key] or others[ANY] then return key end
  end
end

---The name of something that this code may change and the other uses, or nil if there is none. Of several it is the
---first in the alphabet, so that a script always gets the same message.
---@param other weir.Footprint
---@return string?
function Footprint:changes(other)
  if self.unknown or other.unknown then return self.unknown or other.unknown end
  local first
  local function compare(place, changed)
    local key = other.reads[place] and common_key(changed, other.reads[place])
      or other.writes[place] and common_key(changed, other.writes[place])
    local name = key and entry_name(self.names[place], key)
    if name and not (first and first <= name) then first = name end
  end
  for place, keys in pairs(self.writes) do compare(place, keys) end
  for place in pairs(next(self.assigned) and self.held or {}) do
    if type(place) == "table" then compare(place, self.assigned) end
  end
  return first
end

---Adds all that another footprint has.
---@param other weir.Footprint
function Footprint:absorb(other)
  for _, part in ipairs { "reads", "writes" } do
    for place, keys in pairs(other[part]) do
      for key in pairs(keys) do add(self[part], place, key) end
    end
  end
  for _, part in ipairs { "names", "held", "assigned" } do
    for key, entry in pairs(other[part]) do self[part][key] = self[part][key] or entry end
  end
  self.unknown = self.unknown or other.unknown
end

return footprint
