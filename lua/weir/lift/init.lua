-- To lift a function is to turn its bytecode into a native program: a list of typed terms that runtime/expression/ runs
-- without Lua. The word has no other meaning in weir.
local guard = require "weir.lift.guard"
local logic = require "weir.lift.logic"
local mistake = require "weir.mistake"
local term = require "weir.lift.term"
local trace = require "weir.lift.trace"
local value = require "weir.lift.value"

local lift = {}

-- A program computes all of its branches for every row. Past this length, Lua's one branch is quicker.
local MAX_PROGRAM_TERMS = 400

---@class weir.Program terms are named by their position in `terms`
---@field terms table[] each is a weir.Term merged with its weir.Routine, whose `operands` are positions in this list
---@field fails integer the term that is true when the row has to be run in Lua
---@field passes integer the term that is true when the result is neither false nor nil
---@field result weir.Case[]
---@field written_argument integer? which argument the function writes to: a scan's state, or `out`
---@field changes { position: integer, cases: weir.Case[] }[] what is written to the fields of that argument
---@field parameters { parent: integer, upvalue: integer?, is_pinned: boolean?, is_given: boolean?, term: integer? }[]

---One kind that a value may have. The first whose condition holds applies, and the last needs none.
---@alias weir.Case { kind: weir.Kind, when: integer?, term: integer? }

---Lists the terms that the outputs need, each after its operands.
---@class weir.Listing
---@field terms table[]
---@field positions table<weir.Term, integer>
local Listing = {}
Listing.__index = Listing

---@param needed weir.Term
---@return integer position
function Listing:add(needed)
  if needed.op == "choose" and needed == logic.holds(needed[1]) then return self:add(needed[1]) end
  if not self.positions[needed] then
    local operands = {}
    for i, operand in ipairs(needed) do operands[i] = self:add(operand) end
    if #self.terms == MAX_PROGRAM_TERMS then
      term.refuse("takes over %d operations, with each mix of nil, integer and float apart", MAX_PROGRAM_TERMS)
    end
    local routine = needed.routine or {}
    table.insert(self.terms, {
      op = needed.op, operands = operands, value = needed.value, argument = needed.argument, field = needed.field,
      number = needed.number, name = routine.name, outputs = routine.outputs, options = routine.options,
    })
    self.positions[needed] = #self.terms
  end
  return self.positions[needed]
end

---@param output weir.Value
---@param fails weir.Condition
---@return weir.Case[]
function Listing:cases(output, fails)
  output = value.within(output, logic.opposite(fails))
  if output.when.object then term.refuse "gives a table or a function" end
  local cases = {}
  for _, kind in ipairs(value.KINDS) do
    local given = output.terms[kind]
    if output.when[kind] then cases[#cases + 1] = { kind = kind, term = given and self:add(given) } end
  end
  for i = 1, #cases - 1 do cases[i].when = self:add(output.when[cases[i].kind]) end
  return cases
end

---@param whole weir.Trace
---@return weir.Program
local function compile(whole)
  local result, changes = trace.run(whole)
  local listing = setmetatable({ terms = {}, positions = {} }, Listing)
  local program = { terms = listing.terms, fails = listing:add(whole.fails), changes = {}, parameters = {},
                    passes = listing:add(value.is_truthy(result)), result = listing:cases(result, whole.fails) }
  program.written_argument = guard.written_argument(whole.declared)
  for position in ipairs(whole.declared.rows[program.written_argument] or {}) do
    local cases = changes[position] and listing:cases(changes[position], whole.fails)
    if cases then table.insert(program.changes, { position = position, cases = cases }) end
  end
  for _, required in ipairs(whole.required) do listing:add(required) end
  for number, parameter in ipairs(whole.parameters) do
    local position = listing.positions[term.parameter(number)]
    parameter.is_searched = position and type(parameter.sample) == "table"
    program.parameters[number] = { parent = parameter.parent.number, upvalue = parameter.upvalue,
                                   is_pinned = parameter.is_pinned, is_given = parameter.is_given, term = position }
  end
  return program
end

---@class weir.Lifted
---@field program weir.Program
---@field parameters weir.Parameter[]

---@param declared weir.Declared
---@param assumes weir.Assumptions
---@return weir.Lifted?, string? why, boolean? has_read_flag before it gave up
local function attempt(declared, assumes)
  local whole = { declared = declared, parameters = {}, fails = logic.NEVER, calls = 0, assumes = assumes,
                  required = {}, root = { number = 0, name = "a C function", sample = declared.fn } }
  local is_lifted, outcome = pcall(compile, whole)
  term.forget()
  if is_lifted then return { program = outcome, parameters = whole.parameters } end
  if type(outcome) ~= "table" then error(outcome, 0) end
  if not whole.line then return nil, "it is a C function" end
  local where = ("%s:%d"):format(whole.file, whole.line)
  if outcome["mistake"] then mistake.at(where, mistake.raise, "%s", outcome["mistake"]) end
  return nil, ("it %s (%s)"):format(outcome["why"], where:match "^%[string.*" or where:match "[^/]*$"),
    whole.has_read_flag
end

---The programs for a function: each takes the rows that the one before cannot do, and Lua takes the rest. As a time
---may be an integer or a float, a program computes with both; one for whole times goes first, and is much shorter.
---A function that cannot be lifted whole is tried with its flags as they stand, as in `if verbose then print(r.x) end`.
---
---Raises a mistake if the function turns out to name a field that its row does not have.
---@param declared weir.Declared
---@return weir.Lifted[], string? why if there are none
function lift.try(declared)
  local general, why, needs_flags = attempt(declared, {})
  if needs_flags then general, why = attempt(declared, { fixed_flags = true }) end
  for _, listed in ipairs(general and general.program.terms or {}) do
    if listed.op == "time_real" then
      local for_whole_times = attempt(declared, { whole_times = true, fixed_flags = needs_flags })
      return { for_whole_times or general, for_whole_times and general }
    end
  end
  return { general }, why
end

return lift
