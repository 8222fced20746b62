-- What handlers act with: `weir.output` and `weir.every`.
local destination = require "weir.destination"
local duration = require "weir.duration"
local functions = require "weir.functions"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local native = require "weir.native"

local handlers = {}

---@class weir.Output
---@field send fun(self: weir.Output, message: any): boolean false if the message was rejected

---@param name string
---@param options table?
---@return weir.Output
function handlers.output(name, options)
  local node, topic = destination.node("weir.output", name, options)
  local encode = not node.encoder and graph.attachments[node].options.format
  node.has_topic = topic ~= nil
  graph.add(node)
  local output, id = {}, node.id
  function output.send(self, message)
    if self ~= output then mistake.raise "write :send with a colon, not a dot" end
    if message == nil then mistake.raise ":send needs a message" end
    local prefix = topic or ""
    if type(topic) == "function" then prefix = topic(message) end
    if encode then return native.send(id, prefix, encode(message)) end
    return native.send(id, prefix, native.pack(message))
  end
  return output
end

---@param period string
---@param fn function
function handlers.every(period, fn)
  graph.add {
    kind = "every", fields = {}, period = duration.real(period, "the first argument of weir.every"),
    fn = functions.declare(fn, "the second argument of weir.every", "other"), summary = period, is_end = true,
  }
end

return handlers
