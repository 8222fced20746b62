-- A source's `fields`, in their short and long forms: the type of each, and where in a message its value is.
local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local places = require "weir.format.places"
local topic = require "weir.format.topic"
local zone = require "weir.format.zone"

local source_fields = {}

-- Directives that runtime/row/time_text.c does not need to know, as they expand to other directives.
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

---@type weir.Checker
local function parts(value, label)
  check.expect(type(value) == "table" and #value > 0, label, 'a list of paths, such as { "Date", "Time" }', value)
  return check.list_of(places.path)(value, label)
end

local LONG_FORM = {
  path = places.path, parts = parts, format = source_fields.time_format, zone = zone,
  meta = check.one_of("topic", "arrival", "index", "payload", "record", "key", "retained"),
}

-- The one type that each of these can have.
local TYPE_OF_META = {
  arrival = { "time", "time(ms)" }, record = { "any", "any(1024)" }, retained = { "bool", "bool" },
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
---@param own table the field's options
---@param options table the source's options
local function check_long_form(field, own, options)
  local name, wanted = field.name, TYPE_OF_META[own.meta]
  if own.meta and own.path then mistake.raise("field `%s` cannot have both `meta` and `path`", name) end
  if own.parts and (own.meta or own.path) then
    mistake.raise("field `%s` cannot have both `parts` and `%s`", name, own.meta and "meta" or "path")
  end
  if field.type ~= "time" and (own.format or own.zone) then
    mistake.raise('field `%s` must be a time, such as "time(ms)", to have a `%s`', name,
      own.format and "format" or "zone")
  end
  if wanted and field.type ~= wanted[1] then
    mistake.raise('field `%s` must be %s, such as "%s", to have `meta = "%s"`', name,
      (wanted[1] == "any" and "an " or "a ") .. wanted[1], wanted[2], own.meta)
  end
  if own.meta == "arrival" and (own.format or own.zone) then
    mistake.raise("field `%s` is the time of arrival, which has no `format` or `zone`", name)
  end
  if own.meta == "key" and not options.unnest then
    mistake.raise('field `%s` has `meta = "key"`, the key of an entry, so its source needs `unnest`', name)
  end
  if own.meta == "retained" and options.from.plan.kind ~= "mqtt" then
    mistake.raise('field `%s` has `meta = "retained"`, which only weir.mqtt knows', name)
  end
end

---The names of the two fields of `unpivot`.
---@type weir.Checker
function source_fields.unpivot(value, label)
  local given = check.table(value, label)
  if #given == 2 and not (given.name or given.value) then given = { name = given[1], value = given[2] } end
  local names = check.options("`unpivot`", given, { name = check.name, value = check.name }, { "name", "value" })
  if names.name == names.value then mistake.raise "`name` and `value` of `unpivot` must be two fields" end
  return names
end

---@param list weir.Field[]
---@param names table
local function check_unpivot(list, names)
  local name, value = fields.get(list, names.name), fields.get(list, names.value)
  if name.type ~= "string" then mistake.raise("`%s` gets the paths of `unpivot`, so it must be a string", name.name) end
  if value.type == "time" then
    mistake.raise("`%s` gets the values of `unpivot`, so it must be a float, int, bool, string or any", value.name)
  end
end

---What the `topic` and `unpivot` fill, by the name of the field.
---@param options table
---@return table<string, table>
local function filled_fields(options)
  local texts = options.topic or options.from.topic or {}
  local filled = topic.names(texts)
  for name, own in pairs(filled) do own.by, own.is_sure = ("`{%s}` in `topic`"):format(name), own.topics == #texts end
  for _, name in pairs(options.unpivot or {}) do
    if filled[name] then mistake.raise("field `%s` cannot come from both `topic` and `unpivot`", name) end
    filled[name] = { by = "`unpivot`", is_sure = true }
  end
  for _, name in ipairs(mistake.names(filled)) do
    if not options.fields[name] then
      mistake.raise("%s needs the field `%s`, which `fields` does not declare", filled[name].by, name)
    end
  end
  return filled
end

---@param field weir.Field
---@param own table the field's options
---@param filled table
local function check_filled(field, own, filled)
  if own.meta or own.path or own.parts then
    mistake.raise("field `%s` comes from %s, and so can have no `path`, `parts` or `meta`", field.name, filled.by)
  end
  if not filled.is_sure and not field.optional then
    mistake.raise("not every `topic` has `{%s}`, so that field must be optional", field.name)
  end
end

---The paths that a field reads. A field that comes from the topic is read from the record instead if the input may have
---no topic.
---@param name string
---@param own table the field's options
---@param filled table?
---@param connector weir.Connector
---@return weir.FieldPath[]
local function paths_of(name, own, filled, connector)
  if filled then return filled.part and (connector.is_stream or connector.format) and { { name } } or {} end
  if own.meta then return own.meta == "record" and { {} } or {} end
  return own.parts or { own.path or { name } }
end

---@param options table
---@return table
local function declared_fields(options)
  local declared = check.table(options.fields, "`fields`")
  for name in pairs(declared) do
    if type(name) ~= "string" then mistake.raise '`fields` gives each name a type, as in { bid = "float" }' end
  end
  check.expect(next(declared), "`fields`", "at least one name and its type", declared)
  return declared
end

---The fields, the part of the decoder's plan that finds them, and whether that needs records at all.
---@param options table the source's options
---@param connector weir.Connector the connector that the source reads in this run
---@return weir.Field[], table, boolean
function source_fields.declare(options, connector)
  local declared = declared_fields(options)
  local filled, place_of, lists = filled_fields(options), places.planner(options)
  local list, plan = {}, { fields = {}, columns = options.columns, unpivot = options.unpivot }
  local reads_records = (options.unnest or options.unpivot or options.where) ~= nil
  for i, name in ipairs(mistake.names(declared)) do
    local type_text, own = split_long_form(name, declared[name])
    list[i] = fields.parse(name, type_text)
    check_long_form(list[i], own, options)
    if filled[name] then check_filled(list[i], own, filled[name]) end
    if options.unbounded_strings and type_text:find "^string%??$" then
      list[i] = fields.like(list[i], { is_unbounded = true })
    end
    local found = {}
    for j, path in ipairs(paths_of(name, own, filled[name], connector)) do found[j] = place_of(path) end
    reads_records = reads_records or #found > 0
    plan.fields[name] = {
      places = found, meta = own.meta, has_parts = own.parts ~= nil, topic_part = filled[name] and filled[name].part,
      zone = own.zone, format = own.format ~= "days" and own.format or nil, counts_days = own.format == "days",
      is_event_time = name == options.time,
    }
  end
  if options.unpivot then check_unpivot(list, options.unpivot) end
  plan.unnest, plan.where = options.unnest and place_of(options.unnest, true), options.where and {}
  for i, condition in ipairs(options.where or {}) do
    plan.where[i] = check.merge(place_of(condition.path), { values = condition.values })
  end
  return list, check.merge(plan, lists, { has_sequence = options.sequence ~= nil }), reads_records
end

return source_fields
