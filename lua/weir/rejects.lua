-- `weir.rejects`: the rows that could not be taken, as a stream.
local fields = require "weir.fields"
local graph = require "weir.graph"
local source = require "weir.source"
local stream = require "weir.stream"

local rejects = {}

---@return weir.Stream
function rejects.stream()
  for _, node in ipairs(graph.nodes) do
    if node.kind == "rejects" then return stream.of(node, source.ARRIVAL) end
  end
  local list = { fields.parse("at", "string"), fields.parse("detail", "string(500)"),
    fields.parse("reason", "string(12)"), fields.parse("record", "any?") }
  return stream.add({}, { kind = "rejects", fields = list }, source.ARRIVAL)
end

return rejects
