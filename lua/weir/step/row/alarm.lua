local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local partition = require "weir.partition"
local stream = require "weir.stream"
local with_fields = require "weir.step.row.with_fields"

---@param options table
local function check_together(options)
  if (options.when ~= nil) == (options.silent ~= nil) then
    mistake.raise ':alarm needs one of `when`, a function of a row, and `silent`, a duration such as "5m"'
  end
  for _, name in ipairs(options.silent and { "hold", "clear", "clear_hold" } or {}) do
    if options[name] then
      mistake.raise("`%s` of :alarm goes with `when`; a `silent` alarm is cleared by the next row", name)
    end
  end
  if options.silent and options.expire and options.expire < options.silent then
    mistake.raise "`expire` of :alarm is less than `silent`, so every key would be forgotten before its alarm"
  end
end

---@param given table
---@param by string[]
---@return string
local function summary_of(given, by)
  local words = {}
  for _, name in ipairs { "silent", "hold", "clear_hold" } do
    if given[name] then words[#words + 1] = ("%s %s"):format(name, given[name]) end
  end
  words[1] = words[1] or "at once"
  if by[1] then words[#words + 1] = "by " .. table.concat(by, ", ") end
  return table.concat(words, ", ")
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local hold = duration.on(input.clock, "not negative")
  local node = check.options(":alarm", given, check.merge(partition.checkers(input, "expire"), {
    when = check.fn, hold = hold, clear = check.fn, clear_hold = hold, silent = duration.on(input.clock, "positive"),
  }))
  check_together(node)
  partition.settle(":alarm", input, node)
  for _, name in ipairs { "when", "clear" } do
    node[name .. "_fn"] = node[name] and functions.declare(node[name], name, "filter", { input.fields })
    node[name] = nil
  end
  node.kind, node.summary, node.has_time = "alarm", summary_of(given, node.by), input.clock.kind ~= "none"
  local at = node.has_time and fields.of_clock("at", input.clock) or nil
  node.fields = with_fields(input.fields, { fields.parse("active", "bool"), at })
  node.waits = math.max(node.silent or 0, node.hold or 0, node.clear_hold or 0) > 0
  node.identity, node.holds_rows, node.burst = { node.silent ~= nil }, node.waits, node.waits and node.max_keys or 0
  return stream.add({ input }, node, check.merge(input.clock, { field = at and "at", is_windowed = false }))
end
