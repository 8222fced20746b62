-- A window's options as weir 0.1 declared them, by which a checkpoint in format 1 knows it. Nothing here may change.
local OPTIONS = { "rows", "range", "following", "size", "slide", "offset", "zone", "empty", "dims", "frame", "by",
                  "expire", "evict", "has_bounds", "is_timeless" }
local AGGREGATE_OPTIONS = { "name", "kind", "field", "fraction", "per", "carry", "inclusive" }

---@param from table
---@param names string[]
---@return table
local function pick(from, names)
  local picked = {}
  for _, name in ipairs(names) do picked[name] = from[name] end
  return picked
end

---@param node weir.Node
---@return table? options nil for a window that weir 0.1 could not declare
return function(node)
  local options = pick(node, OPTIONS)
  options.kind, options.agg = node.kind, {}
  for i, plan in ipairs(node.agg) do
    if plan.condition or plan.max_values or node.senders then return nil end
    options.agg[i] = pick(plan, AGGREGATE_OPTIONS)
    if plan.kind == "rows" then options.agg[i].kind = "count" end
  end
  if node.format_1 then
    options.kind, options.expire = node.format_1.was_tally and "over_tally" or node.kind, node.format_1.expire
  end
  return options
end
