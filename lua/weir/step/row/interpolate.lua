local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local functions = require "weir.functions"
local literal = require "weir.step.row.literal"
local mistake = require "weir.mistake"
local partition = require "weir.partition"
local stream = require "weir.stream"

---@alias weir.Fill { name: string, method: "linear"|"previous"|"function", fn: integer? }

local PLACEHOLDERS = { int = 0, float = 0, time = 0, bool = false, string = "", any = false }

---@param input weir.Stream
---@param name any
---@param method any
---@return weir.Fill
local function fill_of(input, name, method)
  local field = fields.get(input.fields, name)
  local label = ("the fill of `%s`"):format(name)
  if type(method) == "function" then
    local number = functions.declare(method, label, "other", { input.fields, input.fields })
    return { name = name, method = "function", fn = number }
  end
  if check.one_of("linear", "previous")(method, label) == "linear" and field.type ~= "float" then
    mistake.raise('a "linear" fill needs a float, but `%s` is %s', name, fields.type_text(field))
  end
  return { name = name, method = method }
end

---@param input weir.Stream
---@param given table
---@param methods table<string, string> how an added row gets each field; those of `fill` are added to it
---@return weir.Fill[]
local function fills_of(input, given, methods)
  local fills = {}
  for name in pairs(given) do
    if type(name) ~= "string" then mistake.raise '`fill` of :interpolate needs methods, as in { x = "linear" }' end
  end
  for i, name in ipairs(mistake.names(given)) do
    if methods[name] then mistake.raise("`%s` needs no fill: an added row has its %s", name, methods[name]) end
    fills[i] = fill_of(input, name, given[name])
    methods[name] = fills[i].method
  end
  return fills
end

---The rows of `previous`, oldest first. A field that nothing reads may be left out.
---@param input weir.Stream
---@param records table[]
---@param methods table<string, string>
---@return string[]
local function previous_rows(input, records, methods)
  if not input.clock.field then mistake.raise "`previous` of :interpolate needs the stream's time in a field" end
  local time_field, unread, rows = fields.get(input.fields, input.clock.field), {}, {}
  for _, field in ipairs(input.fields) do
    if not methods[field.name] and not field.optional then unread[field.name] = PLACEHOLDERS[field.type] end
  end
  for _, method in pairs(methods) do
    if method == "function" then unread = {} end
  end
  for i, record in ipairs(records) do
    local label = ("row %d of `previous`"):format(i)
    local time = literal.cell(time_field, record[time_field.name], label):sub(1, 8)
    local words = time .. literal.cells(input.fields, check.merge(unread, record), label)
    rows[i] = { time = string.unpack("<i8", time), position = i, words = words }
  end
  table.sort(rows, function(a, b) return a.time < b.time or a.time == b.time and a.position < b.position end)
  for i, row in ipairs(rows) do rows[i] = row.words end
  return rows
end

---@param input weir.Stream
---@param methods table<string, string>
---@return weir.Field[]
local function output_fields(input, methods)
  local output = {}
  for i, field in ipairs(input.fields) do
    local method = methods[field.name]
    output[i] = (not method or method == "function") and fields.like(field, { optional = true }) or field
  end
  return output
end

---`max_rows` is needed if rows can be held: for other keys under `by`, or for a linear fill of an optional field.
---@param input weir.Stream
---@param node table
local function settle_max_rows(input, node)
  local holds_rows = #node.by > 0
  for _, fill in ipairs(node.fills) do
    holds_rows = holds_rows or fill.method == "linear" and fields.get(input.fields, fill.name).optional
  end
  if holds_rows and not node.max_rows then
    mistake.raise ":interpolate needs `max_rows` here: the most rows that come within `gap`, over all keys"
  end
  node.max_rows = node.max_rows or 1
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local node = check.options(":interpolate", given, check.merge(partition.checkers(input), {
    every = duration.on(input.clock, "positive"),
    offset = duration.on(input.clock, "any"),
    gap = duration.on(input.clock, "positive"),
    fill = check.table,
    max_rows = check.count,
    previous = check.list_of(check.table),
    only = check.boolean,
  }), { "every", "gap" })
  local methods = {}
  for _, field in ipairs(partition.settle(":interpolate", input, node)) do methods[field.name] = "key" end
  if methods[input.clock.field] then mistake.raise "`by` of :interpolate cannot hold the stream's time" end
  if input.clock.field then methods[input.clock.field] = "time" end
  node.fills, node.fill = fills_of(input, node.fill or {}, methods), nil
  node.previous = node.previous and previous_rows(input, node.previous, methods)
  settle_max_rows(input, node)
  node.kind, node.fields, node.waits = "interpolate", output_fields(input, methods), true
  node.identity, node.holds_rows = { node.every, node.offset or 0, #(node.previous or {}) }, true
  node.time_field, node.unit = input.clock.field, input.clock.unit
  node.summary = ("every %s, across gaps of up to %s"):format(given.every, given.gap)
  return stream.add({ input }, node, check.merge(input.clock, { is_interpolated = true, is_windowed = false }))
end
