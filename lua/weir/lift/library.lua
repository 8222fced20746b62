-- The standard functions that a native program can stand in for, by the function itself: it may go by any name in a
-- script.
local inputs = require "weir.lift.inputs"
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local standard = require "weir.lift.standard"
local strings = require "weir.lift.strings"
local term = require "weir.lift.term"
local text = require "weir.lift.text"
local value = require "weir.lift.value"

---Each is like an operator, of any number of values.
---@type table<string, fun(...: weir.Value): weir.Value, weir.Condition>
local formulas = {}

---@param op string
---@param ... weir.Value
---@return weir.Value, weir.Condition
local function on_reals(op, ...)
  local reals = {}
  for i, number in ipairs { ... } do reals[i] = operators.as_real(number) end
  return value.of("float", term.of(op, table.unpack(reals))), operators.any_is_no_number(...)
end

for _, name in ipairs { "sqrt", "exp", "sin", "cos", "tan", "asin", "acos" } do
  formulas[name] = function(x) return on_reals(name, x) end
end

---An optional argument that is always nil counts as left out.
---@param given weir.Value?
---@return boolean
local function is_given(given) return given ~= nil and given.when["nil"] ~= logic.ALWAYS end

function formulas.atan(y, x) return on_reals("atan", y, is_given(x) and x or value.constant(1)) end

function formulas.log(x, base)
  if is_given(base) then return on_reals("log_base", x, base) end
  return on_reals("log", x)
end

function formulas.rad(x) return on_reals("multiply_real", x, value.constant(math.pi / 180)) end
function formulas.deg(x) return on_reals("multiply_real", x, value.constant(180 / math.pi)) end

function formulas.abs(x)
  local real, fails = on_reals("abs_real", x)
  local integer = x.terms.integer and value.of("integer", term.of("abs_integer", x.terms.integer))
  return value.choose(operators.all_are_integers(x), integer, real), fails
end

-- Lua gives a float where the result is past 64 bits. Those rows are run in Lua.
for _, name in ipairs { "floor", "ceil" } do
  formulas[name] = function(x)
    local rounded = { when = x.when, terms = { integer = x.terms.integer } }
    rounded.terms.float = x.terms.float and term.of(name, x.terms.float)
    local integer, is_too_large = operators.as_integer(rounded)
    return value.of("integer", integer), logic.either(operators.any_is_no_number(x), is_too_large)
  end
end

for name, beats in pairs { min = operators.LT, max = operators.GT } do
  formulas[name] = function(best, ...)
    local fails = operators.any_is_no_number(best, ...)
    for _, other in ipairs { ... } do best = value.choose(value.is_truthy((beats(other, best))), other, best) end
    return best, fails
  end
end

function formulas.error() return value.NIL, logic.ALWAYS end

---What stands in for a standard function: it takes the calling frame and the arguments, and returns the results.
---@alias weir.Model fun(frame: weir.Frame, ...: weir.Value): weir.Values

---@type table<string, weir.Model>
local models = {}
for name, formula in pairs(formulas) do
  models[name] = function(frame, ...) return { frame:checked(formula(...)) } end
end

function models.assert(frame, claim, ...)
  frame:fail(value.is(claim, "nil", "false"))
  return { value.within(claim, value.is_truthy(claim)), ... }
end

function models.select(_, first, ...)
  local position = inputs.fixed(first)
  if math.type(position) ~= "integer" or position < 1 then term.refuse "calls `select` with no constant from 1 up" end
  return { select(position --[[@as integer]], ...) }
end

---@type table<function, weir.Model>
local library = {}
for _, group in ipairs { models, text.models, strings } do
  for name, model in pairs(group) do
    if standard[name] then library[standard[name]] = model end
  end
end

return library
