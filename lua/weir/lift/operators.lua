-- Lua's operators on values. Each returns its result and, if there is one, the condition under which the row has to be
-- run in Lua instead: mostly because it raises there.
local logic = require "weir.lift.logic"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local operators = {}

---@alias weir.Operator fun(a: weir.Value, b: weir.Value): weir.Value, weir.Condition?

local ALWAYS, NEVER = logic.ALWAYS, logic.NEVER

---@param op string
---@param a weir.Term
---@param b weir.Term
---@return weir.Condition
local function test(op, a, b) return logic.holds(term.of(op, a, b)) end

---@param integer weir.Term
---@param constant integer
---@return weir.Condition
function operators.equals(integer, constant) return test("equal_integer", integer, term.constant(constant)) end

---@param integer weir.Term
---@return weir.Term
local function to_real(integer)
  return integer.value and term.constant(integer.value * 1.0) or term.of("to_real", integer)
end

---@param ... weir.Value
---@return weir.Condition
function operators.any_is_no_number(...)
  local condition = NEVER
  for _, operand in ipairs { ... } do
    if operand.when.string then term.refuse "uses text as a number" end
    if operand.when.object then term.refuse "uses a table or a function as a number" end
    condition = logic.either(condition, value.is(operand, "nil", "true", "false"))
  end
  return condition
end

---@param number weir.Value
---@return weir.Term
function operators.as_real(number)
  local integer = number.terms.integer
  return value.select(number.when.integer, integer and to_real(integer), number.terms.float) or term.constant(0.0)
end

---@param number weir.Value
---@return weir.Term, weir.Condition inexact
function operators.as_integer(number)
  local real = number.terms.float
  if not real then return number.terms.integer or term.constant(0), NEVER end
  local rounded = term.of("to_integer", real)
  local inexact = logic.choose(test("equal_real", to_real(rounded), real), NEVER, number.when.float)
  return value.select(number.when.integer, number.terms.integer, rounded) --[[@as weir.Term]], inexact
end

---When all are integers, given that all are numbers.
---@param ... weir.Value
---@return weir.Condition
function operators.all_are_integers(...)
  local condition = ALWAYS
  for _, number in ipairs { ... } do
    condition = number.when.integer and logic.choose(value.is(number, "float"), NEVER, condition) or NEVER
  end
  return condition
end

---@param name string
---@param has_integer_form boolean
---@param divides boolean?
---@return weir.Operator
local function arithmetic(name, has_integer_form, divides)
  return function(a, b)
    local fails = operators.any_is_no_number(a, b)
    local real = value.of("float", term.of(name .. "_real", operators.as_real(a), operators.as_real(b)))
    local is_integer = has_integer_form and operators.all_are_integers(a, b) or NEVER
    if is_integer == NEVER then return real, fails end
    local x, y = a.terms.integer, b.terms.integer
    if divides and (y.value or 0) == 0 then
      fails = logic.either(fails, logic.both(is_integer, operators.equals(y, 0)))
    end
    return value.choose(is_integer, value.of("integer", term.of(name .. "_integer", x, y)), real), fails
  end
end

operators.ADD = arithmetic("add", true)
operators.SUB = arithmetic("subtract", true)
operators.MUL = arithmetic("multiply", true)
operators.MOD = arithmetic("modulo", true, true)
operators.IDIV = arithmetic("floor_divide", true, true)
operators.DIV = arithmetic("divide", false)
operators.POW = arithmetic("power", false)

---@param op string
---@return weir.Operator
local function bitwise(op)
  return function(a, b)
    local fails = operators.any_is_no_number(a, b)
    local x, x_is_inexact = operators.as_integer(a)
    local y, y_is_inexact = operators.as_integer(b)
    return value.of("integer", term.of(op, x, y)), logic.either(fails, logic.either(x_is_inexact, y_is_inexact))
  end
end

operators.BAND = bitwise "bit_and"
operators.BOR = bitwise "bit_or"
operators.BXOR = bitwise "bit_xor"
operators.SHL = bitwise "shift_left"
operators.SHR = bitwise "shift_right"

---@type weir.Operator
function operators.BNOT(a) return operators.BXOR(a, value.constant(-1)) end

---@type weir.Operator
function operators.UNM(a) return operators.MUL(a, value.constant(-1)) end

---@type weir.Operator
function operators.NOT(a) return value.boolean(value.is(a, "nil", "false")) end

---@type weir.Operator
function operators.LEN(a)
  if not a.terms.string then term.refuse "takes the length of what is not text" end
  return value.of("integer", term.of("length", a.terms.string)), logic.opposite(a.when.string)
end

---@param integer weir.Term
---@return boolean
local function is_exact_as_float(integer) return integer.value ~= nil and integer.value * 1.0 == integer.value end

---How two terms compare, by their kinds. A `relation` is "equal", "less" or "at_most".
---@type table<string, fun(relation: string, x: weir.Term, y: weir.Term): weir.Condition>
local COMPARE = {
  ["integer integer"] = function(relation, x, y) return test(relation .. "_integer", x, y) end,
  ["float float"] = function(relation, x, y) return test(relation .. "_real", x, y) end,
  ["integer float"] = function(relation, x, y)
    if is_exact_as_float(x) then return test(relation .. "_real", to_real(x), y) end
    return test(relation .. "_real", term.of("order_mixed", x, y), term.constant(0.0))
  end,
  ["float integer"] = function(relation, x, y)
    if is_exact_as_float(y) then return test(relation .. "_real", x, to_real(y)) end
    return test(relation .. "_real", term.constant(0.0), term.of("order_mixed", y, x))
  end,
  ["string string"] = function(relation, x, y)
    if relation == "equal" then return test("equal_text", x, y) end
    return test(relation .. "_integer", term.of("order_text", x, y), term.constant(0))
  end,
}

---@param relation string
---@param a weir.Value
---@param b weir.Value
---@return weir.Condition holds, weir.Condition incomparable
local function compare(relation, a, b)
  local holds, incomparable = NEVER, NEVER
  for _, left in ipairs(value.KINDS) do
    for _, right in ipairs(a.when[left] and value.KINDS or {}) do
      local when, how = logic.both(a.when[left], b.when[right] or NEVER), COMPARE[left .. " " .. right]
      if when ~= NEVER and how then
        holds = logic.either(holds, logic.both(when, how(relation, a.terms[left], b.terms[right])))
      elseif relation ~= "equal" then
        incomparable = logic.either(incomparable, when)
      elseif left == right then
        holds = logic.either(holds, when)
      end
    end
  end
  return holds, incomparable
end

---@param relation string
---@return weir.Operator
local function comparison(relation)
  return function(a, b)
    local objects = (a.when.object and 1 or 0) + (b.when.object and 1 or 0)
    if objects > (relation == "equal" and 1 or 0) then term.refuse "compares tables or functions" end
    local holds, fails = compare(relation, a, b)
    return value.boolean(holds), fails
  end
end

operators.EQ = comparison "equal"
operators.LT = comparison "less"
operators.LE = comparison "at_most"

---@type weir.Operator
function operators.GT(a, b) return operators.LT(b, a) end

---@type weir.Operator
function operators.GE(a, b) return operators.LE(b, a) end

return operators
