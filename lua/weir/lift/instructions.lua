-- What each instruction of Lua's machine does to a path. One that does not simply go on to the next returns true.
local bytecode = require "weir.lift.bytecode"
local inputs = require "weir.lift.inputs"
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local term = require "weir.lift.term"
local text = require "weir.lift.text"
local value = require "weir.lift.value"

---@type table<string, fun(frame: weir.Frame, i: weir.Instruction): boolean?>
local run = {}

-- Operands ------------------------------------------------------------------------------------------------------------

---@alias weir.Operand fun(frame: weir.Frame, operand: integer): weir.Value

---@type weir.Operand
local function register(frame, operand) return frame:get(operand) end

---@type weir.Operand
local function constant(frame, operand) return value.constant(frame.prototype.constants[operand]) end

---@type weir.Operand
local function immediate(_, operand) return value.constant(operand - bytecode.BYTE_BIAS) end

-- Loads and stores ----------------------------------------------------------------------------------------------------

function run.MOVE(frame, i) frame:set(i.a, frame:get(i.b)) end
function run.LOADI(frame, i) frame:set(i.a, value.constant(i.bx - bytecode.BX_BIAS)) end
function run.LOADF(frame, i) frame:set(i.a, value.constant((i.bx - bytecode.BX_BIAS) * 1.0)) end
function run.LOADK(frame, i) frame:set(i.a, constant(frame, i.bx)) end
function run.LOADTRUE(frame, i) frame:set(i.a, value.of "true") end
function run.LOADFALSE(frame, i) frame:set(i.a, value.of "false") end

function run.LFALSESKIP(frame, i)
  run.LOADFALSE(frame, i)
  frame:branch(logic.ALWAYS, frame.pc + 2)
  return true
end

function run.LOADNIL(frame, i)
  for target = i.a, i.a + i.b do frame:set(target, value.NIL) end
end

function run.GETUPVAL(frame, i) frame:set(i.a, frame:upvalue(i.b)) end
function run.GETTABUP(frame, i) frame:set(i.a, frame:index(frame:upvalue(i.b), constant(frame, i.c))) end
function run.GETTABLE(frame, i) frame:set(i.a, frame:index(frame:get(i.b), frame:get(i.c))) end
function run.GETI(frame, i) frame:set(i.a, frame:index(frame:get(i.b), value.constant(i.c))) end
function run.GETFIELD(frame, i) frame:set(i.a, frame:index(frame:get(i.b), constant(frame, i.c))) end

function run.SELF(frame, i)
  local object, key = frame:get(i.b), (i.k and constant or register)(frame, i.c)
  frame:set(i.a + 1, object)
  if object.when.object or not object.terms.string then return frame:set(i.a, frame:index(object, key)) end
  frame:fail(logic.opposite(object.when.string))
  frame:set(i.a + 1, value.of("string", object.terms.string))
  frame:set(i.a, inputs.string_method(frame.trace, inputs.fixed(key) --[[@as string]]))
end

for op, key in pairs { SETFIELD = constant, SETTABLE = register } do
  run[op] = function(frame, i)
    frame:assign(frame:get(i.a), key(frame, i.b), (i.k and constant or register)(frame, i.c))
  end
end

-- Operators -----------------------------------------------------------------------------------------------------------

---@param name string
---@param right weir.Operand
local function binary(name, right)
  return function(frame, i) frame:set(i.a, frame:checked(operators[name](frame:get(i.b), right(frame, i.c)))) end
end

for name in ("ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR"):gmatch "%S+" do
  run[name], run[name .. "K"] = binary(name, register), binary(name, constant)
end
run.SHL, run.SHR = binary("SHL", register), binary("SHR", register)
run.ADDI, run.SHRI = binary("ADD", immediate), binary("SHR", immediate)
function run.SHLI(frame, i) frame:set(i.a, frame:checked(operators.SHL(immediate(frame, i.c), frame:get(i.b)))) end

for name in ("UNM BNOT NOT LEN"):gmatch "%S+" do run[name] = binary(name, function() return value.NIL end) end

function run.CONCAT(frame, i) frame:set(i.a, text.concatenate(frame, frame:values(i.a, i.b + 1))) end

-- These call a metamethod if the operator before them met no number. Such rows have already been left to Lua.
for name in ("MMBIN MMBINI MMBINK"):gmatch "%S+" do run[name] = function() end end

-- Branches ------------------------------------------------------------------------------------------------------------

function run.JMP(frame, i)
  if i.target <= frame.pc then term.refuse "has a loop" end
  frame:branch(logic.ALWAYS, i.target)
  return true
end

---A test skips the next instruction unless its outcome is `k`.
---@param frame weir.Frame
---@param i weir.Instruction
---@param outcome weir.Value
---@param copies boolean? if true, `outcome` is also copied to register A for the rows that do not skip
local function test(frame, i, outcome, copies)
  local holds = value.is_truthy(outcome)
  local skips = i.k and logic.opposite(holds) or holds
  frame:branch(skips, frame.pc + 2)
  if copies then frame:set(i.a, outcome) end
  frame:branch(logic.opposite(skips), frame.pc + 1)
  return true
end

function run.TEST(frame, i) return test(frame, i, frame:get(i.a)) end
function run.TESTSET(frame, i) return test(frame, i, frame:get(i.b), true) end

---@param name string
---@param right weir.Operand
local function comparison(name, right)
  return function(frame, i) return test(frame, i, frame:checked(operators[name](frame:get(i.a), right(frame, i.b)))) end
end

for name in ("EQ LT LE"):gmatch "%S+" do run[name] = comparison(name, register) end
for name in ("EQ LT LE GT GE"):gmatch "%S+" do run[name .. "I"] = comparison(name, immediate) end
run.EQK = comparison("EQ", constant)

-- Calls. A count of 0 means all values up to the top, and any other is one too high. ----------------------------------

---@param frame weir.Frame
---@param i weir.Instruction
---@param result_count integer
local function call(frame, i, result_count)
  local results = frame:call(frame:get(i.a), frame:values(i.a + 1, i.b))
  for position = 1, result_count == 0 and #results or result_count - 1 do
    frame:set(i.a + position - 1, results[position] or value.NIL)
  end
  frame.top, frame.is_top_uncertain = i.a + #results, results.is_uncertain
end

function run.CALL(frame, i) call(frame, i, i.c) end
function run.TAILCALL(frame, i) call(frame, i, 0) end -- a RETURN of everything follows

function run.RETURN(frame, i)
  frame:leave(frame:values(i.a, i.b))
  return true
end
run.RETURN0, run.RETURN1 = run.RETURN, run.RETURN

-- What stays in Lua ---------------------------------------------------------------------------------------------------

function run.SETUPVAL(frame, i) term.refuse("assigns to `%s`", frame:upvalue(i.b).parameter.name) end
function run.SETTABUP(frame, i) term.refuse("assigns to `%s`", frame.prototype.constants[i.b]) end

for why, ops in pairs {
  ["has a loop"] = "FORPREP TFORPREP",
  ["makes a table"] = "NEWTABLE",
  ["makes a function"] = "CLOSURE",
  ["changes a table"] = "SETI",
  ["has a `<close>` variable"] = "TBC",
  ["takes `...`"] = "VARARGPREP",
} do
  for op in ops:gmatch "%S+" do
    run[op] = function() term.refuse(why) end
  end
end

return run
