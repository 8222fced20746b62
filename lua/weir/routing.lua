-- Which messages a source takes, and where in each it finds the topic and the payload.
local check = require "weir.check"
local mistake = require "weir.mistake"

local routing = {}

---@type weir.Checker
local function separator(value, label)
  check.expect(check.text(value, label) ~= "", label, "at least one byte", value)
  return value
end

---@type table<string, weir.Checker>
routing.checkers = { topic = check.list_of(check.text), frame = check.count, separator = separator }

---@param node weir.Node
---@param attachment weir.Attachment
---@param own weir.Connector
function routing.add(node, attachment, own)
  local options = attachment.options
  for _, option in ipairs { "topic", "frame", "separator" } do
    if own.is_stream and options[option] then mistake.raise("`%s` is for messages, and %s has none", option, own.text) end
  end
  if attachment.connector.is_stream or attachment.connector.format then return end
  node.topics, node.frame = options.topic or own.topic, options.frame or own.frame
  node.separator = options.separator or own.separator
end

return routing
