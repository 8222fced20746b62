-- The constructors of aggregates. They only record what was asked: weir/aggregate/plan.lua checks it against a stream.
local check = require "weir.check"
local mistake = require "weir.mistake"

---@class weir.Aggregate
---@field name string of its constructor
---@field field string? the field that it reads
---@field options table
---@field where string

---@class weir.IntegralOptions
---@field method "step"|"linear"|nil
---@field per string|integer|nil `integral` only
---@field carry boolean?

local Aggregate = { __name = "weir.Aggregate" }
local api = {}

---@param name string
---@param field any
---@param options table?
---@return weir.Aggregate
local function new(name, field, options)
  return setmetatable({ name = name, field = field, options = options or {}, where = mistake.where() }, Aggregate)
end

---@param name string
---@param field any
---@param options table?
---@return weir.Aggregate
local function of_field(name, field, options)
  return new(name, check.name(field, "the field of weir." .. name), options)
end

---@param name string
---@return fun(field: string, ...): weir.Aggregate
local function plain(name)
  return function(field, ...)
    if ... ~= nil then mistake.raise("weir.%s takes one field, and nothing else", name) end
    return of_field(name, field)
  end
end

api.missing = plain "missing"
api.count_distinct = plain "count_distinct"
api.sum = plain "sum"
api.avg = plain "avg"
api.min = plain "min"
api.max = plain "max"
api.first = plain "first"
api.last = plain "last"
api.previous = plain "previous"
api.variance = plain "variance"
api.stddev = plain "stddev"
api.variance_pop = plain "variance_pop"
api.stddev_pop = plain "stddev_pop"
api.skew = plain "skew"
api.median = plain "median"
api.mode = plain "mode"

---The number of rows or, with a field, of its values.
---@param field string?
---@return weir.Aggregate
function api.count(field, ...)
  if field == nil then return new "count" end
  return plain "count"(field, ...)
end

---Whether the window is complete.
---@return weir.Aggregate
function api.full(...)
  if ... ~= nil then mistake.raise "weir.full takes no field" end
  return new "full"
end

---@param field string
---@param fraction number from 0 to 1
---@return weir.Aggregate
function api.quantile(field, fraction)
  local is_fraction = type(fraction) == "number" and fraction >= 0 and fraction <= 1
  check.expect(is_fraction, "the second argument of weir.quantile", "a number from 0 to 1", fraction)
  return of_field("quantile", field, { fraction = fraction + 0.0 })
end

---@param field string
---@param per "row"|string|integer against the value's position, or per this much time
---@return weir.Aggregate
function api.slope(field, per)
  check.expect(per, "the second argument of weir.slope", '"row" or a duration', per)
  return of_field("slope", field, { per = per })
end

local TIME_AVG_OPTIONS = { method = check.one_of("step", "linear"), carry = check.boolean }
local INTEGRAL_OPTIONS = check.merge(TIME_AVG_OPTIONS, { per = check.any })

---@param field string
---@param options weir.IntegralOptions?
---@return weir.Aggregate
function api.integral(field, options)
  return of_field("integral", field, check.options("weir.integral", options or {}, INTEGRAL_OPTIONS))
end

---@param field string
---@param options weir.IntegralOptions?
---@return weir.Aggregate
function api.time_avg(field, options)
  return of_field("time_avg", field, check.options("weir.time_avg", options or {}, TIME_AVG_OPTIONS))
end

---@param result_type string such as "float"
---@param fn fun(window: table): any
---@param options { inclusive: boolean? }?
---@return weir.Aggregate
function api.custom(result_type, fn, options)
  local checked = check.options("weir.custom", options or {}, { inclusive = check.boolean })
  checked.type = check.text(result_type, "the first argument of weir.custom, its type,")
  checked.fn = check.fn(fn, "the second argument of weir.custom")
  return new("custom", nil, checked)
end

return {
  api = api,
  ---@param value any
  ---@return boolean
  is = function(value) return getmetatable(value) == Aggregate end,
}
