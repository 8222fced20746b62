-- Terms: the operations of a native program, each of one fixed type. runtime/expression/ says what they do.
-- Equal terms are the same table, so nothing is computed twice.
local term = {}

---@class weir.Term
---@field id integer a number that is larger than the ids of its operands
---@field op string
---@field value any for a constant, its value
---@field argument integer? for a load, which argument is the row that it reads
---@field field string? for a load, the field that it reads
---@field routine weir.Routine?
---@field number integer? for an output of a routine, which output it is
---@field [integer] weir.Term its operands

-- Some conditions take a number of terms that is exponential in their length. This bound gives up within milliseconds.
local MAX_TERMS = 20000

local known, count = {}, 0

---Gives up on the function that is being lifted.
---@param format string completes "it stays in Lua because it ..."
function term.refuse(format, ...) error({ why = format:format(...) }, 0) end

---Drops all terms, between one function and the next.
function term.forget() known, count = {}, 0 end

---@param key string
---@param made table
---@return weir.Term
local function intern(key, made)
  if not known[key] then
    count = count + 1
    if count > MAX_TERMS then term.refuse "has too many branches" end
    known[key], made.id = made, count
  end
  return known[key]
end

---@param op string
---@param ... weir.Term
---@return weir.Term
function term.of(op, ...)
  local made, key = { op = op, ... }, op
  for _, operand in ipairs { ... } do key = key .. " " .. operand.id end
  return intern(key, made)
end

---@param value number|string
---@return weir.Term
function term.constant(value) return intern(("%q"):format(value), { op = "constant", value = value }) end

---@param op "load"|"load_bool"|"load_text"|"load_missing"
---@param argument integer
---@param field string
---@return weir.Term
function term.load(op, argument, field)
  return intern(("%s %d %s"):format(op, argument, field), { op = op, argument = argument, field = field })
end

---An operation that is run only for the rows that need it; see runtime/expression/routine.h.
---@class weir.Routine
---@field name string
---@field outputs string a letter for each output: `t` for a text, `n` for a number
---@field options table?
---@field key string? a text that tells its `options` from others; needed if they hold tables
---@field when weir.Condition? which of the rows on the current path need it; by default all
---@field may_raise boolean? Lua could raise an error here, so it is run even if nothing uses its outputs

---@param routine weir.Routine
---@param when weir.Condition
---@param ... weir.Term
---@return weir.Term
function term.routine(routine, when, ...)
  local parts = {}
  for name, option in pairs(not routine.key and routine.options or {}) do
    parts[#parts + 1] = ("%s=%q"):format(name, option)
  end
  table.sort(parts)
  local made, key = { op = "routine", routine = routine, when, ... }, routine.key or table.concat(parts)
  key = ("%s %q"):format(routine.name, key)
  for _, operand in ipairs { when, ... } do key = key .. " " .. operand.id end
  return intern(key, made)
end

---@param routine weir.Term
---@param number integer
---@return weir.Term
function term.output(routine, number)
  return intern(("output %d %d"):format(routine.id, number), { op = "output", number = number, routine })
end

---@param number integer
---@return weir.Term
function term.parameter(number) return intern("parameter " .. number, { op = "parameter" }) end

return term
