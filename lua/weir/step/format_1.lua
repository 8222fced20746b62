-- The signatures by which a checkpoint in format 1 knows its steps. Each was the text of a step's kind, of all its
-- options and of its input fields, as weir 0.1 declared them. If what this makes changes, those checkpoints find no
-- heirs.
local fields = require "weir.fields"
local identity = require "weir.identity"

local format_1 = {}

local JOIN = { "how", "key", "left_on", "right_on", "right_fields" }

-- The options of each kind of step, apart from `kind` and `fields`. Windows have a list of their own.
local OPTIONS = {
  asof = { "expire", table.unpack(JOIN) },
  derive = { "field" },
  each = {},
  every = { "period" },
  filter = {},
  interpolate = { "every", "offset", "gap", "fills", "previous", "only", "by", "time_field", "unit" },
  interval_join = { "low", "high", table.unpack(JOIN) },
  live_join = JOIN,
  live_table = { "by", "key", "expire" },
  number = {},
  rejects = { "is_apart" },
  scan = { "state", "initial", "by", "expire", "evict" },
  select = { "from" },
  slice = { "first", "last" },
  sort = { "by", "limit", "is_per_window" },
  table_join = JOIN,
  throttle = { "every", "by", "expire", "evict" },
  union = {},
}

---@param nodes weir.Node[]
---@param id integer
---@return string name
local function first_source(nodes, id)
  local origin = nodes[id].origins[1]
  return origin and nodes[origin].name or ""
end

---A node's fields, but for those of type `any`, which weir 0.1 did not have. `weir.rejects()` has such a field even in
---an unedited script.
---@param node weir.Node
---@return weir.Field[]
local function fields_then(node)
  local list = {}
  for _, field in ipairs(node.fields) do
    if field.type ~= "any" then list[#list + 1] = field end
  end
  return list
end

---@param node weir.Node
---@param nodes weir.Node[]
---@return table? essence nil for a step that weir 0.1 did not have
local function essence(node, nodes)
  if node.kind == "source" then
    if node.clock_by then return nil end
    return { node.kind, node.name, node.fields, node.time, node.has_arrival_time, node.sequence }
  end
  local input_fields = {}
  for port, input in ipairs(node.inputs) do input_fields[port] = fields_then(nodes[input]) end
  if node.kind == "sink" then return { node.kind, node.name, input_fields, node.encoder and node.encoder.format } end
  local kept = node.agg and require "weir.step.window.format_1" (node) or OPTIONS[node.kind] and {}
  if not kept then return nil end
  for _, name in ipairs(OPTIONS[node.kind] or {}) do kept[name] = node[name] end
  kept.kind, kept.input_fields = kept.kind or node.kind, input_fields
  kept.fields = fields_then(node)
  for i = #(kept.right_fields or {}), 1, -1 do
    if not fields.find(input_fields[2], kept.right_fields[i]) then
      kept.right_fields = table.move(kept.right_fields, 1, #kept.right_fields, 1, {})
      table.remove(kept.right_fields, i)
    end
  end
  if #node.inputs == 2 then
    kept.is_left_first = first_source(nodes, node.inputs[1]) < first_source(nodes, node.inputs[2])
  end
  return kept
end

---Sets `format_1_signature` and `format_1_place`. Where its rows had other fields in weir 0.1, `format_1_fields` lists
---those of its output and of each input.
---@param node weir.Node
---@param nodes weir.Node[]
---@param place table[] the names of the sources above it, and those of the sinks below
function format_1.sign(node, nodes, place)
  local kept = essence(node, nodes)
  if kept then node.format_1_signature, node.format_1_place = identity.canonical(kept), identity.canonical(place) end
  if not node.follows_rejects then return end
  node.format_1_fields = { fields_then(node) }
  for port, input in ipairs(node.inputs) do node.format_1_fields[port + 1] = fields_then(nodes[input]) end
end

return format_1
