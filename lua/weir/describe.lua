-- What `weir check` prints: the graph, its fields and its memory.
local fields = require "weir.fields"
local native = require "weir.native"

local describe = {}

---@class weir.Sizes
---@field total integer
---@field checkpoint integer
---@field steps integer[]

local LINE_WIDTH, SIZE_WIDTH = 100, 10

---The numbers of the functions that a node calls.
---@param value table
---@param numbers integer[]
---@param labels table<integer, string>? if given, it is filled with the option or the name of each function, by the
---function's number
---@return integer[]
local function functions_in(value, numbers, labels)
  for key, item in pairs(value) do
    if type(item) == "table" then
      functions_in(item, numbers, labels)
    elseif type(key) == "string" and (key == "fn" or key:find "_fn$") then
      numbers[#numbers + 1] = item
      if labels then labels[item] = key:match "^(.*)_fn$" or value.name end
    end
  end
  table.sort(numbers)
  return numbers
end

---@param plan weir.Plan
---@param node weir.Node
---@return string?
local function summary_of(plan, node)
  local channel = plan.channels[node.channel]
  if node.kind == "source" then return ("from %s, as %s"):format(channel.text, node.decoder.format) end
  if node.kind ~= "sink" then return node.summary end
  return channel and ("to %s, as %s"):format(channel.text, node.encoder and node.encoder.format or "function")
    or "discarded"
end

---@param list table
---@return table?
local function unless_empty(list) return list[1] and list or nil end

---@param plan weir.Plan
---@param sizes weir.Sizes
---@return string
function describe.json(plan, sizes)
  local steps, queues = {}, {}
  for id, node in ipairs(plan.steps) do
    local inputs, list, calls = {}, {}, {}
    for i, input in ipairs(node.inputs) do inputs[i] = plan.steps[input].name end
    for i, field in ipairs(node.fields) do list[i] = { name = field.name, type = fields.type_text(field) } end
    for i, number in ipairs(functions_in(node, {})) do
      calls[i] = { native = plan.functions[number].is_native, why = plan.functions[number].why }
    end
    steps[id] = { name = node.name, kind = node.kind, where = node.where, summary = summary_of(plan, node),
                  memory = sizes.steps[node.id], inputs = unless_empty(inputs), fields = unless_empty(list),
                  functions = unless_empty(calls), notice = node.notice }
  end
  for _, channel in ipairs(plan.channels) do queues[channel.text] = channel.queues end
  return native.json { memory = sizes.total, checkpoint_memory = sizes.checkpoint, lua_memory = plan.limits.lua_memory,
                       lockstep = plan.lockstep, steps = steps, queues = queues } .. "\n"
end

---@class weir.Page
---@field plan weir.Plan
---@field sizes weir.Sizes
---@field lines string[]

---@param page weir.Page
---@param text string
---@param bytes integer?
local function say(page, text, bytes)
  text = native.escape(text)
  if bytes then
    local size = native.size_text(bytes)
    text = text .. (" "):rep(math.max(LINE_WIDTH - utf8.len(text) - #size, math.max(2, SIZE_WIDTH - #size))) .. size
  end
  page.lines[#page.lines + 1] = text
end

---The fields that a step adds, or all of them if it does more than add.
---@param page weir.Page
---@param node weir.Node
---@return string[]
local function new_fields(page, node)
  local before, texts, shared = node.inputs[1] and page.plan.steps[node.inputs[1]].fields or {}, {}, 0
  for i, field in ipairs(node.fields) do
    texts[i] = field.name .. " " .. fields.type_text(field)
    if before[i] and texts[i] == before[i].name .. " " .. fields.type_text(before[i]) then shared = shared + 1 end
  end
  if shared == 0 or shared < #before then return texts end
  texts = table.move(texts, shared + 1, #texts, 1, {})
  if texts[1] then texts[1] = "+ " .. texts[1] end
  return texts
end

---@param page weir.Page
---@param node weir.Node
---@param margin string
local function say_details(page, node, margin)
  local line
  for _, text in ipairs(new_fields(page, node)) do
    if line and #margin + #line + #text > LINE_WIDTH - SIZE_WIDTH then
      say(page, margin .. line .. ",")
      line = nil
    end
    line = line and line .. ", " .. text or text
  end
  if line then say(page, margin .. line) end
  local labels = {}
  local numbers = functions_in(node, {}, labels)
  for _, number in ipairs(numbers) do
    local fn = page.plan.functions[number]
    local start = margin .. (numbers[2] and labels[number] and ("`%s` "):format(labels[number]) or "")
    say(page, start .. (fn.is_native and "runs natively" or "runs in Lua" .. (fn.why and ": " .. fn.why or "")))
  end
end

---@param page weir.Page
---@param node weir.Node
---@return { node: weir.Node, port: integer }[]
local function consumers(page, node)
  local found = {}
  for _, other in ipairs(page.plan.steps) do
    for port, input in ipairs(other.inputs) do
      if input == node.id then found[#found + 1] = { node = other, port = port } end
    end
  end
  return found
end

---A chain of steps stays in one column; branches are indented. A step with two inputs is shown under its first.
---@param page weir.Page
---@param node weir.Node
---@param first string the margin of the step's first line
---@param margin string the margin of all other lines
local function say_tree(page, node, first, margin)
  local label = (node.kind == "source" or node.kind == "sink") and node.kind .. " " .. node.name or node.name
  local summary, below = summary_of(page.plan, node), consumers(page, node)
  say(page, ("%s%s%s  (%s)"):format(first, label, summary and "  " .. summary or "", node.where:match "[^/]*$"),
    page.sizes.steps[node.id])
  say_details(page, node, margin .. (below[1] and "│   " or "    "))
  for i, consumer in ipairs(below) do
    local twig, rest = "", ""
    if #below > 1 then twig, rest = i < #below and "├─ " or "└─ ", i < #below and "│  " or "   " end
    if consumer.port == 1 then
      say_tree(page, consumer.node, margin .. twig, margin .. rest)
    else
      say(page, ("%s%sinto %s"):format(margin, twig == "" and "└─ " or twig, consumer.node.name))
    end
  end
end

---@param page weir.Page
local function say_totals(page)
  local plan, sizes = page.plan, page.sizes
  local rest = sizes.total - sizes.checkpoint
  for _, node in ipairs(plan.steps) do rest = rest - sizes.steps[node.id] end
  say(page, "the plan itself, and reports", rest)
  if sizes.checkpoint > 0 then say(page, "buffers for writing checkpoints", sizes.checkpoint) end
  say(page, "total memory, committed before the first message", sizes.total)
  say(page, "")
  say(page, "apart from that total:")
  say(page, "  the Lua heap, at most", plan.limits.lua_memory)
  for _, channel in ipairs(plan.channels) do
    if channel.queues then say(page, ("  the queues of %s: %s"):format(channel.text, channel.queues)) end
  end
  if plan.lockstep then say(page, ("rows move one at a time, which is slower, because %s"):format(plan.lockstep)) end
end

---@param plan weir.Plan
---@param sizes weir.Sizes
---@return string
function describe.text(plan, sizes)
  local page = { plan = plan, sizes = sizes, lines = {} }
  for _, node in ipairs(plan.steps) do
    if #node.inputs == 0 then
      say_tree(page, node, "", "")
      say(page, "")
    end
  end
  say_totals(page)
  return table.concat(page.lines, "\n") .. "\n"
end

return describe
