local check = require "weir.check"
local stream = require "weir.stream"

---@param input weir.Stream
---@param first integer
---@param last integer? if nil, all rows from `first` on are kept
---@return weir.Stream
return function(input, first, last)
  local node = { kind = "slice", first = check.integer(first, "the first position of :slice") }
  check.expect(node.first >= 1, "the first position of :slice", "1 or more", first)
  if last ~= nil then
    node.last = check.integer(last, "the last position of :slice")
    check.expect(node.last >= node.first, "the last position of :slice", ("%d or more"):format(node.first), last)
  end
  node.summary = ("%d to %s"):format(node.first, node.last or "the end")
  return stream.add({ input }, node)
end
