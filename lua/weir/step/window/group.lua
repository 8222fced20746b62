local check = require "weir.check"
local early = require "weir.step.window.early"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

local NO_TIME = { kind = "none", why = "the output of :group has none" }

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local node = window.options(":group", input, given, { empty = check.boolean, early = early.checker(input.clock) }, {})
  if node.empty and node.by and #node.by > 0 then
    mistake.raise "`empty` of :group needs it to have no `by`: with no input, there is no key to emit"
  end
  node.only_at_end, node.waits = not node.early, (node.early or 0) > 0 or nil
  return window.add(input, node, {
    what = ":group",
    kind = "group",
    identity = {},
    clock = input.clock,
    may_be_empty = node.empty,
    output = "keys",
    output_clock = node.early and window.clock_after(input) or NO_TIME,
    summary = window.summary(given, "early"),
  })
end
