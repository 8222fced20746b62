-- Turns the graph into the plan that the runtime reads, and finds the mistakes that only the whole graph shows.
local functions = require "weir.functions"
local graph = require "weir.graph"
local identity = require "weir.identity"
local limits = require "weir.limits"
local channels = require "weir.channels"
local mistake = require "weir.mistake"
local new_results = require "weir.new_results"
local spool = require "weir.spool"
local timing = require "weir.timing"

local plan = {}

---@class weir.Plan
---@field steps weir.Node[]
---@field channels weir.Channel[]
---@field rejects_channel integer?
---@field stats_channel integer?
---@field functions weir.FunctionPlan[]
---@field limits table
---@field lockstep string? why rows must move one at a time
---@field is_timeline boolean files are merged strictly by time; if false, each is read ahead while the joins have room
---@field is_replayed boolean every source can be read again from a checkpoint
---A hash of the script and its tables, if the run has a state directory; see weir/fingerprint.lua.
---@field fingerprint integer?
---@field unedited_windows string what `new_results.allow_missing` returned, kept for the next reload
---@field is_endless boolean it has no source, only timers

---@param nodes weir.Node[]
local function name_steps(nodes)
  local taken, counts = {}, {}
  for _, node in ipairs(nodes) do taken[node.name or ""] = true end
  for _, node in ipairs(nodes) do
    local stem = node.method or node.kind
    while not node.name do
      counts[stem] = (counts[stem] or 0) + 1
      local name = counts[stem] == 1 and stem or ("%s#%d"):format(stem, counts[stem])
      if not taken[name] then node.name = name end
    end
  end
end

---Sets `origins`: the sources above each node, static tables aside.
---@param nodes weir.Node[]
local function trace_origins(nodes)
  for id, node in ipairs(nodes) do
    local seen = {}
    node.origins = (node.kind == "rejects" or node.kind == "source") and not node.is_static and { id } or {}
    for _, input in ipairs(node.inputs) do
      for _, origin in ipairs(nodes[input].origins) do
        if not seen[origin] then node.origins[#node.origins + 1], seen[origin] = origin, true end
      end
    end
    for _, origin in ipairs(node.origins) do
      local start = nodes[origin]
      if start.kind == "rejects" then
        node.follows_rejects = true
        start.is_apart = start.is_apart ~= false and #node.origins == 1
      end
    end
  end
end

---Whether pausing `origin` could hold up any of the nodes: one reads the same input, or the stream of rejects is
---involved, which every step feeds.
---@param nodes weir.Node[]
---@param ids integer[]
---@param origin weir.Node
---@return boolean
local function depends_on(nodes, ids, origin)
  for _, id in ipairs(ids) do
    if nodes[id].channel == origin.channel or nodes[id].kind == "rejects" then return true end
  end
  return origin.kind == "rejects"
end

---Sets each source's `ports`: the inputs of joins and unions that may pause it when they are full. Returns a step whose
---two inputs come from one feed, if there is one.
---@param nodes weir.Node[]
---@return weir.Node?
local function find_ports(nodes)
  local reunion
  for id, node in ipairs(nodes) do
    for number = 1, #node.inputs == 2 and 2 or 0 do
      local others = nodes[node.inputs[3 - number]].origins
      for _, origin_id in ipairs(#others > 0 and nodes[node.inputs[number]].origins or {}) do
        local origin = nodes[origin_id]
        origin.ports = origin.ports or {}
        if depends_on(nodes, others, origin) then
          reunion = node
        else
          table.insert(origin.ports, { step = id, number = number, others = others })
        end
      end
    end
  end
  return reunion
end

---@param made weir.Plan
---@return string?
local function why_lockstep(made)
  local reunion = find_ports(made.steps)
  if reunion then return ("both inputs of %s come from one feed"):format(reunion.name) end
  local is_timer = {}
  for _, node in ipairs(made.steps) do
    if node.kind == "every" then is_timer[node.fn] = true end
  end
  local sharing = functions.why_lockstep(made.functions, is_timer)
  if sharing then return sharing end
  for _, channel in ipairs(made.channels) do
    if not channel.is_input and #channel.steps > 1 then return "several sinks write to " .. channel.text end
  end
end

---@param made weir.Plan
local function choose_pace(made)
  made.lockstep = why_lockstep(made)
  local files, is_strict = 0, made.lockstep ~= nil
  for _, node in ipairs(made.steps) do
    is_strict = is_strict or node.needs_timeline or false
    if node.is_finite and (node.time or node.has_arrival_time) then files = files + 1 end
    if node.kind == "source" and made.lockstep then
      local channel = made.channels[node.channel]
      channel.is_one_by_one = #channel.steps > 1 or node.decoder.format == "function"
    end
  end
  made.is_timeline = is_strict and files > 1
end

---Whether a step only adds fields behind those of its input.
---@param node weir.Node
---@param input weir.Node
---@return boolean
local function only_appends(node, input)
  return node.kind == "derive" and #node.fields == #input.fields + (node.names and #node.names or 1)
end

---Lets each :derive that only adds fields write them into the rows of the :derive above it, where nothing but filters
---lies between them and no other step reads those rows. See runtime/step/row/derive.c.
---@param nodes weir.Node[]
local function chain_derives(nodes)
  local readers, makers = {}, {}
  for _, node in ipairs(nodes) do
    for _, input in ipairs(node.inputs) do readers[input] = (readers[input] or 0) + 1 end
  end
  for id, node in ipairs(nodes) do
    local input = node.inputs[1]
    local maker = readers[input] == 1 and makers[input]
    if maker and only_appends(node, nodes[input]) then
      node.is_in_place, maker.widest_fields = true, node.fields
    end
    makers[id] = (node.is_in_place or node.kind == "filter") and maker or node.kind == "derive" and node
  end
end

---@param flag string
---@param overrides table<string, string>
---@param kind string
local function require_known(flag, overrides, kind)
  local known = graph.names(kind)
  for _, name in ipairs(mistake.names(overrides)) do
    local is_known = false
    for _, candidate in ipairs(known) do is_known = is_known or candidate == name end
    if not is_known then error(("%s: `%s` is no %s; %s"):format(flag, name, kind, mistake.suggest(name, known)), 0) end
  end
end

local function check_whole()
  require_known("--in", graph.settings.inputs, "source")
  require_known("--out", graph.settings.outputs, "sink")
  local has_end = false
  for _, node in ipairs(graph.nodes) do
    has_end = has_end or node.is_end or false
    if node.kind == "sink" then mistake.at(node.where, spool.require_choice, node) end
  end
  if #graph.names "source" + #graph.names "every" == 0 then mistake.raise "the script declares no weir.source" end
  if not has_end then
    mistake.at(graph.nodes[#graph.nodes].where, mistake.raise, "the rows go nowhere; end a stream with :sink or :each")
  end
end

---Seals the graph, and makes the plan.
---@param unedited_windows string? that field of the plan before, or ""; nil unless the run may take over the state of
---another version of the script
---@return weir.Plan
function plan.make(unedited_windows)
  local nodes = graph.nodes
  graph.is_sealed = true
  name_steps(nodes)
  trace_origins(nodes)
  check_whole()
  timing.settle(nodes)
  identity.sign(nodes)
  unedited_windows = new_results.allow_missing(nodes, unedited_windows)
  chain_derives(nodes)
  local made = { steps = nodes, limits = limits.current(), functions = functions.plan(),
                 unedited_windows = unedited_windows,
                 is_endless = #graph.names "source" == 0, is_replayed = channels.are_replayed() }
  made.channels, made.rejects_channel, made.stats_channel = channels.collect()
  if graph.settings.has_state then made.fingerprint = require("weir.fingerprint").of_script() end
  choose_pace(made)
  return made
end

return plan
