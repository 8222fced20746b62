local check = require "weir.check"
local early = require "weir.step.window.early"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local order = require "weir.step.row.order"
local stream = require "weir.stream"

---@class weir.Clock
---@field is_windowed boolean? the rows are those of a :tumble or :hop, so all of one window have the same time

local NO_CLOCK = { kind = "none", why = "a :sort of the whole input has put the rows out of time order" }

---@param input weir.Stream
---@param options table
local function check_together(input, options)
  if (options.by ~= nil) == (options.compare ~= nil) then mistake.raise ":sort needs one of `by` and `compare`" end
  if not options.limit and not options.max_rows then
    mistake.raise ":sort needs `limit`, to keep the first rows, or `max_rows`, the most rows held to keep all"
  end
  if options.scope == "window" and not input.clock.is_windowed then
    mistake.raise ':sort with `scope = "window"` needs a :tumble with a `size`, or a :hop, before it'
  end
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local options = check.options(":sort", given, {
    by = order(input.fields),
    compare = check.fn,
    limit = check.count,
    max_rows = check.count,
    scope = check.one_of("all", "window"),
  })
  check_together(input, options)
  input = early.finals_of(input, ":sort")
  local is_per_window, rows = options.scope == "window", { input.fields, input.fields }
  return stream.add({ input }, {
    kind = "sort",
    by = options.by,
    fn = options.compare and functions.declare(options.compare, "`compare` of :sort", "compare", rows),
    limit = options.limit,
    max_rows = options.max_rows,
    is_per_window = is_per_window,
    -- With a limit, the rows that another order or a higher limit would want are gone.
    identity = { is_per_window, options.limit and { options.limit, options.by } },
    holds_rows = true,
    only_at_end = not is_per_window,
    burst = is_per_window and (options.limit or options.max_rows) or 0,
    waits = is_per_window,
    summary = (options.limit and "first " .. options.limit or "all") .. (is_per_window and " of each window" or ""),
  }, is_per_window and input.clock or NO_CLOCK)
end
