local duration = require "weir.duration"
local early = require "weir.step.window.early"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local checkers = { gap = duration.on(input.clock, "positive"), early = early.checker(input.clock) }
  local node = window.options(":session", input, given, checkers, { "gap" }, "expire")
  if node.expire and node.expire < node.gap then
    mistake.raise "`expire` of :session would drop open sessions: a key is dropped after `gap` anyway, so leave it out"
  end
  node.expire, node.gap, node.waits = node.gap, nil, true
  return window.add(input, node, {
    what = ":session",
    kind = "session",
    identity = { node.expire },
    clock = input.clock,
    output = "periods",
    output_clock = window.clock_after(input),
    summary = window.summary(given, "gap", "early"),
  })
end
