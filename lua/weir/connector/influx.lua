-- `format = "influx"`: which of a row's fields become the tags, the fields and the timestamp of a line.
-- runtime/codec/write/influx_writer.c reads the result.
local fields = require "weir.fields"
local mistake = require "weir.mistake"

---A name with a backslash before each of the `special` characters.
---@param name string
---@param special string a Lua pattern that matches one such character
---@return string
local function escaped(name, special)
  if name:find "[%c\\]" then
    mistake.raise("line protocol cannot hold the name %s, which has a backslash or a control character",
      mistake.show(name))
  end
  return (name:gsub(special, "\\%0"))
end

---@param field weir.Field
---@return { name: string, key: string }
local function column(field)
  if field.name == "time" then mistake.raise "InfluxDB refuses a field named `time`; rename it with :select" end
  if field.type == "any" then
    mistake.raise("line protocol has no nested values, so it cannot hold `%s`; leave it out with :drop", field.name)
  end
  return { name = field.name, key = escaped(field.name, "[, =]") }
end

---@param list weir.Field[]
---@param name string
---@return string?
local function window_bound(list, name)
  local field = fields.find(list, name)
  return field and field.type == "time" and not field.optional and name or nil
end

---InfluxDB's reference asks for tags in the order of their keys, which spares the server a sort.
---@param names string[]
---@param list weir.Field[]
---@return table[]
local function tag_columns(names, list)
  local tags, seen = {}, {}
  for i, name in ipairs(names) do
    if seen[name] then mistake.raise("`tags` names `%s` twice", name) end
    tags[i], seen[name] = column(fields.get(list, name)), true
  end
  table.sort(tags, function(a, b) return a.key < b.key end)
  return tags
end

---@param options table the sink's options
---@param list weir.Field[]? the fields of the sink's rows; nil for `weir.output`
---@param name string the sink's name
---@param clock weir.Clock
---@return table
return function(options, list, name, clock)
  if not list then mistake.raise "weir.output writes tables of any shape, which line protocol cannot hold" end
  ---@cast list -nil
  if clock.kind == "int" then
    mistake.raise 'line protocol needs real times, not an `int`; declare the time as "time(ms)" or the like'
  end
  local measurement = options.measurement or name
  if measurement:find "^#" then mistake.raise "a measurement cannot start with #, which begins a comment" end
  local plan = { measurement = escaped(measurement, "[, ]"), tags = tag_columns(options.tags or {}, list), values = {},
                 time_field = window_bound(list, "window_start"), has_time = clock.kind == "time" }
  local is_placed = {}
  for _, tag in ipairs(plan.tags) do is_placed[tag.name] = true end
  for _, field in ipairs(list) do
    local is_time = field.name == clock.field or field.name == plan.time_field
      or field.name == window_bound(list, "window_end")
    if not is_time and not is_placed[field.name] then table.insert(plan.values, column(field)) end
  end
  if #plan.values == 0 then mistake.raise "line protocol needs a field that is neither a tag nor the row's time" end
  return plan
end
