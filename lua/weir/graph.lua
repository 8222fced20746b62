-- What the script has declared so far. weir/plan.lua turns it into the plan that the runtime reads.
local mistake = require "weir.mistake"

---A source, step or sink, as plain data. Any key not listed here is an option for its `init` in C. weir/identity.lua
---says which saved state goes back to it.
---@class weir.Node
---@field kind string the name of its StepKind in C
---@field fields weir.Field[]? the fields of its output
---@field summary string? its main options in a few words, for `weir check`
---@field waits boolean? it holds rows or windows until the watermark moves
---@field only_at_end boolean? it emits nothing before the end of input
---@field notice string? a warning about it, which `check` and `run` print on stderr
---@field burst number? the most rows that it may emit at once, beyond one for each row that it gets
---@field is_end boolean? no step can follow it: it is a sink, an `:each` or a timer
---@field needs_timeline boolean? its result depends on how its two inputs interleave
---@field is_static boolean? it is filled from a static table at each start, so none of it is saved
---@field method string? the stream's method that declared it, such as "over"
---@field name string? if the script gives none, one is made from `method`, or else from `kind`
---@field id integer?
---@field inputs integer[]?
---@field where string?
---@field [string] any

---How a source or sink is attached to the outside.
---@class weir.Attachment
---@field connector weir.Connector the connector that this run uses
---The connector that options are checked against; the same, unless the host program stands in for it.
---@field declared weir.Connector
---@field options table the checked options of the source or sink

---What the program that runs the script asks for.
---@class weir.Settings
---@field inputs table<string, string> files that replace the connectors of sources, by the source's name
---@field outputs table<string, string> the same for sinks
---@field rejects string? the file of --rejects
---@field stats string? the file of --stats
---@field pushes boolean? the host program gives the messages
---@field takes boolean? the host program takes the output
---@field has_state boolean? the run keeps its state in a directory
---@field format string? the format of what the host program gives and takes, whatever the script says

local graph = {}

function graph.reset()
  ---@type weir.Node[]
  graph.nodes = {}
  ---@type table<weir.Node, weir.Attachment>
  graph.attachments = {}
  ---@type weir.Settings
  graph.settings = { inputs = {}, outputs = {} }
  graph.limits = {}
  ---@type thread? the script, where weir itself has loaded it
  graph.script = nil
  graph.is_sealed = false
end

graph.reset()

---Declaring is over once the pipeline runs.
function graph.require_open()
  if graph.is_sealed then mistake.raise "a pipeline cannot be changed while it runs" end
end

---@param node weir.Node
function graph.add(node)
  graph.require_open()
  node.id, node.where, node.inputs = #graph.nodes + 1, mistake.where(), node.inputs or {}
  graph.nodes[node.id] = node
end

---The names of the nodes of one kind.
---@param kind string
---@return string[]
function graph.names(kind)
  local names = {}
  for _, node in ipairs(graph.nodes) do
    if node.kind == kind then names[#names + 1] = node.name end
  end
  return names
end

---@param kind "source"|"sink"
---@param name string
function graph.require_new_name(kind, name)
  for _, node in ipairs(graph.nodes) do
    if node.kind == kind and node.name == name then
      mistake.raise("the name `%s` is taken by the %s at %s", name, kind, node.where)
    end
  end
end

return graph
