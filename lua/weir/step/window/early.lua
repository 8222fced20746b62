-- `early`: results of windows that are still open, marked by the field `final`.
local duration = require "weir.duration"
local fields = require "weir.fields"
local graph = require "weir.graph"
local mistake = require "weir.mistake"

local early = {}

---@class weir.Field
---@field is_final_flag boolean? it is the field `final` that `early` adds, even if it has been renamed

---@type weir.Field
early.FIELD = { name = "final", type = "bool", optional = false, is_final_flag = true }

---"0s", for a result after each row, needs no time.
---@param clock weir.Clock
---@return weir.Checker
function early.checker(clock)
  return function(value, label)
    if clock.kind == "none" and (value == "0s" or value == 0) then return 0 end
    return duration.on(clock, "not negative")(value, label)
  end
end

-- The joins whose second input gives rows of its own, rather than values to look up.
local FLOWS_FROM_BOTH = { union = true, interval_join = true }

---Whether some of a node's rows may be early results.
---@param node weir.Node
---@return boolean
local function has_early_rows(node)
  if node.early or node.keeps_finals then return node.early ~= nil end
  for port, input in ipairs(node.inputs) do
    if (port == 1 or FLOWS_FROM_BOTH[node.kind]) and has_early_rows(graph.nodes[input]) then return true end
  end
  return false
end

---The stream without its early results.
---@param input weir.Stream
---@param what string the step that cannot take early results, such as ":sort"
---@return weir.Stream
function early.finals_of(input, what)
  if not has_early_rows(input.node) then return input end
  local flag = fields.find(input.fields, "final")
  for _, field in ipairs(input.fields) do
    if field.is_final_flag and not (flag and flag.is_final_flag) then flag = field end
  end
  if not flag or flag.type ~= "bool" then
    mistake.raise("%s takes only the final results of the `early` step above it, so keep the field `final` until here",
      what)
  end
  local name = assert(flag).name
  local node = { kind = "filter", keeps_finals = true, method = "final" }
  node.fn = require("weir.functions").declare(function(row) return row[name] ~= false end,
    "the filter of final results", "filter", { input.fields })
  return require("weir.stream").add({ input }, node)
end

return early
