-- What the script has declared so far. weir/plan.lua turns it into the plan that the runtime reads.
local mistake = require "weir.mistake"

---A source, step or sink, as plain data. Any key not listed here is an option for its `init` in C.
---
---Saved state is given back to a node whose kind, options and input fields are unchanged. The bounds `max_keys`,
---`max_rows` and `buffer` do not count for that, nor do `fn` and keys that end in `_fn`, which number functions.
---@class weir.Node
---@field kind string the name of its StepKind
---@field fields weir.Field[]? of its output
---@field summary string? its main options in a few words, for `weir check`
---@field waits boolean? it holds rows or windows until the watermark moves
---@field is_end boolean? it ends its branch
---@field needs_timeline boolean? its result depends on how its two inputs interleave
---@field is_static boolean? it is filled anew from a static table on each start, so nothing of it is saved
---@field name string? unique; made up from the kind if not given
---@field id integer?
---@field inputs integer[]?
---@field where string?
---@field [string] any

local graph = {
  ---@type weir.Node[]
  nodes = {},
  ---What the command line says, which a script cannot see: files in place of connectors, by name.
  ---@type { inputs: table<string, string>, outputs: table<string, string> }
  overrides = { inputs = {}, outputs = {} },
  is_sealed = false,
}

---Declaring is over once the pipeline runs.
function graph.require_open()
  if graph.is_sealed then mistake.raise "a pipeline cannot be changed while it runs" end
end

---@param node weir.Node
function graph.add(node)
  graph.require_open()
  node.id, node.where = #graph.nodes + 1, mistake.where()
  graph.nodes[node.id] = node
end

return graph
