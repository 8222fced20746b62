-- Writes the script. All that came from the data passes through weir.tools.literal.
local literal = require "weir.tools.literal"

local script = {}

---@class weir.Draft
---@field name string
---@field columns weir.Column[]
---@field options table<string, any>
---@field notes string[]

local BEFORE_FIELDS = { "from", "topic", "frame", "separator", "format", "compression", "encoding", "columns",
  "delimiter", "decimal", "missing", "unnest" }
script.TIME_OPTIONS = { "time", "lateness", "buffer", "idle", "max_ahead", "clock_by", "max_keys", "sequence" }
local WIDEST_ALIGNED = 60

---A value that is written as this source.
---@param source string
---@return table
function script.code(source) return setmetatable({}, { __tostring = function() return source end }) end

---A path in its short form, where it has one.
---@param path weir.FieldPath
---@return string|weir.FieldPath
function script.path(path)
  for _, key in ipairs(path) do
    if type(key) ~= "string" or not key:find "^[^.]+$" then return path end
  end
  return table.concat(path, ".")
end

---@param of weir.Column
---@return table|string
local function declared_as(of)
  local type_text = (of.type or "string") .. (of.is_optional and "?" or "")
  local long = { type_text, format = of.format, zone = of.zone, meta = of.meta }
  if of.path and (#of.path > 1 or of.path[1] ~= of.name) then long.path = script.path(of.path) end
  for i, path in ipairs(of.parts or {}) do
    long.parts = long.parts or {}
    long.parts[i] = script.path(path)
  end
  local has_options = long.path or long.parts or long.format or long.zone or long.meta
  return has_options and long or long[1]
end

---A source's `fields`.
---@param columns weir.Column[]
---@return table
function script.fields(columns)
  local fields = {}
  for _, each in ipairs(columns) do fields[each.name] = each.type and declared_as(each) end
  return fields
end

---@param columns weir.Column[]
---@param lines string[]
local function add_fields(columns, lines)
  local texts, width = {}, 0
  for i, each in ipairs(columns) do
    texts[i] = each.type and ("%s = %s,"):format(literal.key(each.name), literal.of(declared_as(each))) or ""
    if utf8.len(texts[i]) <= WIDEST_ALIGNED then width = math.max(width, utf8.len(texts[i]) or 0) end
  end
  lines[#lines + 1] = "  fields = {"
  for i, each in ipairs(columns) do
    local remark = each.remark and (" "):rep(width - utf8.len(texts[i])) .. " -- " .. each.remark or ""
    lines[#lines + 1] = each.type and "    " .. texts[i] .. remark or
      ("    -- %s is left out: %s"):format(literal.of(each.path and script.path(each.path) or each.name), each.remark)
  end
  lines[#lines + 1] = "  },"
end

---@param options table<string, any>
---@param names string[]
---@param lines string[]
local function add_options(options, names, lines)
  for _, name in ipairs(names) do
    if options[name] ~= nil then lines[#lines + 1] = ("  %s = %s,"):format(name, literal.of(options[name])) end
  end
end

---@param draft weir.Draft
---@param sink string
---@param lines string[]
local function add_source(draft, sink, lines)
  lines[#lines + 1] = ""
  for _, note in ipairs(draft.notes) do
    for line in note:gmatch "[^\n]+" do lines[#lines + 1] = "-- " .. literal.visible(line) end
  end
  lines[#lines + 1] = ("weir.source(%s, {"):format(literal.text(draft.name))
  add_options(draft.options, BEFORE_FIELDS, lines)
  add_fields(draft.columns, lines)
  add_options(draft.options, script.TIME_OPTIONS, lines)
  lines[#lines + 1] = ('})\n  :sink(%s, { times = "text" })'):format(literal.text(sink))
end

---@param from string the Lua code that makes the connector
---@param drafts weir.Draft[]
---@param limits table? the argument of weir.limits, if the script needs one
---@return string
function script.write(from, drafts, limits)
  local lines, is_shared = { 'local weir = require "weir"' }, #drafts > 1
  if limits then lines[#lines + 1] = "\nweir.limits " .. literal.of(limits) end
  if is_shared then lines[#lines + 1] = "\nlocal feed = " .. from end
  for _, draft in ipairs(drafts) do
    draft.options.from = script.code(is_shared and "feed" or from)
    add_source(draft, is_shared and draft.name .. "_out" or "out", lines)
  end
  return table.concat(lines, "\n") .. "\n"
end

return script
