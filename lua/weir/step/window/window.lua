-- What the declarations of all windows share.
local check = require "weir.check"
local early = require "weir.step.window.early"
local fields = require "weir.fields"
local held_by = require "weir.aggregate.held"
local mistake = require "weir.mistake"
local partition = require "weir.partition"
local plan_aggregates = require "weir.aggregate.plan"
local stream = require "weir.stream"

local window = {}

---@class weir.WindowShape: weir.WindowTraits
---@field kind string the name of its StepKind in C
---@field identity table the options that must stay the same for it to keep its state
---@field bounds_rows boolean? it holds a known number of rows, and so never needs `max_rows`
---@field output_clock weir.Clock
---@field summary string

---Checks the options of a window, which also takes `agg`, `by`, `max_keys` and `max_rows`.
---@param what string such as ":over"
---@param input weir.Stream
---@param given any
---@param checkers table<string, weir.Checker>
---@param required string[]
---@param ... "expire"|"evict" which of these two options the window takes
---@return table
function window.options(what, input, given, checkers, required, ...)
  local common = check.merge(partition.checkers(input, ...), { agg = check.table, max_rows = check.count })
  return check.options(what, given, check.merge(common, checkers), required)
end

---The options that are given, as the script wrote them.
---@param given table
---@param ... string
---@return string
function window.summary(given, ...)
  local words = {}
  for _, name in ipairs { ... } do
    if given[name] then words[#words + 1] = ("%s %s"):format(name, given[name]) end
  end
  return table.concat(words, ", ")
end

---The clock of a stream whose rows stand for whole windows.
---@param input weir.Stream
---@param is_windowed boolean? all rows of one window have the same time
---@return weir.Clock
function window.clock_after(input, is_windowed)
  return { kind = input.clock.kind, unit = input.clock.unit, why = input.clock.why, is_windowed = is_windowed }
end

---@param input weir.Stream
---@param output "rows"|"keys"|"periods"
---@param key weir.Field[]
---@return weir.Field[]
local function leading_fields(input, output, key)
  if output == "rows" then return input.fields end
  if output == "keys" then return key end
  local bounds = { fields.of_clock("window_start", input.clock), fields.of_clock("window_end", input.clock) }
  return fields.concat(bounds, key)
end

---@param node table
---@return boolean
local function carries(node)
  for _, plan in ipairs(node.agg) do
    if plan.carry then return true end
  end
  return false
end

local OTHER_BOUNDS = {
  median = ", or give it `error = 0.01` for an estimate in fixed memory",
  quantile = ", or give it `error = 0.01` for an estimate in fixed memory",
  count_distinct = ", or give it `max_values`, or `error = 0.02` for an estimate in fixed memory",
}

---@param name string the name of an aggregate that keeps values
---@param what string
local function refuse_unbounded(name, what)
  mistake.raise("weir.%s keeps values, so %s needs `max_rows`: the most rows held over all keys%s", name, what,
    OTHER_BOUNDS[name] or "")
end

---Adds a window to the graph.
---@param input weir.Stream
---@param node table the window's checked options
---@param shape weir.WindowShape
---@return weir.Stream
function window.add(input, node, shape)
  input = early.finals_of(input, shape.what)
  local key = partition.settle(shape.what, input, node)
  local plans, results = plan_aggregates(node.agg or {}, input, shape)
  for _, plan in ipairs(shape.bounds_rows and {} or plans) do
    if plan.keeps_values and not node.max_rows then refuse_unbounded(plan.keeps_values, shape.what) end
  end
  if shape.output == "rows" and #plans == 0 then mistake.raise("%s needs `agg`", shape.what) end
  node.kind, node.agg, node.identity = shape.kind, plans, shape.identity
  node.fields = fields.concat(leading_fields(input, shape.output, key), results)
  if #node.fields == 0 then mistake.raise("%s needs `agg` or `by`", shape.what) end
  if node.early then node.fields, node.burst = fields.concat(node.fields, { early.FIELD }), math.huge end
  if node.kind ~= "grid" then node.held, node.needs = held_by(plans, input, node) end
  node.has_bounds = shape.output == "periods"
  node.is_timeless = shape.output_clock.kind == "none"
  -- Without empty windows or carried values, a key is dropped with its last window, so nothing is left to expire.
  if shape.has_end and not node.empty and not carries(node) then node.expire = nil end
  local by = #node.by > 0 and "by " .. table.concat(node.by, ", ") or ""
  node.summary = shape.summary .. (by ~= "" and shape.summary ~= "" and ", " or "") .. by
  return stream.add({ input }, node, shape.output_clock)
end

return window
