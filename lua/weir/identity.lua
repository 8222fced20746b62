-- What makes a step the same step after a reload or a restart.
--
-- Its `signature` is its kind, its options and its input fields. Its `place`, the names of the sources above it and of
-- the sinks below, only tells apart steps that have the same signature. Checkpoints hold hashes of both, so a change
-- to what a node holds costs users their saved state: the stored checkpoints in spec/engine/ guard against that.
local identity = {}

-- Bounds may grow, functions may be edited, and the rest says nothing about state.
local LEFT_OUT = {}
for _, name in ipairs { "max_keys", "max_rows", "buffer", "id", "inputs", "where", "summary", "name", "method",
  "origins", "channel", "follows_rejects", "is_awaited", "waits", "is_end", "needs_timeline", "pacing",
  "time_kind", "can_spill" } do
  LEFT_OUT[name] = true
end

---Plain data as text that is the same whenever the data is.
---@param value any
---@return string
function identity.canonical(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local entries = {}
  for key, item in pairs(value) do
    local is_function = type(key) == "string" and (key == "fn" or key:find "_fn$")
    if not is_function then entries[#entries + 1] = key .. "=" .. identity.canonical(item) end
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ",") .. "}"
end

---@param nodes weir.Node[]
---@param id integer
---@return string name
local function first_source(nodes, id)
  local origin = nodes[id].origins[1]
  return origin and nodes[origin].name or ""
end

---@param node weir.Node
---@param nodes weir.Node[]
---@return table
local function essence(node, nodes)
  if node.kind == "source" then
    return { node.kind, node.name, node.fields, node.time, node.has_arrival_time, node.sequence }
  end
  local kept = { input_fields = {} }
  for port, input in ipairs(node.inputs) do kept.input_fields[port] = nodes[input].fields end
  if node.kind == "sink" then
    return { node.kind, node.name, kept.input_fields, node.encoder and node.encoder.format }
  end
  -- Inputs with the same fields can change sides, and their held rows would not.
  if #node.inputs == 2 then
    kept.is_left_first = first_source(nodes, node.inputs[1]) < first_source(nodes, node.inputs[2])
  end
  for key, value in pairs(node) do
    if not LEFT_OUT[key] then kept[key] = value end
  end
  return kept
end

---The names of the sinks below each node, by id.
---@param nodes weir.Node[]
---@return table<integer, table<string, true>>
local function sinks_below(nodes)
  local below = {}
  for id = 1, #nodes do below[id] = {} end
  for id = #nodes, 1, -1 do
    if nodes[id].kind == "sink" then below[id][nodes[id].name] = true end
    for _, input in ipairs(nodes[id].inputs) do
      for name in pairs(below[id]) do below[input][name] = true end
    end
  end
  return below
end

---Sets `signature` and `place` on every node whose state is saved.
---@param nodes weir.Node[]
function identity.sign(nodes)
  local below = sinks_below(nodes)
  for id, node in ipairs(nodes) do
    local above = {}
    for _, origin in ipairs(node.origins) do above[nodes[origin].name] = true end
    if not node.is_static then
      node.signature, node.place = identity.canonical(essence(node, nodes)), identity.canonical { above, below[id] }
    end
  end
end

return identity
