-- What each aggregate reads and gives, and how its options become the plan that runtime/aggregate/ reads.
local check = require "weir.check"
local duration = require "weir.duration"
local mistake = require "weir.mistake"

---What the aggregates need to know of their window.
---@class weir.WindowTraits
---@field what string the window's name in messages, such as ":over"
---@field clock weir.Clock
---@field has_end boolean? true for a `tumble` or `hop` in time, whose windows end at a known time
---@field may_be_empty boolean?
---What it emits: each input row with the results added, a row for each key, or a row for each key and period.
---@field output "rows"|"keys"|"periods"

---@class weir.AggregateRule
---@field type string? the result's type; by default that of the last field that it reads
---The types that it takes. A `bool` counts as the number 0 or 1, and every type but `any` is ordered.
---@field reads "numbers"|"ordered"|nil
---@field result "always"|"sometimes"|nil when it has a result; nil means whenever the window holds a value
---@field keeps_values boolean? the window must keep its values, unless it is given `error` or `max_values`
---Checks the aggregate's own options, and adds them to the plan.
---@field settle fun(plan: table, options: table, window: weir.WindowTraits, field: weir.Field?)?

---@param window weir.WindowTraits
---@param name string
---@param per any
---@return integer
local function checked_period(window, name, per)
  if window.clock.kind == "none" then mistake.raise("weir.%s needs time, but %s", name, window.clock.why) end
  per = per or (window.clock.kind == "int" and 1 or "1s")
  return duration.on(window.clock, "positive")(per, "the unit of time of weir." .. name)
end

local function settle_count(plan, options)
  if not plan.field and not options.where then plan.kind = "rows" end
end

local function settle_sketch(plan, options, window)
  if not options.error then return end
  if window.output == "rows" then
    mistake.raise("%s keeps its values anyway, so its aggregates are exact: leave out `error`", window.what)
  end
  plan.kind, plan.setting = "sketched_" .. plan.kind, options.error
end

local function settle_quantile(plan, options, window)
  plan.kind, plan.fraction = "quantile", options.fraction or 0.5
  settle_sketch(plan, options, window)
end

local function settle_distinct(plan, options, window)
  if options.error and options.max_values then
    mistake.raise "weir.count_distinct takes either `error`, for an estimate, or `max_values`, not both"
  end
  settle_sketch(plan, options, window)
  -- A :grid needs no `max_values`: the number of cells in its window already bounds the values.
  if options.max_values and window.what ~= ":grid" then
    plan.max_values, plan.gauge = options.max_values, plan.name .. "_values"
  end
end

local function settle_slope(plan, options, window)
  if type(options.per) == "string" and not options.per:find "%d" then check.one_of "row"(options.per, "weir.slope") end
  plan.kind = plan.other_field and "slope_by_field" or options.per == "row" and "slope_by_row" or "slope_by_time"
  plan.per = plan.kind == "slope_by_time" and checked_period(window, "slope", options.per) or nil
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

local function settle_increase(plan, options, window, field)
  plan.carry = window.has_end and options.carry ~= false
  if not options.wrap then return end
  plan.setting = field.type == "float" and options.wrap + 0.0
    or check.integer(options.wrap, "`wrap` of an `int` counter")
end

local function settle_neighbour(plan, options, window)
  if window.what ~= ":over" then
    mistake.raise("weir.%s needs a row to count from, so it works only in :over, not in %s", plan.kind, window.what)
  end
  plan.kind, plan.distance = "neighbour", options.distance
end

local COUNT = { type = "int", result = "always" }
local NUMBER = { type = "float", reads = "numbers" }
local NUMBER_OF_TWO = check.merge(NUMBER, { result = "sometimes" })
local QUANTILE = check.merge(NUMBER, { keeps_values = true, settle = settle_quantile })
local NEIGHBOUR = { result = "sometimes", keeps_values = true, settle = settle_neighbour }

---@type table<string, weir.AggregateRule>
return {
  count = check.merge(COUNT, { settle = settle_count }),
  missing = COUNT,
  count_distinct = check.merge(COUNT, { keeps_values = true, settle = settle_distinct }),
  sum = { reads = "numbers", result = "always" },
  avg = NUMBER,
  wavg = NUMBER_OF_TWO,
  min = { reads = "ordered" },
  max = { reads = "ordered" },
  arg_min = { reads = "ordered" },
  arg_max = { reads = "ordered" },
  first = {},
  last = {},
  previous = { result = "sometimes" },
  lag = NEIGHBOUR,
  lead = NEIGHBOUR,
  variance = NUMBER_OF_TWO,
  stddev = NUMBER_OF_TWO,
  variance_pop = NUMBER,
  stddev_pop = NUMBER,
  skew = NUMBER_OF_TWO,
  covariance = NUMBER_OF_TWO,
  corr = NUMBER_OF_TWO,
  median = QUANTILE,
  quantile = QUANTILE,
  mode = { reads = "ordered", keeps_values = true },
  slope = check.merge(NUMBER_OF_TWO, { settle = settle_slope }),
  increase = { reads = "numbers", result = "always", settle = settle_increase },
  integral = check.merge(NUMBER, { settle = settle_integral }),
  time_avg = check.merge(NUMBER_OF_TWO, { settle = settle_integral }),
  full = { type = "bool", result = "always" },
  custom = { result = "sometimes", keeps_values = true },
}
