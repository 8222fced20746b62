-- A source's `fields`, in their short and long forms: the type of each, and where in a message its value is.
local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local zone = require "weir.format.zone"

local source_fields = {}

---@alias weir.FieldPath (string|integer)[]

---@type weir.Checker
local function path_step(value, label)
  return type(value) == "string" and value or check.count(value, "a position in " .. label)
end

---Keys with dots between them, or a list of keys and positions.
---@type weir.Checker
function source_fields.path(value, label)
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

-- Directives that runtime/row/time_text.c does not need to know, as they are others in disguise.
local SHORTHANDS = {
  F = "%Y-%m-%d", T = "%H:%M:%S", R = "%H:%M", D = "%m/%d/%y", e = " %d", B = "%b", A = "%a", I = "%H",
}
local DIRECTIVES = "%Y %y %m %b %B %d %e %j %a %A %H %I %p %M %S %f %z %F %T %R %D %%"

---@type weir.Checker
function source_fields.time_format(value, label)
  if value == "days" then return value end
  check.expect(check.name(value, label):find "%%", label, 'a pattern such as "%d/%m/%Y %H:%M", or "days"', value)
  for directive in value:gmatch "%%.?" do
    if #directive < 2 or not DIRECTIVES:find(directive, 1, true) or directive == "% " then
      mistake.raise("%s has `%s`; choose from %s", label, directive, DIRECTIVES)
    end
  end
  return (value:gsub("%%(.)", SHORTHANDS))
end

local LONG_FORM = {
  path = source_fields.path, format = source_fields.time_format, zone = zone,
  meta = check.one_of("topic", "arrival", "index", "payload"),
}

---@param name string
---@param declared any
---@return string type, table options
local function split_long_form(name, declared)
  if type(declared) ~= "table" then return declared, {} end
  local what, options = ("field `%s`"):format(name), check.merge(declared)
  if declared[1] == nil then mistake.raise('%s must start with its type, as in { "float", path = "a.b" }', what) end
  options[1] = nil
  return declared[1], check.options(what, options, LONG_FORM)
end

---@param field weir.Field
---@param options table
local function check_long_form(field, options)
  if options.meta and options.path then mistake.raise("field `%s` cannot have both `meta` and `path`", field.name) end
  if field.type ~= "time" and (options.format or options.zone or options.meta == "arrival") then
    mistake.raise('field `%s` must be a time, such as "time(ms)", to have %s', field.name,
      options.format and "a `format`" or options.zone and "a `zone`" or '`meta = "arrival"`')
  end
end

---A path as the plan has it. With `columns`, its first step has both a key and a position.
---@param path weir.FieldPath
---@param columns string[]?
---@return table[]
local function steps_of(path, columns)
  local steps = {}
  for i, step in ipairs(path) do steps[i] = type(step) == "string" and { key = step } or { position = step } end
  for position, name in ipairs(columns or {}) do
    if not steps[1].position and name == path[1] or position == path[1] then
      steps[1] = { key = name, position = position }
    end
  end
  if columns and not steps[1].position then mistake.unknown("column in `columns`", path[1], columns) end
  return steps
end

---@param path weir.FieldPath
---@return string
local function text_of(path) return table.concat(path, ".") end

---The fields, the part of the decoder's plan that finds them, and whether none of them comes from the record.
---@param options table of the source
---@return weir.Field[], table, boolean
function source_fields.declare(options)
  local declared, columns = check.table(options.fields, "`fields`"), options.columns
  for name in pairs(declared) do
    if type(name) ~= "string" then mistake.raise '`fields` gives each name a type, as in { bid = "float" }' end
  end
  check.expect(next(declared), "`fields`", "at least one name and its type", declared)
  local list, plans, is_all_meta = {}, {}, true
  for i, name in ipairs(mistake.names(declared)) do
    local type_text, plan = split_long_form(name, declared[name])
    list[i] = fields.parse(name, type_text)
    check_long_form(list[i], plan)
    if plan.format == "days" then plan.format, plan.counts_days = nil, true end
    if options.unbounded_strings and type_text:find "^string%??$" then
      list[i] = fields.like(list[i], { is_unbounded = true })
    end
    if not plan.meta then
      local path = plan.path or { name }
      plan.path, plan.path_text, is_all_meta = steps_of(path, columns), text_of(path), false
    end
    plans[name] = plan
  end
  local unnest = options.unnest
  return list, { fields = plans, columns = columns, unnest = unnest and steps_of(unnest, columns),
                 unnest_text = unnest and text_of(unnest) }, is_all_meta
end

return source_fields
