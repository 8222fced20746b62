local check = require "weir.check"
local duration = require "weir.duration"
local merge = require "weir.step.join.merge"
local mistake = require "weir.mistake"
local pairing = require "weir.step.join.pairing"

---@param left weir.Stream
---@param right weir.Stream
---@param given table?
---@return weir.Stream
return function(left, right, given)
  merge.require_stream(":asof", right)
  merge.require_one_time(":asof", left, right)
  local options = check.options(":asof", given or {}, {
    on = pairing.on(left.fields, right.fields),
    how = pairing.ONE_SIDED,
    within = duration.on(left.clock, "not negative"),
    max_keys = check.count,
    max_rows = merge.max_rows,
  })
  local node = pairing.node(left.fields, right.fields, options)
  node.kind, node.expire, node.max_rows = "asof", options.within, options.max_rows
  node.max_keys = #node.key == 0 and 1 or options.max_keys
  node.key_fields = node.right_on
  if not node.max_keys then mistake.raise ":asof with `on` needs `max_keys`: the most keys held at once" end
  return merge.add(left, right, node, left.clock)
end
