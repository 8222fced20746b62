-- Static tables. The rows are held once, with one index for each set of fields that a join looks up.
local check = require "weir.check"
local mistake = require "weir.mistake"
local pairing = require "weir.step.join.pairing"
local stream = require "weir.stream"
local tables = require "weir.step.join.tables"

local static_table = {}

local WHAT = ":join with a table"

---@param source weir.Stream
---@param row_count integer
---@return weir.Table
function static_table.declare(source, row_count)
  check.between(0, check.MAX_COUNT)(row_count, "the number of rows in a table")
  local rows = stream.add({ source }, {
    kind = "static_table", row_count = row_count, is_static = true, summary = ("%d rows"):format(row_count),
  })
  local indexes = {}
  return tables.new(function(left, given)
    local checkers = { on = pairing.on(left.fields, rows.fields), how = pairing.ONE_SIDED }
    local node = pairing.node(left.fields, rows.fields, check.options(WHAT, given, checkers, { "on" }))
    if #node.right_on == 0 then mistake.raise("`on` of %s needs at least one field", WHAT) end
    local name = table.concat(node.right_on, "\0")
    indexes[name] = indexes[name] or stream.add({ rows }, {
      kind = "table_index", by = node.right_on, key = node.key, is_static = true,
      summary = "by " .. table.concat(node.right_on, ", "),
    })
    node.kind = "table_join"
    return stream.add({ left, indexes[name] }, node)
  end)
end

return static_table
