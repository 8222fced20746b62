-- The constructors of aggregates. They only record what was asked: weir/aggregate/plan.lua checks it against a stream.
local check = require "weir.check"
local mistake = require "weir.mistake"

---@class weir.Aggregate
---@field name string its constructor's name, such as "sum"
---@field field string? the field that it reads
---@field other_field string? the second field, if it reads two
---@field options table
---@field where string the "file:line" at which the script declares it

---@class weir.AggregateOptions
---@field where (fun(row: table): any)? the aggregate takes only the rows for which this is true

---@class weir.SketchOptions: weir.AggregateOptions
---@field error number? the error that is allowed; the result is then an estimate, made in fixed memory
---@field max_values integer? the most distinct values; for `count_distinct` only

---@class weir.IntegralOptions: weir.AggregateOptions
---@field method "step"|"linear"|nil
---@field per string|integer|nil the unit of time of the result; for `integral` only
---@field carry boolean?

local Aggregate = { __name = "weir.Aggregate" }
local api = {}

---@param name string
---@param given any
---@param checkers table<string, weir.Checker>? a checker for each option that it takes besides `where`
---@return weir.Aggregate
local function new(name, given, checkers)
  if type(given) == "string" then
    mistake.raise("weir.%s takes no further field; its last argument is a table of options", name)
  end
  local options = check.options("weir." .. name, given or {}, check.merge({ where = check.fn }, checkers or {}))
  return setmetatable({ name = name, options = options, where = mistake.where() }, Aggregate)
end

---@param name string
---@param field any
---@param options any
---@param checkers table<string, weir.Checker>?
---@return weir.Aggregate
local function of_field(name, field, options, checkers)
  field = check.name(field, "the field of weir." .. name)
  local aggregate = new(name, options, checkers)
  aggregate.field = field
  return aggregate
end

---@param name string
---@param checkers table<string, weir.Checker>?
---@return fun(field: string, options: weir.AggregateOptions?): weir.Aggregate
local function one_field(name, checkers)
  return function(field, options) return of_field(name, field, options, checkers) end
end

---@param name string
---@return fun(field: string, other_field: string, options: weir.AggregateOptions?): weir.Aggregate
local function two_fields(name)
  return function(field, other_field, options)
    local aggregate = of_field(name, field, options)
    aggregate.other_field = check.name(other_field, "the second field of weir." .. name)
    return aggregate
  end
end

---@param least number
---@return weir.Checker
local function share_from(least)
  return function(value, label)
    local is_share = type(value) == "number" and value >= least and value <= 0.5
    check.expect(is_share, label, ("a number from %g to 0.5"):format(least), value)
    return value + 0.0
  end
end

---@type weir.Checker
local function positive_number(value, label)
  check.expect(type(value) == "number" and value > 0 and value < math.huge, label, "a number above zero", value)
  return value
end

local QUANTILE_OPTIONS = { error = share_from(0.0001) }
local TIME_AVG_OPTIONS = { method = check.one_of("step", "linear"), carry = check.boolean }

api.missing = one_field "missing"
api.sum = one_field "sum"
api.avg = one_field "avg"
api.min = one_field "min"
api.max = one_field "max"
api.first = one_field "first"
api.last = one_field "last"
api.previous = one_field "previous"
api.variance = one_field "variance"
api.stddev = one_field "stddev"
api.variance_pop = one_field "variance_pop"
api.stddev_pop = one_field "stddev_pop"
api.skew = one_field "skew"
api.mode = one_field "mode"
api.median = one_field("median", QUANTILE_OPTIONS)
api.count_distinct = one_field("count_distinct", { error = share_from(0.001), max_values = check.count })
api.increase = one_field("increase", { wrap = positive_number, carry = check.boolean })
---@type fun(field: string, options: weir.IntegralOptions?): weir.Aggregate
api.integral = one_field("integral", check.merge(TIME_AVG_OPTIONS, { per = check.any }))
---@type fun(field: string, options: weir.IntegralOptions?): weir.Aggregate
api.time_avg = one_field("time_avg", TIME_AVG_OPTIONS)
api.arg_min = two_fields "arg_min"
api.arg_max = two_fields "arg_max"
api.wavg = two_fields "wavg"
api.covariance = two_fields "covariance"
api.corr = two_fields "corr"

---The number of rows or, with a field, of its values.
---@param field string|weir.AggregateOptions|nil
---@param options weir.AggregateOptions?
---@return weir.Aggregate
function api.count(field, options)
  if field == nil or type(field) == "table" then return new("count", field or options) end
  return of_field("count", field, options)
end

---Whether the window is complete.
---@return weir.Aggregate
function api.full(...)
  if ... ~= nil then mistake.raise "weir.full takes no field and no options: it is about the window, not its rows" end
  return new "full"
end

---@param field string
---@param fraction number from 0 to 1
---@param options weir.SketchOptions?
---@return weir.Aggregate
function api.quantile(field, fraction, options)
  local is_fraction = type(fraction) == "number" and fraction >= 0 and fraction <= 1
  check.expect(is_fraction, "the second argument of weir.quantile", "a number from 0 to 1", fraction)
  local aggregate = of_field("quantile", field, options, QUANTILE_OPTIONS)
  aggregate.options.fraction = fraction + 0.0
  return aggregate
end

---@param field string
---@param per "row"|string|integer|{ against: string } per row, per this much time, or against a field
---@param options weir.AggregateOptions?
---@return weir.Aggregate
function api.slope(field, per, options)
  local has_against = type(per) == "table" and per.against ~= nil
  check.expect(has_against or per and type(per) ~= "table", "the second argument of weir.slope",
    '"row" or a duration, or { against = FIELD }', per)
  local aggregate = of_field("slope", field, has_against and check.merge(per --[[@as table]], options or {}) or options,
    has_against and { against = check.name } or nil)
  aggregate.other_field, aggregate.options.per = aggregate.options.against, not has_against and per or nil
  return aggregate
end

---@param name string
---@param direction integer
---@return fun(field: string, rows: integer?, options: weir.AggregateOptions?): weir.Aggregate
local function neighbour(name, direction)
  return function(field, rows, options)
    if type(rows) == "table" then rows, options = nil, rows end
    local aggregate = of_field(name, field, options)
    local distance = check.between(0, check.MAX_COUNT)(rows or 1, "the second argument of weir." .. name)
    aggregate.options.distance = direction * distance
    return aggregate
  end
end

api.lag = neighbour("lag", -1)
api.lead = neighbour("lead", 1)

---@param result_type string such as "float"
---@param fn fun(window: table): any
---@param options { inclusive: boolean?, where: function? }?
---@return weir.Aggregate
function api.custom(result_type, fn, options)
  local aggregate = new("custom", options, { inclusive = check.boolean })
  aggregate.options.type = check.text(result_type, "the first argument of weir.custom, its type,")
  aggregate.options.fn = check.fn(fn, "the second argument of weir.custom")
  return aggregate
end

return {
  api = api,
  ---@param value any
  ---@return boolean
  is = function(value) return getmetatable(value) == Aggregate end,
}
