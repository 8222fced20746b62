local check = require "weir.check"
local fields = require "weir.fields"
local functions = require "weir.functions"
local literal = require "weir.step.row.literal"
local mistake = require "weir.mistake"
local partition = require "weir.partition"
local stream = require "weir.stream"

---@param types table<string, string>
---@param initial table
---@return weir.Field[]
local function state_fields(types, initial)
  local state = {}
  for name, type_text in pairs(types) do
    local field = fields.parse(name, type_text)
    table.insert(state, fields.like(field, { optional = field.optional or initial[name] == nil }))
  end
  if #state == 0 then mistake.raise '`state` of :scan needs at least one field, as in { total = "float" }' end
  return fields.sorted(state)
end

---@param input weir.Stream
---@param given table
---@param fn fun(state: table, row: table): any
---@return weir.Stream
return function(input, given, fn)
  local checkers = partition.checkers(input, "expire", "evict")
  checkers.state, checkers.initial = check.table, check.table
  local node = check.options(":scan", given, checkers, { "state" })
  partition.settle(":scan", input, node)
  local initial = given.initial or {}
  node.kind, node.state = "scan", state_fields(node.state, initial)
  node.initial = literal.cells(node.state, initial, "`initial` of :scan")
  node.fields = fields.concat(input.fields, node.state)
  node.fn = functions.declare(fn, "the last argument of :scan", "scan", { node.state, input.fields })
  node.summary = table.concat(fields.names(node.state), ", ")
  return stream.add({ input }, node)
end
