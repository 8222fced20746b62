-- The functions of Lua's string library as terms, but for `format`, which is in weir/lift/text.lua.
local inputs = require "weir.lift.inputs"
local logic = require "weir.lift.logic"
local operators = require "weir.lift.operators"
local pattern = require "weir.lift.pattern"
local term = require "weir.lift.term"
local text = require "weir.lift.text"
local value = require "weir.lift.value"

---@type table<string, weir.Model>
local models = {}

for _, name in ipairs { "lower", "upper" } do
  models[name] = function(frame, subject)
    return { value.of("string", frame:routine({ name = name, outputs = "t" }, text.argument(frame, subject))) }
  end
end

function models.len(frame, subject) return { value.of("integer", term.of("length", text.argument(frame, subject))) } end

function models.sub(frame, subject, first, last)
  return { value.of("string", frame:routine({ name = "sub", outputs = "t" }, text.argument(frame, subject),
    text.integer_argument(frame, first), text.integer_argument(frame, last, -1))) }
end

-- Outside the text `byte` has no result at all, not even nil.
function models.byte(frame, subject, position, last)
  if last then term.refuse "takes several bytes at once" end
  local byte = term.of("byte", text.argument(frame, subject), text.integer_argument(frame, position, 1))
  return { value.choose(operators.equals(byte, -1), value.NIL, value.of("integer", byte)), is_uncertain = true }
end

---@param part weir.Term a text within `subject`
---@param subject weir.Term
---@param added weir.Term
---@return weir.Value
local function position_of(part, subject, added)
  return value.of("integer", term.of("add_integer", term.of("offset", part, subject), added))
end

---What `find` returns before any captures.
---@param whole weir.Term the text of the whole match
---@param subject weir.Term
---@return weir.Value[]
local function ends_of(whole, subject)
  return { position_of(whole, subject, term.constant(1)), position_of(whole, subject, term.of("length", whole)) }
end

---The results where something is found, and else a single nil.
---@param found weir.Term 1 or 0
---@param results weir.Value[]
---@return weir.Values
local function or_nil(found, results)
  local chosen = { is_uncertain = #results > 1 }
  for i, result in ipairs(results) do chosen[i] = value.choose(operators.equals(found, 1), result, value.NIL) end
  return chosen
end

---@param frame weir.Frame
---@param subject weir.Term
---@param wanted weir.Value the pattern
---@param start weir.Value?
---@return weir.Term found, weir.Term whole, weir.Value[] captures
local function search(frame, subject, wanted, start)
  local source = text.fixed_argument(wanted, "pattern")
  local parsed, is_position = pattern.parse(source)
  local routine = { name = "match", outputs = "nt" .. ("t"):rep(parsed.capture_count), key = source,
                    options = { pattern = parsed } }
  local outputs, captures = { frame:routine(routine, subject, text.integer_argument(frame, start, 1)) }, {}
  for i = 1, parsed.capture_count do
    local capture = outputs[2 + i]
    captures[i] = is_position[i] and position_of(capture, subject, term.constant(1)) or value.of("string", capture)
  end
  return outputs[1], outputs[2], captures
end

function models.match(frame, subject, wanted, start)
  local found, whole, captures = search(frame, text.argument(frame, subject), wanted, start)
  return or_nil(found, captures[1] and captures or { value.of("string", whole) })
end

function models.find(frame, given, wanted, start, plain)
  local subject, is_plain = text.argument(frame, given), value.is_truthy(plain or value.NIL)
  if is_plain ~= logic.ALWAYS and is_plain ~= logic.NEVER then term.refuse "chooses whether `find` is plain" end
  -- Without these characters Lua looks for the plain text, so that a lone `)` is then no error.
  if is_plain == logic.ALWAYS or not text.fixed_argument(wanted, "pattern"):find "[%^$*+?.([%%-]" then
    local found, whole = frame:routine({ name = "find_plain", outputs = "nt" }, subject,
      text.integer_argument(frame, start, 1), text.argument(frame, wanted))
    return or_nil(found, ends_of(whole, subject))
  end
  local found, whole, captures = search(frame, subject, wanted, start)
  return or_nil(found, table.move(captures, 1, #captures, 3, ends_of(whole, subject)))
end

---@param replacement string
---@param is_position table<integer, boolean> for each capture, whether it is a position, `()`
---@return (string|integer)[] parts texts, and captures by number, where 0 is the whole match
local function parts_of(replacement, is_position)
  local parts = {}
  for plain, escape in replacement:gmatch "([^%%]*)(%%?.?)" do
    local number = tonumber(escape:match "^%%(%d)$")
    if number == 1 and #is_position == 0 then number = 0 end
    if not (escape == "" or escape == "%%" or number == 0 or is_position[number] == false) then
      term.refuse("has `%s` in a replacement", escape)
    end
    parts[#parts + 1] = escape == "%%" and plain .. "%" or plain
    parts[#parts + 1] = number
  end
  return parts
end

function models.gsub(frame, given, wanted, replacement, most)
  if most or type(replacement and inputs.fixed(replacement)) ~= "string" then
    term.refuse "calls `gsub` with a limit, or with a replacement that is no fixed text"
  end
  local subject, source = text.argument(frame, given), text.fixed_argument(wanted, "pattern")
  local parsed, is_position = pattern.parse(source)
  local fixed = text.fixed_argument(replacement, "replacement")
  local options, key = { pattern = parsed, replacement = parts_of(fixed, is_position) }, ("%q%q"):format(source, fixed)
  return {
    value.of("string", frame:routine({ name = "replace", outputs = "t", key = key, options = options }, subject)),
    value.of("integer",
      frame:routine({ name = "count_matches", outputs = "n", key = key, options = options }, subject)),
  }
end

return models
