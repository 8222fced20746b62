-- `..`, `tostring`, `tonumber`, `string.format` and `os.date` as terms. Each takes the frame that calls it and its
-- arguments, and returns its results. Rows that would raise an error are failed in the frame.
local inputs = require "weir.lift.inputs"
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local standard = require "weir.lift.standard"
local term = require "weir.lift.term"
local value = require "weir.lift.value"

local text = {}

-- No conversion of a date is longer than 12 times its two characters, so this fits PRINTED_BYTES in C.
local LONGEST_DATE_FORMAT = 40

-- The seconds for which a conversion of a date stays the same. Any other may change every second.
local DATE_GRAINS = {}
for seconds, letters in pairs { [86400] = "aAbBCdDeFgGhjmntuUVwWxyYzZ%", [3600] = "HIp", [60] = "MR" } do
  for letter in letters:gmatch "." do DATE_GRAINS[letter] = seconds end
end

local WRITERS = { integer = "integer_text", float = "real_text" }

---The text of a value, for each of the kinds that are named.
---@param frame weir.Frame
---@param some weir.Value
---@param ... weir.Kind
---@return weir.Term
local function text_of_kinds(frame, some, ...)
  if some.when.object then term.refuse "uses a table or a function as text" end
  local made
  for _, kind in ipairs { ... } do
    local when, given = some.when[kind], some.terms[kind]
    if when then
      local own = kind == "string" and given
        or WRITERS[kind] and frame:routine({ name = WRITERS[kind], outputs = "t", when = when }, given)
        or term.constant(kind)
      made = value.select(when, own, made)
    end
  end
  return made or term.constant ""
end

---An argument that must be text, or a number, which Lua writes out.
---@param frame weir.Frame
---@param some weir.Value
---@return weir.Term
function text.argument(frame, some)
  local made = text_of_kinds(frame, some, "string", "integer", "float")
  frame:fail(value.is(some, "nil", "true", "false"))
  return made
end

---An argument that must be a whole number.
---@param frame weir.Frame
---@param some weir.Value?
---@param default integer? the value of an argument that is left out or nil
---@return weir.Term
function text.integer_argument(frame, some, default)
  some = some or value.NIL
  if default then some = value.choose(value.is(some, "nil"), value.constant(default), some) end
  frame:fail(operators.any_is_no_number(some))
  local integer, is_inexact = operators.as_integer(some)
  frame:fail(is_inexact)
  return integer
end

---An argument that must be the same text for all rows.
---@param some weir.Value?
---@param what string
---@return string
function text.fixed_argument(some, what)
  local fixed = some and inputs.fixed(some)
  if type(fixed) ~= "string" then term.refuse("has a %s that is no constant or plain variable", what) end
  return fixed --[[@as string]]
end

---@param frame weir.Frame
---@param parts weir.Term[]
---@return weir.Value
local function joined(frame, parts)
  if #parts <= 1 then return value.of("string", parts[1] or term.constant "") end
  return value.of("string", frame:routine({ name = "join", outputs = "t" }, table.unpack(parts)))
end

---@param frame weir.Frame
---@param operands weir.Value[]
---@return weir.Value
function text.concatenate(frame, operands)
  local parts = {}
  for i, operand in ipairs(operands) do parts[i] = text.argument(frame, operand) end
  return joined(frame, parts)
end

---@param frame weir.Frame
---@param some weir.Value
---@return weir.Term
local function shown(frame, some)
  return text_of_kinds(frame, some, "string", "integer", "float", "true", "false", "nil")
end

---The functions that this file stands in for, by their names in weir.lift.standard.
---@type table<string, weir.Model>
local models = {}
text.models = models

function models.tostring(frame, some) return { value.of("string", shown(frame, some)) } end

function models.tonumber(frame, some, base)
  local is_text, subject = value.is(some, "string"), some.terms.string or term.constant ""
  if base and base.when["nil"] ~= logic.ALWAYS then
    local fixed = inputs.fixed(base) --[[@as integer]]
    if math.type(fixed) ~= "integer" or fixed < 2 or fixed > 36 then
      term.refuse "has a base that is no constant from 2 to 36"
    end
    frame:fail(logic.opposite(is_text))
    local kind, number = frame:routine({ name = "to_number_in_base", outputs = "nn" }, subject, term.constant(fixed))
    return { value.choose(operators.equals(kind, 1), value.of("integer", number), value.NIL) }
  end
  local result = value.within(some, value.is(some, "integer", "float"))
  result = value.choose(value.is(some, "integer", "float"), result, value.NIL)
  if is_text == logic.NEVER then return { result } end
  local kind, number = frame:routine({ name = "to_number", outputs = "nn", when = is_text }, subject)
  local read = value.choose(operators.equals(kind, 1), value.of("integer", number),
    value.choose(operators.equals(kind, 2), value.of("float", number), value.NIL))
  return { value.choose(is_text, read, result) }
end

---One conversion of `string.format`, such as "%5.2f".
---@param frame weir.Frame
---@param modifiers string what stands between the `%` and the letter
---@param letter string
---@param argument weir.Value
---@return weir.Term
local function converted(frame, modifiers, letter, argument)
  local flags, width, precision = modifiers:match "^([-+ #0]*)(%d*)%.?(%d*)$"
  if not letter:find "[dixXoeEfgGs]" or not flags or not pcall(standard.format, "%" .. modifiers .. letter, 0) then
    term.refuse("has `%%%s%s` in a format", modifiers, letter)
  end
  local options = { letter = letter, precision = modifiers:find "%." and (tonumber(precision) or 0) or nil }
  local routine = { name = "format_real", outputs = "t", options = options }
  if letter == "s" then
    if modifiers == "" then return shown(frame, argument) end
    routine.name, routine.may_raise = "format_text", true
    options.width = (tonumber(width) or 0) * (flags == "" and 1 or -1)
    return (frame:routine(routine, shown(frame, argument)))
  elseif letter:find "[dixXo]" then
    routine.name = modifiers .. letter == "d" and "integer_text" or "format_integer"
    options.format = "%" .. modifiers .. "ll" .. letter
    return (frame:routine(routine, text.integer_argument(frame, argument)))
  end
  frame:fail(operators.any_is_no_number(argument))
  options.format, options.precision = "%" .. modifiers .. letter, options.precision or 6
  options.is_plain = flags .. width == "" and letter == letter:lower()
  return (frame:routine(routine, operators.as_real(argument)))
end

function models.format(frame, format, ...)
  local arguments, parts, used = { ... }, {}, 0
  for plain, mark, modifiers, letter in text.fixed_argument(format, "format"):gmatch "([^%%]*)(%%?)([^%a%%]*)(.?)" do
    if modifiers .. letter == "%" then plain, mark = plain .. "%", "" end
    if plain ~= "" then parts[#parts + 1] = term.constant(plain) end
    if mark ~= "" then
      used = used + 1
      if not arguments[used] then term.refuse "has too few values for its format" end
      parts[#parts + 1] = converted(frame, modifiers, letter, arguments[used])
    end
  end
  return { joined(frame, parts) }
end

function models.date(frame, format, time)
  local conversions = text.fixed_argument(format, "format"):match "^!([^\0]+)$"
  if not time then term.refuse "reads the clock" end
  if not conversions or conversions == "*t" then term.refuse "calls `os.date` for a local time or for a table" end
  if #conversions > LONGEST_DATE_FORMAT or not pcall(standard.date, "!" .. conversions, 0) then
    term.refuse "has a long or wrong format for `os.date`"
  end
  local grain = 86400
  for letter in conversions:gmatch "%%(.)" do grain = math.min(grain, DATE_GRAINS[letter] or 1) end
  local routine = { name = "date", outputs = "t", may_raise = true, options = { format = conversions, grain = grain } }
  return { value.of("string", frame:routine(routine, text.integer_argument(frame, time))) }
end

return text
