local check = require "weir.check"
local duration = require "weir.duration"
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
    n = check.count, order = order(input.fields), early = duration.on(input.clock, "not negative"),
  }), { "n", "order" })
  partition.settle(":top", input, node)
  node.kind, node.summary, node.has_time = "top", ("first %d"):format(node.n), (node.expire or node.early) ~= nil
  node.fields = with_fields(input.fields, { fields.parse("rank", "int"), node.early and fields.parse("final", "bool") })
  node.waits, node.only_at_end = node.expire ~= nil or (node.early or 0) > 0, not node.has_time
  -- The rows that another order or a higher `n` would want are gone.
  node.identity, node.holds_rows = { node.n, node.order, node.has_time }, true
  return stream.add({ input }, node, node.has_time and { kind = input.clock.kind, unit = input.clock.unit } or NO_CLOCK)
end
