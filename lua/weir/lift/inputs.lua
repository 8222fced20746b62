-- What a function reads: the fields of its rows, and parameters.
--
-- A parameter is an upvalue of a function or an entry of a table, and that function or table is a parameter too. The
-- program is valid for as long as each keeps its type and, if it is pinned, its value. The runtime checks that.
local logic = require "weir.lift.logic"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local inputs = {}

---@class weir.Parameter
---@field number integer 0 for the function that is being lifted
---@field name string
---@field sample any the value that it has while the function is lifted
---@field parent weir.Parameter?
---@field upvalue integer? which upvalue of `parent` it is; if nil, it is the entry of `parent` at `key`
---@field key any
---@field is_pinned boolean?
---@field is_given boolean? its value is always `sample`, and is not looked up through `parent`
---@field is_searched boolean? the program looks up keys in it, and in the tables that it holds

---@param time weir.Term
---@param unit integer
---@param assumes_whole_times boolean
---@return weir.Value, weir.Condition? fails
local function time_in_unit(time, unit, assumes_whole_times)
  if unit == 1 then return value.of("integer", time) end
  local scale = term.constant(unit)
  local whole = term.of("floor_divide_integer", time, scale)
  local is_whole = logic.holds(term.of("equal_integer", term.of("multiply_integer", whole, scale), time))
  if assumes_whole_times then return value.of("integer", whole), logic.opposite(is_whole) end
  return value.choose(is_whole, value.of("integer", whole), value.of("float", term.of("time_real", time, scale)))
end

---@param argument integer
---@param field weir.Field
---@param assumes_whole_times boolean
---@return weir.Value, weir.Condition? fails
local function present_field(argument, field, assumes_whole_times)
  if field.type == "any" then term.refuse("reads `%s`, which is an `any`", field.name) end
  if field.type == "bool" then return value.boolean(logic.holds(term.load("load_bool", argument, field.name))) end
  if field.type == "string" then return value.of("string", term.load("load_text", argument, field.name)) end
  local word = term.load("load", argument, field.name)
  if field.type == "time" then return time_in_unit(word, field.unit, assumes_whole_times) end
  return value.of(field.type == "int" and "integer" or "float", word)
end

---@param argument integer
---@param field weir.Field
---@param assumes_whole_times boolean if true, a row whose time has a fraction goes to the next program
---@return weir.Value, weir.Condition? fails
function inputs.field(argument, field, assumes_whole_times)
  local is_missing = field.optional and logic.holds(term.load("load_missing", argument, field.name)) or logic.NEVER
  local present, fails = present_field(argument, field, assumes_whole_times)
  return value.choose(is_missing, value.NIL, present), fails
end

---@param whole weir.Trace the trace, to which the parameter is added unless it has it already
---@param wanted table
---@return weir.Value
local function read(whole, wanted)
  local parameters, parameter = whole.parameters, nil
  for _, known in ipairs(parameters) do
    if known.parent == wanted.parent and known.upvalue == wanted.upvalue and known.key == wanted.key then
      parameter = known
    end
  end
  if not parameter then
    parameter, wanted.number = wanted, #parameters + 1
    parameters[wanted.number] = wanted
  end
  local kind, given = value.kind_of(parameter.sample), term.parameter(parameter.number)
  local result = value.of(kind, (kind == "integer" or kind == "float" or kind == "string") and given or nil)
  if type(parameter.sample) == "table" then
    result.terms.object, result.tables = given, { [parameter.sample] = parameter.name }
  end
  if type(parameter.sample) == "boolean" then
    whole.has_read_flag, parameter.is_pinned = true, whole.assumes.fixed_flags
    if not parameter.is_pinned then result = value.boolean(logic.holds(given)) end
  end
  result.parameter = parameter
  return result
end

---@param whole weir.Trace
---@param closure weir.Parameter
---@param index integer which upvalue, counted from 1
---@return weir.Value
function inputs.upvalue(whole, closure, index)
  local name, sample = debug.getupvalue(closure.sample, index)
  if name == "(no name)" and sample == _G then name = "_ENV" end
  return read(whole, { parent = closure, upvalue = index, name = name, sample = sample })
end

---@param whole weir.Trace
---@param parent weir.Parameter
---@param key any
---@return weir.Value
function inputs.entry(whole, parent, key)
  if type(parent.sample) ~= "table" then term.refuse("indexes `%s`, which is no table", parent.name) end
  local sample = rawget(parent.sample, key)
  local name = parent.name == "_ENV" and tostring(key) or ("%s.%s"):format(parent.name, key)
  if sample == nil and debug.getmetatable(parent.sample) then term.refuse("reads `%s` through a metatable", name) end
  return read(whole, { parent = parent, key = key, name = name, sample = sample })
end

---The method that `("text"):name()` calls.
---@param whole weir.Trace
---@param name string
---@return weir.Value
function inputs.string_method(whole, name)
  local metatable = read(whole, { parent = whole.root, name = "the metatable of strings", is_given = true,
                                  is_pinned = true, sample = debug.getmetatable "" })
  local methods = inputs.entry(whole, metatable.parameter, "__index").parameter --[[@as weir.Parameter]]
  methods.name = "string"
  return inputs.entry(whole, methods, name)
end

---The one number or text that a value has for all rows, if it is a constant or a parameter. A parameter is then pinned.
---@param some weir.Value
---@return string|number|nil
function inputs.fixed(some)
  local kind, given = next(some.terms)
  if not given or kind == "object" then return nil end
  if some.when[kind] == logic.ALWAYS and given.value then return given.value end
  if not some.parameter then return nil end
  some.parameter.is_pinned = true
  return some.parameter.sample
end

return inputs
