-- Paths: where in a record a field, a `where` or an `unnest` finds its value.
local check = require "weir.check"
local mistake = require "weir.mistake"

local places = {}

---@alias weir.FieldPath (string|integer)[]

---@type weir.Checker
local function path_step(value, label)
  return type(value) == "string" and value or check.count(value, "a position in " .. label)
end

---Keys with dots between them, or a list of keys and positions.
---@type weir.Checker
function places.path(value, label)
  local path = {}
  if type(value) == "string" then
    for key in (value .. "."):gmatch "(.-)%." do
      check.expect(key ~= "", label, 'keys with dots between them, such as "sensor.temp"', value)
      path[#path + 1] = key
    end
  else
    path = check.list_of(path_step)(value, label)
  end
  check.expect(#path > 0, label, "at least one key", value)
  return path
end

---With `columns`, the first step has both a key and a position.
---@param path weir.FieldPath
---@param columns string[]?
---@return table[]
local function steps_of(path, columns)
  local steps = {}
  for i, step in ipairs(path) do steps[i] = type(step) == "string" and { key = step } or { position = step } end
  if not columns or #path == 0 then return steps end
  for position, name in ipairs(columns) do
    if not steps[1].position and name == path[1] or position == path[1] then
      steps[1] = { key = name, position = position }
    end
  end
  if not steps[1].position then mistake.unknown("column in `columns`", path[1], columns) end
  return steps
end

---@param steps table[]
---@param start table[]
---@return boolean
local function starts_with(steps, start)
  for i, step in ipairs(start) do
    if not steps[i] or steps[i].key ~= step.key or steps[i].position ~= step.position then return false end
  end
  return true
end

---A function that gives the plan of a path, in a source with these options. A path that starts with the `unnest` path
---continues inside each unnested element. The second result is a table that notes how the paths treat a record that is
---a list.
---@param options table
---@return fun(path: weir.FieldPath, is_unnest: boolean?): table
---@return { has_positions: boolean?, has_nested_first: boolean? }
function places.planner(options)
  local unnested, lists = options.unnest and steps_of(options.unnest, options.columns), {}
  return function(path, is_unnest)
    local steps = steps_of(path, options.columns)
    local place = { steps = steps, text = table.concat(path, ".") }
    local first = steps[1] and steps[1].position
    if first then lists.has_positions = true end
    if first == 1 and (is_unnest or #steps > 1) then lists.has_nested_first = true end
    if unnested and not is_unnest and starts_with(steps, unnested) then
      place.steps, place.is_in_element = table.move(steps, #unnested + 1, #steps, 1, {}), true
    end
    return place
  end, lists
end

---@type weir.Checker
local function condition_value(value, label)
  local kind = type(value)
  check.expect((kind == "string" or kind == "number" or kind == "boolean") and value == value, label,
    "text, a number, true or false, or a list of those", value)
  return value
end

---A source's `where`, as a list in the order of its paths.
---@type weir.Checker
function places.conditions(value, label)
  check.expect(type(value) == "table" and next(value), label, 'paths and their values, as in { type = "trade" }', value)
  local conditions = {}
  for key, wanted in pairs(value) do
    local path = places.path(key, "a path in " .. label)
    local text = table.concat(path, ".")
    local values = check.list_of(condition_value)(wanted, ("`%s` in %s"):format(text, label))
    check.expect(#values > 0, ("`%s` in %s"):format(text, label), "at least one value", wanted)
    conditions[#conditions + 1] = { path = path, text = text, values = values }
  end
  table.sort(conditions, function(a, b) return a.text < b.text end)
  return conditions
end

return places
