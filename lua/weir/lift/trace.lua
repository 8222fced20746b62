-- Runs a function's bytecode on values that stand for every row at once.
--
-- Jumps only go forward, so one pass in order sees each instruction after all the paths that lead to it. Paths that
-- meet are merged, so a function becomes a program without branches. Calls of Lua functions are traced in place.
local bytecode = require "weir.lift.bytecode"
local fields = require "weir.fields"
local guard = require "weir.lift.guard"
local inputs = require "weir.lift.inputs"
local instructions = require "weir.lift.instructions"
local library = require "weir.lift.library"
local logic = require "weir.lift.logic"
local lookup = require "weir.lift.lookup"
local standard = require "weir.lift.standard"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local trace = {}

-- Enough for helpers of helpers, and an end to recursion.
local MAX_CALLS, MAX_CALL_DEPTH = 200, 8
local LAST_REGISTER = 255

---What a program may take for granted. Rows for which it is not so go to the next program, or to Lua.
---@class weir.Assumptions
---@field whole_times boolean? no time has a fraction of its unit
---@field fixed_flags boolean? booleans from outside the function keep their values

---@class weir.Trace
---@field declared weir.Declared
---@field parameters weir.Parameter[]
---@field fails weir.Condition true for the rows that have to be run in Lua
---@field required weir.Term[] the routines that are run even if nothing uses their outputs
---@field root weir.Parameter the function itself
---@field assumes weir.Assumptions
---@field has_read_flag boolean?
---@field calls integer
---@field file string? the file of the instruction that is being traced
---@field line integer?

---@class weir.Path
---@field when weir.Condition
---@field values table<integer, weir.Value> the registers from 0, or after a return the results from 1
---@field state weir.Value[] the fields of a scan's state or of `out`, by position

---@class weir.Values
---@field is_uncertain boolean? some rows have fewer values, and the ones that they lack are given as nil
---@field [integer] weir.Value

---@class weir.Frame
---@field trace weir.Trace
---@field closure weir.Parameter
---@field prototype weir.Prototype
---@field depth integer
---@field pc integer
---@field path weir.Path the path that has reached `pc`
---@field waiting table<integer, weir.Path> the paths that have jumped ahead, by the instruction that each jumped to
---@field returns weir.Path[]
---@field top integer
---@field is_top_uncertain boolean?
local Frame = {}
Frame.__index = Frame

---@param map table
---@return table
local function copy(map)
  local copied = {}
  for key, entry in pairs(map) do copied[key] = entry end
  return copied
end

---A register that only one side has set is not read again, so it is left out. Registers are merged in a fixed order, as
---that order decides the terms' ids.
---@param condition weir.Condition
---@param yes table<integer, weir.Value>
---@param no table<integer, weir.Value>
---@param last integer
---@return table<integer, weir.Value>
local function merge_values(condition, yes, no, last)
  local merged = {}
  for key = 0, last do merged[key] = yes[key] and no[key] and value.choose(condition, yes[key], no[key]) end
  return merged
end

---@param path weir.Path
---@param other weir.Path?
---@return weir.Path
local function merge(path, other)
  if not other then return path end
  return { values = merge_values(path.when, path.values, other.values, LAST_REGISTER),
           state = merge_values(path.when, path.state, other.state, #path.state),
           when = logic.either(path.when, other.when) }
end

---@param register integer
---@return weir.Value
function Frame:get(register) return value.within(self.path.values[register], self.path.when) end

---@param register integer
---@param new weir.Value
function Frame:set(register, new) self.path.values[register] = new end

---@param first integer
---@param count integer as bytecode gives it: the number of values plus one, or 0 for all up to `top`
---@return weir.Values
function Frame:values(first, count)
  local values = { is_uncertain = count == 0 and self.is_top_uncertain }
  for register = first, count == 0 and self.top - 1 or first + count - 2 do values[#values + 1] = self:get(register) end
  return values
end

---Leaves to Lua the rows of this path for which the condition holds.
---@param fails weir.Condition
function Frame:fail(fails)
  self.trace.fails = logic.either(self.trace.fails, logic.both(self.path.when, fails))
  if self.trace.fails ~= logic.ALWAYS then return end
  local last = self.trace.parameters[#self.trace.parameters]
  local cause = last and last.sample == nil and (", where `%s` is nil"):format(last.name) or ""
  term.refuse("would raise an error for every row as things stand%s", cause)
end

---Returns an operator's result, and leaves to Lua the rows for which the operator fails.
---@param result weir.Value
---@param fails weir.Condition?
---@return weir.Value
function Frame:checked(result, fails)
  self:fail(fails or logic.NEVER)
  return result
end

---Runs a routine for the rows of this path.
---@param routine weir.Routine
---@param ... weir.Term its operands
---@return weir.Term ... its outputs
function Frame:routine(routine, ...)
  local made, outputs = term.routine(routine, logic.both(self.path.when, routine.when or logic.ALWAYS), ...), {}
  if routine.may_raise then table.insert(self.trace.required, made) end
  for number = 1, #routine.outputs do outputs[number] = term.output(made, number) end
  return table.unpack(outputs)
end

---Sends the rows of this path for which the condition holds to the instruction `target`.
---@param condition weir.Condition
---@param target integer
function Frame:branch(condition, target)
  local when = logic.both(self.path.when, condition)
  if when == logic.NEVER then return end
  local path = { when = when, values = copy(self.path.values), state = copy(self.path.state) }
  self.waiting[target] = merge(path, self.waiting[target])
end

---@param results weir.Values
function Frame:leave(results)
  table.insert(self.returns, { when = self.path.when, values = results, state = self.path.state })
end

---@param index integer which upvalue, counted from 0
---@return weir.Value
function Frame:upvalue(index) return inputs.upvalue(self.trace, self.closure, index + 1) end

---@param row weir.Value
---@param key weir.Value
---@return weir.Field, integer position, boolean is_state
function Frame:field(row, key)
  local declared, name = self.trace.declared, inputs.fixed(key)
  if not name then term.refuse "reads a field whose name is no constant or plain variable" end
  local list, is_state = declared.rows[row.argument], guard.is_written(declared, row.argument)
  local field, position = fields.find(list, name)
  if field then return field, position --[[@as integer]], is_state end
  -- A helper may serve several streams, so an unknown field in one of its branches need not be a mistake.
  local is_reached = self.path.when == logic.ALWAYS and not self.trace.assumes.fixed_flags
  local is_certain = is_reached and type(name) == "string" and not key.parameter
  error { why = ("uses `%s`, which is no field"):format(name),
          mistake = is_certain and guard.message(name, declared, row.argument) }
end

---@param object weir.Value
---@param key weir.Value
---@return weir.Value
function Frame:index(object, key)
  local fixed_key = object.parameter and inputs.fixed(key)
  if fixed_key then return inputs.entry(self.trace, object.parameter, fixed_key) end
  if not object.argument then return lookup.entry(self, object, key) end
  local field, position, is_state = self:field(object, key)
  if is_state then return self.path.state[position] end
  return self:checked(inputs.field(object.argument, field, self.trace.assumes.whole_times))
end

---@param object weir.Value
---@param key weir.Value
---@param new weir.Value
function Frame:assign(object, key, new)
  if not guard.is_written(self.trace.declared, object.argument) then
    term.refuse(object.argument and "assigns to its row, which does not change the stream" or "changes a table")
  end
  local _, position = self:field(object, key)
  self.path.state[position] = new
end

---One path for all the ways out of a function.
---@param returns weir.Path[]
---@return weir.Path
local function merge_returns(returns)
  local most, is_uncertain, merged = 0, false, nil
  for _, path in ipairs(returns) do most = #path.values > most and #path.values or most end
  for _, path in ipairs(returns) do
    is_uncertain = is_uncertain or #path.values < most or path.values["is_uncertain"]
    for position = #path.values + 1, most do path.values[position] = value.NIL end
    merged = merge(path, merged)
  end
  merged.values["is_uncertain"] = is_uncertain
  return merged
end

---@param whole weir.Trace
---@param closure weir.Parameter
---@param arguments weir.Value[]
---@param caller { when: weir.Condition, state: weir.Value[] }
---@param depth integer
---@return weir.Path
local function run(whole, closure, arguments, caller, depth)
  local prototype = bytecode.read(closure.sample) or term.refuse("calls `%s`", closure.name) --[[@as weir.Prototype]]
  whole.calls = whole.calls + 1
  if whole.calls > MAX_CALLS or depth > MAX_CALL_DEPTH then term.refuse "makes too many calls, or calls itself" end
  local start = { when = caller.when, values = {}, state = copy(caller.state) }
  for position = 1, prototype.parameter_count do start.values[position - 1] = arguments[position] or value.NIL end
  local frame = setmetatable({ trace = whole, closure = closure, prototype = prototype, depth = depth,
                               waiting = { start }, returns = {} }, Frame)
  for pc, instruction in ipairs(prototype.code) do
    frame.pc, frame.path = pc, frame.waiting[pc]
    if frame.path then
      -- Code without line numbers, such as weir's own, is blamed on the line that calls it.
      if instruction.line > 0 or not whole.line then whole.file, whole.line = prototype.file, instruction.line end
      local step = instructions[instruction.op] or term.refuse("uses the instruction %s", instruction.op)
      if not step(frame, instruction) then frame.waiting[pc + 1] = merge(frame.path, frame.waiting[pc + 1]) end
    end
  end
  return merge_returns(frame.returns)
end

---@param callee weir.Value
---@param arguments weir.Values
---@return weir.Values
function Frame:call(callee, arguments)
  local closure = callee.parameter or term.refuse "calls a value that is chosen or computed" --[[@as weir.Parameter]]
  if type(closure.sample) ~= "function" then term.refuse("calls `%s`, which is no function", closure.name) end
  if arguments.is_uncertain then term.refuse "passes on a varying number of results" end
  closure.is_pinned = true
  local model = library[closure.sample]
  if model and (#arguments > 0 or closure.sample == standard.error) then return model(self, table.unpack(arguments)) end
  local returned = run(self.trace, closure, arguments, self.path, self.depth + 1)
  self.path.state = returned.state
  return returned.values
end

---Raises a table with `why`, and perhaps `mistake`, if the function cannot be lifted.
---@param whole weir.Trace
---@return weir.Value result
---@return table<integer, weir.Value> changes the fields of the state that may have changed, by position
function trace.run(whole)
  local declared, arguments, state = whole.declared, {}, {}
  for position in ipairs(declared.rows) do
    arguments[position] = value.of "object"
    arguments[position].argument = position
  end
  for position, field in ipairs(declared.rows[guard.written_argument(declared)] or {}) do
    local initial, fails = value.NIL, nil
    if declared.role == "scan" then initial, fails = inputs.field(1, field, whole.assumes.whole_times) end
    state[position], whole.fails = initial, logic.either(whole.fails, fails or logic.NEVER)
  end
  local returned = run(whole, whole.root, arguments, { when = logic.ALWAYS, state = state }, 1)
  for position, initial in ipairs(state) do
    if declared.role == "scan" and returned.state[position] == initial then returned.state[position] = nil end
  end
  return declared.role ~= "fill" and returned.values[1] or value.NIL, returned.state
end

return trace
