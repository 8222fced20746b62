-- The standard functions that can be lifted, by the function itself: it may go by any name in a script.
-- Each is like an operator, of any number of values.
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local standard = require "weir.lift.standard"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local lifted = {}

---@param op string
---@param ... weir.Value
---@return weir.Value, weir.Condition
local function on_reals(op, ...)
  local reals = {}
  for i, number in ipairs { ... } do reals[i] = operators.as_real(number) end
  return value.of("float", term.of(op, table.unpack(reals))), operators.any_is_no_number(...)
end

for _, name in ipairs { "sqrt", "exp", "sin", "cos", "tan", "asin", "acos" } do
  lifted[name] = function(x) return on_reals(name, x) end
end

---An optional argument that is always nil counts as left out.
---@param given weir.Value?
---@return boolean
local function is_given(given) return given ~= nil and given.when["nil"] ~= logic.ALWAYS end

function lifted.atan(y, x) return on_reals("atan", y, is_given(x) and x or value.constant(1)) end

function lifted.log(x, base)
  if is_given(base) then return on_reals("log_base", x, base) end
  return on_reals("log", x)
end

function lifted.rad(x) return on_reals("multiply_real", x, value.constant(math.pi / 180)) end
function lifted.deg(x) return on_reals("multiply_real", x, value.constant(180 / math.pi)) end

function lifted.abs(x)
  local real, fails = on_reals("abs_real", x)
  local integer = x.terms.integer and value.of("integer", term.of("abs_integer", x.terms.integer))
  return value.choose(operators.all_are_integers(x), integer, real), fails
end

-- Lua gives a float where the result is past 64 bits. Those rows are left to it.
for _, name in ipairs { "floor", "ceil" } do
  lifted[name] = function(x)
    local rounded = { when = x.when, terms = { integer = x.terms.integer } }
    rounded.terms.float = x.terms.float and term.of(name, x.terms.float)
    local integer, is_too_large = operators.as_integer(rounded)
    return value.of("integer", integer), logic.either(operators.any_is_no_number(x), is_too_large)
  end
end

for name, beats in pairs { min = operators.LT, max = operators.GT } do
  lifted[name] = function(best, ...)
    local fails = operators.any_is_no_number(best, ...)
    for _, other in ipairs { ... } do best = value.choose(value.is_truthy((beats(other, best))), other, best) end
    return best, fails
  end
end

function lifted.error() return value.NIL, logic.ALWAYS end
function lifted.assert(claim) return claim, value.is(claim, "nil", "false") end

---@type table<function, fun(...: weir.Value): weir.Value, weir.Condition>
local library = {}
for name, lift in pairs(lifted) do
  if standard[name] then library[standard[name]] = lift end
end

return library
