-- The rules for streams below `clock_by`, where each sender has a time line of its own (see runtime/step/step.h).
local mistake = require "weir.mistake"

local senders = {}

---@class weir.Clock
---@field by (string|false)[]? the fields that name a row's sender; false for one that the rows no longer have

-- The steps that take each row by itself, and `retime`, which starts new time lines.
local TAKE_ANY_ORDER = {
  derive = true, each = true, filter = true, live_join = true, retime = true, select = true, sink = true,
  table_join = true,
}

local ADVICE = "or put the senders on one time line with :retime { lateness = ... }"

---@param what string
---@param node weir.Node
---@param by (string|false)[]
local function require_in_key(what, node, by)
  local is_in_key = {}
  for _, name in ipairs(node.by) do is_in_key[name] = true end
  for _, name in ipairs(by) do
    if not name then
      mistake.raise("%s needs the `clock_by` fields of its source, but a step above has dropped or replaced one; keep "
        .. "it, %s", what, ADVICE)
    elseif not is_in_key[name] then
      mistake.raise("%s must have `%s` in its `by`, as each `%s` has its own clock (`clock_by`); add it, %s", what,
        name, name, ADVICE)
    end
  end
end

---Checks that a step can work on each sender's time line, and tells its keys which fields name the sender.
---@param what string such as ":over"
---@param inputs weir.Stream[]
---@param node weir.Node
function senders.check(what, inputs, node)
  if TAKE_ANY_ORDER[node.kind] or node.kind == "live_table" and not node.expire then return end
  for _, input in ipairs(inputs) do
    local has_keys = #inputs == 1 and node.by and node.max_keys and node.kind ~= "sort" and node.kind ~= "live_table"
    if input.clock.by and (not has_keys or node.previous) then
      local option = node.previous and " with `previous`" or node.kind == "live_table" and " with `expire`" or ""
      mistake.raise("%s%s needs one time line, but `clock_by` gives each sender its own; put "
        .. ":retime { lateness = ... } before it", what, option)
    elseif input.clock.by then
      require_in_key(what, node, input.clock.by)
      node.senders = input.clock.by
    end
  end
end

---What names the sender in a step's output. A field that a step passes on is the same table in both lists; :select
---says in `from` where each of its fields came from.
---@param input weir.Stream
---@param node weir.Node
---@return (string|false)[]?
function senders.after(input, node)
  if not input.clock.by then return nil end
  local passed, by = {}, {}
  for _, field in ipairs(input.fields) do passed[field] = field.name end
  for i, name in ipairs(input.clock.by) do
    by[i] = false
    for position, field in ipairs(node.fields) do
      if (node.kind == "select" and node.from[position] or passed[field]) == name then by[i] = by[i] or field.name end
    end
  end
  return by
end

return senders
