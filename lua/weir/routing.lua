-- Which messages a source takes, where in each it finds the topic and the payload, and which sources read together.
local check = require "weir.check"
local graph = require "weir.graph"
local identity = require "weir.identity"
local mistake = require "weir.mistake"
local topic = require "weir.format.topic"

local routing = {}

---@type weir.Checker
local function separator(value, label)
  check.expect(check.text(value, label) ~= "", label, "at least one byte", value)
  return value
end

---@type table<string, weir.Checker>
routing.checkers = { topic = check.list_of(check.text), frame = check.count, separator = separator }

-- Connectors whose messages are always a topic and a payload.
local HAS_FIXED_FRAMES = { mqtt = true, udp = true }

---@param options table
---@param own weir.Connector
local function refuse_unused(options, own)
  for _, option in ipairs { "topic", "frame", "separator" } do
    if own.is_stream and options[option] then
      mistake.raise("`%s` is for messages, and %s has none", option, own.text)
    end
  end
  if options.separator and HAS_FIXED_FRAMES[own.plan.kind] then
    mistake.raise("`separator` is for messages with no topic of their own, and those of %s have one", own.text)
  end
end

---Sets `patterns` for the router, and what a connector subscribes to: `topics` as prefixes, and `filters` as in MQTT.
---@param node weir.Node
---@param texts string[]
local function add_topics(node, texts)
  node.patterns, node.topics, node.filters = topic.plans(texts), {}, {}
  for i, text in ipairs(texts) do node.topics[i], node.filters[i] = topic.prefix(text), topic.filter(text) end
end

---@param node weir.Node
---@param attachment weir.Attachment
---@param own weir.Connector
function routing.add(node, attachment, own)
  local options, from = attachment.options, attachment.connector
  local texts = options.topic or own.topic or {}
  refuse_unused(options, own)
  node.has_where = options.where ~= nil
  local has_pattern = false
  for _, text in ipairs(texts) do
    topic.check(text, own.plan.kind == "mqtt")
    has_pattern = has_pattern or topic.is_pattern(text)
  end
  if from.is_stream then return end
  -- A host program that gives whole records may leave out the topic, and put its fields in the record.
  node.takes_untitled = from.format ~= nil
  if #texts > 0 and (has_pattern or not from.format) then add_topics(node, texts) end
  if from.format then return end
  node.frame, node.separator = options.frame or own.frame, options.separator or own.separator
end

-- Sharing ------------------------------------------------------------------------------------------------------------

-- The parts of a decoder's plan that are one source's own. Sources can share a decoder if the rest is the same.
local OWN_PARTS = { "fields", "where", "unnest", "unpivot", "missing", "has_sequence" }

---@param node weir.Node
---@return string
local function way_of_reading(node)
  local common = check.merge(node.decoder, { frame = node.frame, separator = node.separator })
  for _, part in ipairs(OWN_PARTS) do common[part] = nil end
  local options = graph.attachments[node].options
  if common.fn then common.function_id = ("%p"):format(options.format) end
  return identity.canonical(common)
end

---@param leader weir.Node
---@param node weir.Node
---@param position integer the leader's position among the sources of their input
local function follow(leader, node, position)
  local own = { name = node.name, schema = node.fields, keeps_order = node.keeps_order }
  for _, part in ipairs(OWN_PARTS) do own[part] = node.decoder[part] end
  leader.decoder.others = leader.decoder.others or {}
  table.insert(leader.decoder.others, own)
  node.leader, node.decoder = position, { format = node.decoder.format, is_shared = true }
end

---Each message of CSV has its own header, which need only name the fields of the sources that take its topic.
---@param sources weir.Node[] the sources of one connector
local function share_messages(sources)
  local positions = {}
  for position, node in ipairs(sources) do
    local way = node.decoder.format == "csv" and node or way_of_reading(node)
    if positions[way] then follow(sources[positions[way]], node, positions[way]) end
    positions[way] = positions[way] or position
  end
end

---A file that can be read again is read anew for each source, so that none waits for another, unless a `where` divides
---its records among them or a union needs their order.
---@param sources weir.Node[] the sources of one connector
---@param inputs table<weir.Node, any>
local function share_stream(sources, inputs)
  local from, leaders, is_divided = graph.attachments[sources[1]].connector, {}, false
  local can_read_apart = from.is_rereadable and from.is_finite
  for _, node in ipairs(sources) do is_divided = is_divided or node.has_where or node.is_reunited end
  for _, node in ipairs(sources) do
    local way = way_of_reading(node) .. (can_read_apart and node.time and " with time" or "")
    if not can_read_apart and next(leaders) and not leaders[way] then
      mistake.at(node.where, mistake.raise, "`%s` and `%s` both read %s, and so need the same format and its options",
        sources[1].name, node.name, from.text)
    end
    local leader = (is_divided or not can_read_apart) and leaders[way] or nil
    if leader then follow(leader, node, 1) end
    leaders[way], inputs[node] = leader or node, leader or node
  end
end

---Adds the sources above a node to `above`, and the unions. False if a step on the way may hold a row back.
---@param node weir.Node
---@param above table<weir.Node, true>
---@return boolean
local function passes_rows_at_once(node, above)
  if node.is_static or above[node] then return true end
  if node.kind == "source" or node.kind == "union" then above[node] = true end
  if node.kind == "source" then return not node.clock_by end
  if #node.inputs == 0 or (node.kind ~= "union" and (node.waits or node.holds_rows)) then return false end
  for _, input in ipairs(node.inputs) do
    if not passes_rows_at_once(graph.nodes[input], above) then return false end
  end
  return true
end

---If a union joins several sources of one connector, its rows of equal time keep the order of their messages. Rows
---without time have that order anyway, once their sources are read together.
---@param union weir.Node
---@param group_of table<weir.Node, integer>
local function keep_order(union, group_of)
  local above, group, count = {}, nil, 0
  if not passes_rows_at_once(union, above) then return end
  for node in pairs(above) do
    if group and group_of[node] and group_of[node] ~= group then return end
    if group_of[node] then group, count = group_of[node], count + 1 end
  end
  for node in pairs(count > 1 and above or {}) do node.is_reunited, node.keeps_order = true, union.waits or nil end
end

---Sources share an input if they have the same connector value. Standard input is a single input however often it is
---named, and so is a file that `--in` gives to several sources.
---@param attachment weir.Attachment
---@return any
local function input_key(attachment)
  local from = attachment.connector
  local is_file = from.is_stream and from.plan.kind == "file"
  return is_file and (not from.path or attachment.options.is_overridden) and identity.canonical(from.plan) or from
end

---Lets the sources of each connector share their decoders. Call it once, when all are declared.
---@return table<weir.Node, any> inputs for each source, a value that is the same for all that read from one channel
function routing.share()
  local inputs, groups, by_connector, group_of = {}, {}, {}, {}
  for _, node in ipairs(graph.nodes) do
    local from = node.kind == "source" and graph.attachments[node].connector
    if from and node.is_static then
      inputs[node] = node
    elseif from then
      local key = input_key(graph.attachments[node])
      if not by_connector[key] then by_connector[key], groups[#groups + 1] = #groups + 1, {} end
      table.insert(groups[by_connector[key]], node)
      inputs[node], group_of[node] = from, by_connector[key]
    end
  end
  for _, node in ipairs(graph.nodes) do
    if node.kind == "union" then keep_order(node, group_of) end
  end
  for _, sources in ipairs(groups) do
    (graph.attachments[sources[1]].connector.is_stream and share_stream or share_messages)(sources, inputs)
  end
  return inputs
end

return routing
