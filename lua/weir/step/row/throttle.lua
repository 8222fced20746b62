local check = require "weir.check"
local duration = require "weir.duration"
local partition = require "weir.partition"
local stream = require "weir.stream"

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local checkers = check.merge(partition.checkers(input, "evict"), { every = duration.on(input.clock, "positive") })
  local node = check.options(":throttle", given, checkers, { "every" })
  partition.settle(":throttle", input, node)
  node.kind, node.summary = "throttle", "every " .. given.every
  -- After `every`, a key's next row passes anyway, so its state can be dropped.
  node.expire = node.every - 1
  return stream.add({ input }, node)
end
