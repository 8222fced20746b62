local destination = require "weir.destination"
local functions = require "weir.functions"
local stream = require "weir.stream"

---@param input weir.Stream
---@param name string
---@param options table?
return function(input, name, options)
  local node, topic = destination.node(":sink", name, options, input.fields, input.clock)
  if type(topic) == "function" then
    node.topic_fn = functions.declare(topic, "`topic`", "other", { input.fields })
  else
    node.topic, node.has_topic = topic, topic ~= nil
  end
  stream.add({ input }, node)
end
