-- Whether one of a script's functions could see what another has done. If so, each row must pass through all steps
-- before the next begins. If not, rows can move in batches.
local footprint = require "weir.lift.footprint"

local sharing = {}

-- The budget of the footprint analysis, which takes about half a second to spend.
local MOST_LOOKS = 200000

---@class weir.Sharer
---@field where string
---@field is_timer boolean?
---@field footprint weir.Footprint

---A native function only reads its parameters. But once one of those changes it may run in Lua, with branches that
---its program leaves out. So it counts as a Lua function if any Lua function can change a parameter.
---@param plans weir.FunctionPlan[]
---@param bindings weir.FunctionBinding[]
---@param is_timer table<integer, boolean>
---@return weir.Sharer[] in the order of declaration
local function functions_in_lua(plans, bindings, is_timer)
  local sharers, reading, queue, budget = {}, {}, {}, { left = MOST_LOOKS }
  local function add(number)
    reading[number] = nil
    sharers[number] = { where = plans[number].where, is_timer = is_timer[number],
                        footprint = footprint.of_function(bindings[number].fn, budget) }
    queue[#queue + 1] = sharers[number]
  end
  for number, planned in ipairs(plans) do
    if planned.is_native then
      reading[number] = footprint.of_parameters(bindings[number].parameters[#planned.programs], budget)
    else
      add(number)
    end
  end
  for _, sharer in ipairs(queue) do
    for number, reads in pairs(reading) do
      if sharer.footprint:changes(reads) then add(number) end
    end
  end
  local ordered = {}
  for number in ipairs(plans) do ordered[#ordered + 1] = sharers[number] end
  return ordered
end

---Timers run between rows, so their changes cannot reveal the order in which rows pass through steps. But a timer that
---changes what a function uses can hand that function any table or code of its own, so the function takes on the
---timer's footprint.
---@param sharer weir.Sharer
---@param sharers weir.Sharer[]
local function absorb_timers(sharer, sharers)
  local is_absorbed, has_grown = {}, true
  while has_grown do
    has_grown = false
    for _, timer in ipairs(sharers) do
      if timer.is_timer and not is_absorbed[timer] and timer.footprint:changes(sharer.footprint) then
        sharer.footprint:absorb(timer.footprint)
        is_absorbed[timer], has_grown = true, true
      end
    end
  end
end

---Completes "rows move one at a time because ...", or is nil if they need not.
---@param plans weir.FunctionPlan[]
---@param bindings weir.FunctionBinding[]
---@param is_timer table<integer, boolean> whether each function is a timer's, by the function's number
---@return string?
function sharing.why_lockstep(plans, bindings, is_timer)
  local sharers, earlier = functions_in_lua(plans, bindings, is_timer), {}
  for _, sharer in ipairs(sharers) do
    if not sharer.is_timer then
      absorb_timers(sharer, sharers)
      for _, other in ipairs(earlier) do
        local name = other.footprint:changes(sharer.footprint) or sharer.footprint:changes(other.footprint)
        if name then
          local first, second = other.where:match "[^/]*$", sharer.where:match "[^/]*$"
          return ("the functions at %s and %s may share `%s`"):format(first, second, name)
        end
      end
      earlier[#earlier + 1] = sharer
    end
  end
end

return sharing
