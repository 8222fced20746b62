-- Live tables: the latest row of each key of a stream.
local check = require "weir.check"
local fields = require "weir.fields"
local functions = require "weir.functions"
local merge = require "weir.step.join.merge"
local mistake = require "weir.mistake"
local pairing = require "weir.step.join.pairing"
local partition = require "weir.partition"
local stream = require "weir.stream"
local tables = require "weir.step.join.tables"

local WHAT = ":join with a live table"

---@param left weir.Stream
---@param rows weir.Stream
---@param given table
---@return weir.Stream
local function join(left, rows, given)
  local on, by = pairing.on(left.fields, rows.fields), rows.node.by
  local options = check.options(WHAT, given, { on = on, how = pairing.ONE_SIDED })
  options.on = options.on or on(by, "`by`")
  local node = pairing.node(left.fields, rows.fields, options)
  if table.concat(node.right_on, "\0") ~= table.concat(by, "\0") then
    mistake.raise("`on` of %s must match the table's `by`: %s", WHAT, #by > 0 and table.concat(by, ", ") or "none")
  end
  if rows.node.expire then merge.require_one_time("a :join with a table that has `expire`", left, rows) end
  node.kind, node.needs_timeline = "live_join", true
  return stream.add({ left, rows }, node)
end

---@param input weir.Stream
---@param given table?
---@return weir.Table
return function(input, given)
  local checkers = check.merge(partition.checkers(input, "expire"), { delete = check.fn })
  local options = check.options(":table", given or {}, checkers)
  local key = fields.sorted(partition.settle(":table", input, options))
  local rows = stream.add({ input }, {
    kind = "live_table",
    by = fields.names(key),
    key = pairing.layout(key),
    holds_rows = true,
    max_keys = options.max_keys,
    expire = options.expire,
    delete_fn = options.delete and functions.declare(options.delete, "`delete` of :table", "filter", { input.fields }),
    summary = #key > 0 and "by " .. table.concat(fields.names(key), ", ") or nil,
  })
  return tables.new(function(left, join_options) return join(left, rows, join_options) end)
end
