-- Writes the script. All that came from the data passes through weir.tools.literal.
local literal = require "weir.tools.literal"

local script = {}

---@class weir.Draft
---@field name string
---@field columns weir.Column[]
---@field options table<string, any>
---@field notes string[]

local BEFORE_FIELDS = { "from", "topic", "frame", "separator", "format", "compression", "encoding", "columns",
  "missing", "unnest" }
local AFTER_FIELDS = { "time", "lateness", "buffer", "idle", "max_ahead", "sequence" }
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
---@return string
local function declaration(of)
  local long = { (of.type or "string") .. (of.is_optional and "?" or ""), format = of.format, meta = of.meta }
  if of.path and (#of.path > 1 or of.path[1] ~= of.name) then long.path = script.path(of.path) end
  local has_options = long.path or long.format or long.meta
  return ("%s = %s,"):format(literal.key(of.name), literal.of(has_options and long or long[1]))
end

---@param columns weir.Column[]
---@param lines string[]
local function add_fields(columns, lines)
  local texts, width = {}, 0
  for i, each in ipairs(columns) do
    texts[i] = each.type and declaration(each) or ""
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
  for _, note in ipairs(draft.notes) do lines[#lines + 1] = "-- " .. literal.visible(note) end
  lines[#lines + 1] = ("weir.source(%s, {"):format(literal.text(draft.name))
  add_options(draft.options, BEFORE_FIELDS, lines)
  add_fields(draft.columns, lines)
  add_options(draft.options, AFTER_FIELDS, lines)
  lines[#lines + 1] = ('})\n  :sink(%s, { times = "text" })'):format(literal.text(sink))
end

---@param from string the source of the connector
---@param drafts weir.Draft[]
---@param limits table? for weir.limits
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
