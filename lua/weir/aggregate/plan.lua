-- Checks a window's `agg` against its stream, and gives the fields that it adds and the plan for runtime/aggregate/.
local aggregate = require "weir.aggregate"
local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"

---What the aggregates need to know of their window.
---@class weir.WindowTraits
---@field what string such as ":over"
---@field clock weir.Clock
---@field has_end boolean? a `tumble` or `hop` in time
---@field may_be_empty boolean?

---@class weir.AggregateRule
---@field type string? of the result; by default that of the field read
---@field is_numeric boolean? it reads numbers only; a `bool` counts as 0 or 1
---@field result "always"|"sometimes"|nil when it has one; by default whenever the window holds a value
---@field keeps_values boolean?
---@field is_tally boolean? unless it adds up floats, a row can be taken out of it exactly
---@field settle fun(plan: table, options: table, window: weir.WindowTraits)? completes the plan

---@param window weir.WindowTraits
---@param name string
---@param per any
---@return integer
local function checked_period(window, name, per)
  if window.clock.kind == "none" then mistake.raise("weir.%s needs time, but %s", name, window.clock.why) end
  per = per or (window.clock.kind == "int" and 1 or "1s")
  return duration.on(window.clock, "positive")(per, "the unit of time of weir." .. name)
end

local function settle_quantile(plan, options)
  plan.kind, plan.fraction = "quantile", options.fraction or 0.5
end

local function settle_slope(plan, options, window)
  if type(options.per) == "string" and not options.per:find "%d" then check.one_of "row"(options.per, "weir.slope") end
  plan.kind = options.per == "row" and "slope_by_row" or "slope_by_time"
  plan.per = options.per ~= "row" and checked_period(window, "slope", options.per) or nil
end

local function settle_integral(plan, options, window)
  local name, method = plan.kind, options.method or "step"
  plan.kind, plan.per = method .. "_" .. name, checked_period(window, name, options.per)
  if not window.has_end then return end
  if method == "step" then
    plan.carry = options.carry ~= false
  elseif options.carry == false or window.clock.is_interpolated then
    plan.inclusive = true
  else
    mistake.raise("a linear weir.%s in %s would leave out the time between windows: put an :interpolate before it, "
      .. "or say `carry = false` to use each window's own rows only", name, window.what)
  end
end

local COUNT = { type = "int", result = "always", is_tally = true }
local NUMBER = { type = "float", is_numeric = true }
local NUMBER_OF_TWO = check.merge(NUMBER, { result = "sometimes" })
local QUANTILE = check.merge(NUMBER, { keeps_values = true, settle = settle_quantile })

---@type table<string, weir.AggregateRule>
local RULES = {
  count = COUNT,
  missing = COUNT,
  count_distinct = { type = "int", result = "always", keeps_values = true },
  sum = { is_numeric = true, result = "always", is_tally = true },
  avg = check.merge(NUMBER, { is_tally = true }),
  min = {},
  max = {},
  first = {},
  last = {},
  previous = { result = "sometimes" },
  variance = NUMBER_OF_TWO,
  stddev = NUMBER_OF_TWO,
  variance_pop = NUMBER,
  stddev_pop = NUMBER,
  skew = NUMBER_OF_TWO,
  median = QUANTILE,
  quantile = QUANTILE,
  mode = { keeps_values = true },
  slope = check.merge(NUMBER_OF_TWO, { settle = settle_slope }),
  integral = check.merge(NUMBER, { settle = settle_integral }),
  time_avg = check.merge(NUMBER_OF_TWO, { settle = settle_integral }),
  full = { type = "bool", result = "always", is_tally = true },
  custom = { result = "sometimes", keeps_values = true },
}

---@param name string
---@param given weir.Aggregate
---@param input weir.Stream
---@param window weir.WindowTraits
---@return weir.Field
local function result_field(name, given, input, window)
  local rule = RULES[given.name]
  local read = given.field and fields.get(input.fields, given.field)
  if read and rule.is_numeric and (read.type == "string" or read.type == "time") then
    mistake.raise("weir.%s needs numbers, but `%s` is a %s", given.name, read.name, fields.type_text(read))
  end
  local type_text = given.options.type or rule.type or (rule.is_numeric and read and read.type == "bool" and "int")
  local result = fields.parse(name, type_text or fields.type_text(read --[[@as weir.Field]]))
  local may_lack_values = read and read.optional or window.may_be_empty or false
  local needs_two = rule.result == "sometimes" or given.options.method == "linear"
  result.optional = rule.result ~= "always" and (needs_two or may_lack_values)
  return result
end

---@param name string
---@param given weir.Aggregate
---@param input weir.Stream
---@param window weir.WindowTraits
---@return table plan, weir.Field result
local function plan_one(name, given, input, window)
  local rule, options = RULES[given.name], given.options
  local result = result_field(name, given, input, window)
  local plan = { name = name, kind = given.name, field = given.field }
  if rule.settle then rule.settle(plan, options, window) end
  if options.fn then
    plan.fn = functions.declare(options.fn, "the function of weir.custom", "window", { input.fields })
    plan.inclusive = window.has_end and options.inclusive
  end
  return plan, result
end

---@param given weir.Aggregate
---@param input weir.Stream
---@return boolean
local function is_tally(given, input)
  local rule = RULES[given.name]
  return rule.is_tally == true and not (rule.is_numeric and fields.get(input.fields, given.field).type == "float")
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

---@param agg table as the script gave it
---@param input weir.Stream
---@param window weir.WindowTraits
---@return table[] plans, weir.Field[] results, string? keeper the first aggregate that keeps values
---@return boolean are_tallies
return function(agg, input, window)
  local named = by_name(agg, window.what)
  local plans, results, keeper, are_tallies = {}, {}, nil, true
  for i, name in ipairs(mistake.names(named)) do
    local given = named[name]
    plans[i], results[i] = mistake.at(given.where, plan_one, name, given, input, window)
    keeper = keeper or RULES[given.name].keeps_values and given.name or nil
    are_tallies = are_tallies and is_tally(given, input)
  end
  return plans, results, keeper, are_tallies
end
