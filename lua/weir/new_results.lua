-- An aggregate that an edit adds has no value in a window whose rows all came before the edit, whatever its type says.
-- So that such a row can go on, a run that may take over an edited script's state makes room for a missing value in
-- each of those results, and in every field below that is made from one.
--
-- With a state directory this applies to every window: a window that was open at the edit may still be open at the next
-- restart, when none of its results counts as new. Without one, a reload leaves unedited windows as they are, so that
-- they take no more memory.
local fields = require "weir.fields"

local new_results = {}

---@class weir.Field
---@field is_declared_required boolean? it is optional only because an edit may leave it without a value

---@type table<weir.Field, true>
local needing_rows = setmetatable({}, { __mode = "k" })

---Notes a result that has no value in a window without rows.
---@param result weir.Field
---@param read weir.Field[] the fields that its aggregate reads
function new_results.note(result, read)
  needing_rows[result] = true
  for _, field in ipairs(read) do fields.link(field, result) end
end

---The names of the fields that a step cannot do without in its last input: its key, its time, and the like.
---@param node weir.Node
---@param input weir.Node
---@return string[]
local function essential_names(node, input)
  -- The rows in `previous` of :interpolate are laid out already.
  if node.kind == "interpolate" and node.previous then return fields.names(input.fields) end
  local names = { table.unpack(node.key_fields or {}) }
  names[#names + 1] = node.kind == "retime" and node.time or node.encoder and node.encoder.time_field or nil
  for _, fill in ipairs(node.fills or {}) do
    if fill.method == "linear" and #node.by == 0 then names[#names + 1] = fill.name end
  end
  return names
end

---@param nodes weir.Node[]
---@return table<weir.Field, true>
local function essential_fields(nodes)
  local essential = {}
  for _, node in ipairs(nodes) do
    local input = nodes[node.inputs[#node.inputs]]
    for _, name in ipairs(input and not node.is_static and essential_names(node, input) or {}) do
      essential[fields.get(input.fields, name)] = true
    end
  end
  return essential
end

---Adds a required field to `found`, and the required fields that are made from it.
---@param field weir.Field
---@param found table<weir.Field, true>
---@return table<weir.Field, true> found
local function gather(field, found)
  if field.optional or found[field] then return found end
  found[field] = true
  for _, made in ipairs(fields.made_from(field)) do gather(made, found) end
  return found
end

---@param result weir.Field
---@param essential table<weir.Field, true>
local function make_optional(result, essential)
  local affected = needing_rows[result] and gather(result, {}) or {}
  for field in pairs(affected) do
    if essential[field] then return end
  end
  for field in pairs(affected) do field.optional, field.is_declared_required = true, true end
end

---Whether a node is a window that may close with no row from after an edit. A :grid does not count, as it holds whole
---rows. Nor does an :over, whose window has at least its own row, unless that row has waited for `following`.
---@param node weir.Node
---@return boolean
local function may_lack_rows(node)
  return node.agg ~= nil and node.kind ~= "grid" and (node.following ~= nil or not node.kind:find "^over_")
end

---Call after the nodes are signed, so that a step is known by the types that the script gave it, and before their
---functions are planned.
---@param nodes weir.Node[]
---@param unedited string? what this function returned for the script before a reload, or else ""; nil if
---the run cannot follow an edit
---@return string unedited the traits of the windows that it has left as they are
function new_results.allow_missing(nodes, unedited)
  local essential, left = essential_fields(nodes), {}
  for _, node in ipairs(nodes) do
    local traits = may_lack_rows(node) and node.traits.options .. node.traits.sources .. node.traits.sinks
    if traits and (not unedited or unedited:find(traits, 1, true)) then
      left[#left + 1] = traits
    elseif traits then
      for _, plan in ipairs(node.agg) do make_optional(fields.get(node.fields, plan.name), essential) end
    end
  end
  return table.concat(left)
end

return new_results
