-- Checks a window's `agg` against its stream, and gives the fields that it adds and the plan for runtime/aggregate/.
local aggregate = require "weir.aggregate"
local check = require "weir.check"
local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local new_results = require "weir.new_results"
local RULES = require "weir.aggregate.rules"

---@class weir.AggregatePlan
---@field name string the name of the result's field
---@field kind string the name of its AggregateKind in C
---@field field string?
---@field other_field string?
---@field condition weir.ConditionPlan?
---@field keeps_values string? set, to its constructor's name, if the window must keep its rows for it
---@field [string] any

---A `where` function. The aggregates of a window that have the same function share one.
---@class weir.ConditionPlan
---@field fn integer
---The name of the hidden field that holds the function's answer; no user's field can have that name.
---@field column string
---@field code string the function's bytecode as text, by which it is recognised after an edit has moved it

---@param given weir.Aggregate
---@param field weir.Field
---@param reads string?
local function require_readable(given, field, reads)
  local is_number = field.type == "int" or field.type == "float" or field.type == "bool"
  if reads == "numbers" and not is_number then
    mistake.raise("weir.%s needs numbers, but `%s` is a %s", given.name, field.name, fields.type_text(field))
  elseif reads == "ordered" and field.type == "any" then
    mistake.raise("weir.%s needs values that have an order, but `%s` is an `any`", given.name, field.name)
  end
end

---@param name string
---@param given weir.Aggregate
---@param read weir.Field[]
---@param window weir.WindowTraits
---@return weir.Field
local function result_field(name, given, read, window)
  local rule, last = RULES[given.name], read[#read]
  local may_lack_values = window.may_be_empty or given.options.where ~= nil
  for i, field in ipairs(read) do
    require_readable(given, field, (i == 1 or rule.reads == "numbers") and rule.reads or nil)
    may_lack_values = may_lack_values or field.optional
  end
  local type_text = given.options.type or rule.type or (rule.reads == "numbers" and last.type == "bool" and "int")
  local result = fields.parse(name, type_text or fields.type_text(last))
  local needs_two = rule.result == "sometimes" or given.options.method == "linear"
  result.optional = rule.result ~= "always" and (needs_two or may_lack_values) or false
  if rule.result ~= "always" then new_results.note(result, read) end
  return result
end

---A function's identity as text: its instructions, constants and plain upvalues, without line numbers or names.
---@param fn function
---@return string
local function code_of(fn)
  local prototype, words = require("weir.lift.bytecode").read(fn), {}
  if not prototype then return "" end
  for _, i in ipairs(prototype.code) do words[#words + 1] = ("%s %d %d %s"):format(i.op, i.a, i.bx, i.k) end
  local values = { prototype.constants, {} }
  for i = 1, #prototype.upvalues + 1 do
    local _, value = debug.getupvalue(fn, i)
    if type(value) == "number" or type(value) == "string" or type(value) == "boolean" then values[2][i] = value end
  end
  return table.concat(words, ";") .. require("weir.identity").canonical(values)
end

---@param name string
---@param given weir.Aggregate
---@param input weir.Stream
---@param window weir.WindowTraits
---@param conditions table<function, weir.ConditionPlan>
---@return weir.AggregatePlan plan, weir.Field result
local function plan_one(name, given, input, window, conditions)
  local rule, options, read = RULES[given.name], given.options, {}
  for i, field in ipairs { given.field, given.other_field } do read[i] = fields.get(input.fields, field) end
  local result = result_field(name, given, read, window)
  local plan = { name = name, kind = given.name, field = given.field, other_field = given.other_field }
  if rule.settle then rule.settle(plan, options, window, read[1]) end
  plan.keeps_values = rule.keeps_values and not (options.error or plan.max_values) and given.name or nil
  if options.fn then
    plan.fn = functions.declare(options.fn, "the function of weir.custom", "window", { input.fields })
    plan.inclusive = window.has_end and options.inclusive
  end
  if options.where and not conditions[options.where] then
    local fn = functions.declare(options.where, "`where` of weir." .. given.name, "filter", { input.fields })
    conditions[options.where] = { fn = fn, column = "\xffwhere " .. name, code = code_of(options.where) }
  end
  plan.condition = options.where and conditions[options.where]
  return plan, result
end

---@param agg table
---@param what string
---@return table<string, weir.Aggregate>
local function by_name(agg, what)
  local named = {}
  for key, given in pairs(aggregate.is(agg) and { agg } or agg) do
    check.expect(aggregate.is(given), "each entry in `agg` of " .. what, 'an aggregate such as weir.avg "x"', given)
    local name = type(key) == "string" and key or (given.field and given.field .. "_" or "") .. given.name
    if named[name] then mistake.raise("two aggregates would be called `%s`; give one a name", name) end
    named[name] = given
  end
  return named
end

---@param agg table the option `agg`, as the script gave it
---@param input weir.Stream
---@param window weir.WindowTraits
---@return weir.AggregatePlan[] plans, weir.Field[] results
return function(agg, input, window)
  local named = by_name(agg, window.what)
  local plans, results, conditions = {}, {}, {}
  for i, name in ipairs(mistake.names(named)) do
    plans[i], results[i] = mistake.at(named[name].where, plan_one, name, named[name], input, window, conditions)
  end
  return plans, results
end
