-- The options of time, which sources and :retime share.
local graph = require "weir.graph"
local mistake = require "weir.mistake"

local timing = {}

---@param node weir.Node
local function require_idle(node)
  local attachment = graph.attachments[node]
  if not node.time or not attachment.declared.is_live or attachment.options.idle ~= nil then return end
  if node.lateness == 0 and not node.is_awaited then return end
  mistake.raise('%s would wait on the source `%s` while it is silent; give it `idle = "10s"`, after which its time '
    .. "moves on with the clock, or `idle = false`, to wait for its next message",
    node.is_awaited and "windows or joins" or "rows", node.name)
end

---Settles what only the whole graph shows. The nodes have their names and `origins`.
---@param nodes weir.Node[]
function timing.settle(nodes)
  for _, node in ipairs(nodes) do
    if node.kind == "source" then mistake.at(node.where, require_idle, node) end
  end
end

return timing
