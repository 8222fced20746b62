-- Names for what a window's state holds, and for what each aggregate needs of it. After an edit, they tell the user
-- which aggregates start with no rows. runtime/step/window/saving.c does the matching itself, by the same rules.
local fields = require "weir.fields"

-- The kinds of aggregate that share their state with others.
local SHARED = {
  sum = "total", avg = "total", variance = "spread", stddev = "spread", variance_pop = "spread", stddev_pop = "spread",
  covariance = "pair", corr = "pair", slope_by_field = "pair", step_integral = "stairs", step_time_avg = "stairs",
  linear_integral = "lines", linear_time_avg = "lines",
}
local READS_TIME = { slope_by_time = true, stairs = true, lines = true }

---@param input weir.Stream
---@param name string?
---@return string
local function field_name(input, name) return name and name .. ":" .. fields.get(input.fields, name).type or "" end

---The names under which state with a `where` is matched: by the name of its first aggregate, or by the function's code.
---@param stem string
---@param plan weir.AggregatePlan
---@return string[] alternatives
local function with_condition(stem, plan)
  local condition = plan.condition
  return condition and { stem .. condition.column, stem .. " where " .. condition.code } or { stem }
end

---@param plan weir.AggregatePlan
---@param input weir.Stream
---@return string[][]
local function columns_of(plan, input)
  local needs = {}
  for i, name in ipairs { plan.field, plan.other_field } do needs[i] = { field_name(input, name) } end
  if plan.condition then needs[#needs + 1] = with_condition("", plan) end
  if plan.fn then needs[#needs + 1] = { "whole rows" } end
  if READS_TIME[SHARED[plan.kind] or plan.kind] then needs[#needs + 1] = { "time" } end
  return needs
end

---@param plan weir.AggregatePlan
---@param input weir.Stream
---@return string[][]
local function summary_of(plan, input)
  if plan.kind == "rows" or plan.kind == "full" then return {} end
  local stem = ("%s(%s, %s, %s)"):format(SHARED[plan.kind] or plan.kind, field_name(input, plan.field),
    field_name(input, plan.other_field), plan.setting)
  return { with_condition(stem, plan) }
end

---@param plans weir.AggregatePlan[]
---@param input weir.Stream
---@param node weir.Node
---@return string[] held, table<string, string[][]> needs the window's `held` and `needs`; see weir/identity.lua
return function(plans, input, node)
  local keeps_all, held, needs = node.kind == "over_rows" or node.kind == "over_range", {}, {}
  for _, plan in ipairs(plans) do
    needs[plan.name] = ((keeps_all or plan.keeps_values) and columns_of or summary_of)(plan, input)
    for _, names in ipairs(needs[plan.name]) do table.move(names, 1, #names, #held + 1, held) end
    for _, field in ipairs(plan.fn and input.fields or {}) do held[#held + 1] = field_name(input, field.name) end
    if plan.fn or node.range then held[#held + 1] = "time" end
  end
  return held, needs
end
