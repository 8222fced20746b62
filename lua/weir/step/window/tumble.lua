local check = require "weir.check"
local format = require "weir.format"
local mistake = require "weir.mistake"
local periodic = require "weir.step.window.periodic"
local window = require "weir.step.window.window"

---@param input weir.Stream
---@param given table
---@return weir.Stream
local function by_rows(input, given)
  if given.size then mistake.raise ":tumble takes either `size` or `rows`, not both" end
  local what = ":tumble with `rows`"
  local node = window.options(what, input, given, { rows = check.count }, {}, "expire")
  node.waits = node.expire ~= nil
  return window.add(input, node, {
    what = what,
    kind = "tumble_rows",
    clock = input.clock,
    output = "keys",
    output_clock = window.clock_after(input),
    bounds_rows = true,
    summary = window.summary(given, "rows"),
  })
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  if type(given) == "table" and given.rows ~= nil then return by_rows(input, given) end
  local function zone(value, label)
    if input.clock.kind == "int" then mistake.raise("%s needs a `time` field, not an `int`", label) end
    return format.zone(value, label)
  end
  return periodic("tumble", input, given, { zone = zone, rows = check.count }, { "size" })
end
