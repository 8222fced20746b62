-- What :tumble in time and :hop share.
local check = require "weir.check"
local duration = require "weir.duration"
local early = require "weir.step.window.early"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

---@param kind "tumble"|"hop"
---@param input weir.Stream
---@param given table
---@param checkers table<string, weir.Checker> a checker for each option that only this kind of window takes
---@param required string[]
---@return weir.Stream
return function(kind, input, given, checkers, required)
  local what = ":" .. kind
  local shared = { size = duration.on(input.clock, "positive"), offset = duration.on(input.clock, "any"),
                   empty = check.boolean, early = early.checker(input.clock) }
  local node = window.options(what, input, given, check.merge(shared, checkers), required, "expire")
  if type(node.size) == "table" then node.months, node.size = node.size.months, nil end
  if node.slide and node.size // node.slide > check.MAX_COUNT then
    mistake.raise("`size` of %s must be at most %d times its `slide`", what, check.MAX_COUNT)
  end
  node.waits = true
  return window.add(input, node, {
    what = what,
    kind = kind,
    identity = { size = node.size, months = node.months, slide = node.slide, offset = node.offset or 0,
      zone = node.zone },
    clock = input.clock,
    has_end = true,
    may_be_empty = node.empty,
    output = "periods",
    output_clock = window.clock_after(input, true),
    summary = window.summary(given, "size", "slide", "offset", "zone", "early"),
  })
end
