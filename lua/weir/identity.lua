-- What makes a step the same step after a reload or a restart. runtime/state/heirs.c does the matching.
--
-- A step's `signature` holds only what its state cannot outlive a change of: its kind, its key, the kind of its time,
-- and whatever its declaration lists in `identity`. Any other option may change. Its `traits` only tell apart steps
-- that have the same signature. Checkpoints hold hashes of both, so a change to what a signature holds costs users
-- their state: the stored checkpoints in spec/engine/ guard against that.
local fields = require "weir.fields"
local graph = require "weir.graph"

local identity = {}

---@class weir.Node
---@field identity table? the options that must stay the same for it to keep its state, besides its kind and `by`
---@field key_fields string[]? the fields of its last input that make up its keys; by default `by`
---@field held string[]? a name for each column or summary that its state holds
---For each result, what the saved state must have `held`, or else the result starts anew at an edit. Each need is a
---list of names, any one of which will do.
---@field needs table<string, string[][]>?
---@field holds_rows boolean? its state holds whole rows of its inputs

---@param names string[]
---@return table<string, true>
local function set_of(names)
  local set = {}
  for _, name in ipairs(names) do set[name] = true end
  return set
end

-- The keys of a node that describe its place in the script, rather than the step itself.
local PLACING = set_of { "where", "id", "inputs", "origins", "channel" }
-- The keys of a node that are bounds, or that follow from the steps around it.
local AROUND = set_of {
  "name", "fields", "max_keys", "max_rows", "buffer", "burst", "pacing", "needs_timeline", "is_awaited",
  "follows_rejects",
}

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

---@param node weir.Node
---@param left_out table<string, true>
---@return table
local function without(node, left_out)
  local rest = {}
  for key, value in pairs(node) do
    if not left_out[key] then rest[key] = value end
  end
  return rest
end

---The name of the step that gives the senders of a node's input their clocks.
---@param node weir.Node
---@param nodes weir.Node[]
---@return string
local function clocks_of(node, nodes)
  repeat node = nodes[node.inputs[1]] until node.clock_by
  return node.kind == "source" and node.name or node.kind
end

---@param node weir.Node
---@param nodes weir.Node[]
---@return table
local function essence(node, nodes)
  local rows = (nodes[node.inputs[#node.inputs]] or node).fields or {}
  if node.kind == "sink" then return { node.kind, node.name, rows, node.encoder and node.encoder.format } end
  local key = {}
  for i, name in ipairs(node.key_fields or {}) do key[i] = { name, fields.get(rows, name).type } end
  local kept = { node.kind, key = key, own = node.identity, time = node.time_kind }
  kept.senders = node.senders and { node.senders, clocks_of(node, nodes) }
  if node.kind == "source" then kept.source = { node.name, node.time or false, node.has_arrival_time or false } end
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

---@param node weir.Node?
---@param nodes weir.Node[]
---@return table<string, true>
local function sources_above(node, nodes)
  local above = {}
  for _, origin in ipairs(node and node.origins or {}) do above[nodes[origin].name] = true end
  return above
end

---Hashes a value: the runtime keeps only hashes, so it needs no long text. FNV-1a over 64-bit words, folded after each.
---@param value any
---@return string
local function digest(value)
  local text, hash = identity.canonical(value), 0xcbf29ce484222325
  text = text .. ("\0"):rep(-#text % 8)
  for at = 1, #text, 8 do
    hash = (hash ~ string.unpack("<i8", text, at)) * 0x100000001b3
    hash = hash ~ hash >> 32
  end
  return string.pack("<i8", hash)
end

---Sets `signature` and `traits` on every node whose state is saved.
---@param nodes weir.Node[]
function identity.sign(nodes)
  local below = sinks_below(nodes)
  for id, node in ipairs(nodes) do
    if not node.is_static then
      node.key_fields = node.key_fields or node.clock_by or node.max_keys and node.kind ~= "sort" and node.by or nil
      local whole, above = without(node, PLACING), sources_above(node, nodes)
      if graph.settings.has_state then require("weir.step.format_1").sign(node, nodes, { above, below[id] }) end
      node.signature = identity.canonical(essence(node, nodes))
      node.traits = {
        options = digest(without(whole, AROUND)), sources = digest(above), sinks = digest(below[id]),
        left = digest(sources_above(nodes[node.inputs[1]], nodes)),
        right = digest(sources_above(nodes[node.inputs[2]], nodes)), whole = digest { whole, node.inputs },
      }
    end
  end
end

return identity
