-- Terms: the operations of a lifted program, each of one fixed type. runtime/expression/operations.h says what they do.
-- Equal terms are the same table, so nothing is computed twice.
local term = {}

---@class weir.Term
---@field id integer larger than those of its operands
---@field op string
---@field value any of a constant
---@field argument integer? which row a load reads
---@field field string? and which field
---@field [integer] weir.Term its operands

-- Some conditions grow with the power of their length. This ends the attempt within milliseconds.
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

---@param number integer
---@return weir.Term
function term.parameter(number) return intern("parameter " .. number, { op = "parameter" }) end

return term
