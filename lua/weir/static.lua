-- `weir.table`. The table is read once as it is declared, to count its rows and measure its strings, so that it can
-- be sized like everything else.
local attach = require "weir.attach"
local check = require "weir.check"
local connector = require "weir.connector"
local fields = require "weir.fields"
local format = require "weir.format"
local graph = require "weir.graph"
local limits = require "weir.limits"
local mistake = require "weir.mistake"
local native = require "weir.native"
local source = require "weir.source"
local static_table = require "weir.step.join.static_table"
local stream = require "weir.stream"

local static = {}

local WHAT = "weir.table"
local CHECKERS = check.merge(format.source_checkers, { from = attach.from, fields = check.table })
local FIRST_WIDTH, WIDTH_FACTOR = 256, 16
local SMALL_TABLE_ROWS = 10000

---@param list weir.Field[]
---@param size_of fun(position: integer): integer
---@return weir.Field[]
local function resized(list, size_of)
  local sized = {}
  for i, field in ipairs(list) do
    sized[i] = field.is_unbounded and fields.like(field, { size = size_of(i) }) or field
  end
  return sized
end

---A plan that reads the table and keeps nothing.
---@param node weir.Node
---@param from weir.Connector
---@param width integer
---@return table
local function trial(node, from, width)
  local list = resized(node.fields, function() return width end)
  return {
    limits = limits.current(),
    channels = { { connector = from.plan, text = from.text, is_input = true, is_stream = true, steps = { 1 } } },
    steps = {
      check.merge(node, { fields = list, channel = 1, where = mistake.where() }),
      { kind = "measure", name = "measure", fields = list, inputs = { 1 } },
    },
  }
end

---@param node weir.Node
---@param from weir.Connector
---@return integer rows
---@return integer[] longest the bytes of each field's longest value
local function measure(node, from)
  local width, widest = FIRST_WIDTH, math.min(limits.current().message, fields.MAX_STRING_BYTES)
  while true do
    local rows, longest, reason = native.measure(trial(node, from, width))
    if rows then return rows --[[@as integer]], longest end
    if reason ~= "range" or width >= widest then mistake.raise("cannot load the table %s", longest) end
    width = math.min(width * WIDTH_FACTOR, widest)
  end
end

---A field's size is part of a sink's signature (weir/identity.lua), so a longer name in the table should seldom change
---it. Small tables get the usual size of a string, and others a size whose cell, with its length, is a power of two.
---@param longest integer
---@param rows integer
---@return integer
local function size_for(longest, rows)
  local usual, cell = fields.parse("text", "string").size --[[@as integer]], 8
  if longest <= usual and rows <= SMALL_TABLE_ROWS then return usual end
  while cell < longest + 4 do cell = cell * 2 end
  return cell - 4
end

---Standard input can be read only once, so its bytes are kept.
---@param from weir.Connector
---@return weir.Connector
local function rereadable(from)
  if from.path or from.plan.kind ~= "file" then return from end
  local bytes = io.stdin:read "a"
  if bytes == "" then mistake.raise "the table on standard input is empty, or has been read before" end
  return check.merge(from, { plan = check.merge(connector.api.rows({}).plan, { chunks = { bytes } }) })
end

---@param name string
---@param given table
---@return table
function static.declare(name, given)
  graph.require_new_name("source", check.name(name, "the first argument of " .. WHAT))
  local options = check.options(WHAT, given, CHECKERS, { "from", "fields" })
  options.unbounded_strings = true
  local attachment = attach.choose(name, "in", options.from, options, true)
  local from = attachment.connector
  if not from.is_stream or not from.is_finite or type(options.format) == "function" then
    mistake.raise("%s reads rows in the script, or a CSV, JSON or msgpack file; for a feed, use :table", WHAT)
  end
  local node, clock = source.node(name, attachment)
  node.is_static, attachment.connector = true, rereadable(attachment.connector)
  local rows, longest = measure(node, attachment.connector)
  node.fields = resized(node.fields, function(i) return size_for(longest[i], rows) end)
  graph.attachments[node] = attachment
  return static_table.declare(stream.add({}, node, clock), rows)
end

return static
