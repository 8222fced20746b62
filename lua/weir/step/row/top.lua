local check = require "weir.check"
local early = require "weir.step.window.early"
local fields = require "weir.fields"
local order = require "weir.step.row.order"
local partition = require "weir.partition"
local stream = require "weir.stream"
local with_fields = require "weir.step.row.with_fields"

local NO_CLOCK = { kind = "none", why = "a :top with no `expire` or `early` emits only at the end of input" }

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local node = check.options(":top", given, check.merge(partition.checkers(input, "expire"), {
    n = check.count, order = order(input.fields), early = early.checker(input.clock),
  }), { "n", "order" })
  partition.settle(":top", input, node)
  input = early.finals_of(input, ":top")
  node.kind, node.summary, node.only_at_end = "top", ("first %d"):format(node.n), not node.expire and not node.early
  node.has_time = not node.only_at_end and input.clock.kind ~= "none"
  node.fields = with_fields(input.fields, { fields.parse("rank", "int"), node.early and early.FIELD })
  node.waits = node.expire ~= nil or (node.early or 0) > 0
  -- The rows that another order or a higher `n` would want are gone.
  node.identity, node.holds_rows = { node.n, node.order }, true
  local clock = { kind = input.clock.kind, unit = input.clock.unit, why = input.clock.why }
  return stream.add({ input }, node, node.only_at_end and NO_CLOCK or clock)
end
