-- A group of messages, as records and the options of a source that reads them.
local literal = require "weir.tools.literal"
local script = require "weir.tools.infer.script"
local topics = require "weir.tools.infer.topics"

local feed = {}

local HEX_BYTES = 32
local COUNTER_SIZES = { [2] = true, [4] = true, [8] = true }

---Whether most numbers are one more than the last, as those of a `sequence` are.
---@param numbers any[]
---@return boolean
function feed.counts_up(numbers)
  local steps = 0
  for i = 2, #numbers do steps = steps + (numbers[i] == numbers[i - 1] + 1 and 1 or 0) end
  return steps > 0 and steps >= 0.9 * (#numbers - 1)
end

---How to unpack a third frame that is a number, if there is one.
---@param messages weir.Framed[]
---@return string?
local function counter_layout(messages)
  local size, numbers = #(messages[1].frames[3] or ""), {}
  for i, message in ipairs(messages) do
    if not COUNTER_SIZES[size] or #(message.frames[3] or "") ~= size then return nil end
    numbers[i] = string.unpack(">I" .. size, message.frames[3])
  end
  return (feed.counts_up(numbers) and ">I" or "<I") .. size
end

---The source of a `format` function. It is also run here, so that the fields are inferred from what it really gives.
---@param is_text boolean
---@param counter string?
---@return string
local function raw_format(is_text, counter)
  local lines = { "function(payload, topic, frames)", "    return {" }
  if is_text then
    lines[#lines + 1] = "      text = payload,"
  else
    lines[#lines + 1] = "      size = #payload,"
    lines[#lines + 1] = ('      start = "0x" .. payload:sub(1, %d):gsub(".", %s),'):format(HEX_BYTES,
      'function(byte) return ("%02x"):format(byte:byte()) end')
  end
  if counter then lines[#lines + 1] = ('      sequence = string.unpack("%s", frames[3]),'):format(counter) end
  return table.concat(lines, "\n") .. "\n    }\n  end"
end

---@param messages weir.Framed[]
---@param frame integer
---@return string[] payloads, boolean is_text
local function raw_payloads(messages, frame)
  local payloads, is_text = {}, true
  for i, message in ipairs(messages) do
    payloads[i] = message.frames[frame]
    is_text = is_text and utf8.len(payloads[i]) ~= nil and not payloads[i]:find "[\0-\8\14-\31]"
  end
  return payloads, is_text
end

---A text payload becomes a field as it is. A binary one, or one with a counter frame, gets a `format` function.
---@param group weir.Group
---@param sample weir.Sample
---@param extras weir.Column[]
local function add_raw(group, sample, extras)
  local payloads, is_text = raw_payloads(group.messages, group.model.frame)
  local counter = counter_layout(group.messages)
  for i, message in ipairs(group.messages) do sample.arrivals[i] = message.arrival end
  if is_text and not counter then
    local values = {}
    for _, payload in ipairs(payloads) do values[#values + 1] = payload:match "^%s*(.*%S)" and payload or nil end
    table.insert(extras, { name = "value", meta = "payload", values = values, is_optional = #values < #payloads,
      arrivals = sample.arrivals })
    return
  end
  local source = raw_format(is_text, counter)
  local format = assert(load("return " .. source, "=format", "t"))()
  for i, message in ipairs(group.messages) do sample.records[i] = format(payloads[i], message.topic, message.frames) end
  sample.options.format = script.code(source)
end

---@param group weir.Group
---@param sample weir.Sample
local function add_records(group, sample)
  sample.options.format, sample.options.compression = group.model.format, group.model.compression
  for _, message in ipairs(group.messages) do
    for _, record in ipairs(message.records) do
      sample.records[#sample.records + 1], sample.arrivals[#sample.arrivals + 1] = record, message.arrival
    end
  end
end

---The topic, and each level of it that changes. They have a value for each record.
---@param group weir.Group
---@param extras weir.Column[]
local function add_topic_columns(group, extras)
  local whole = { name = "topic", meta = "topic", values = {}, is_text = true }
  local names = group.pattern and group.pattern.names or {}
  for _, message in ipairs(group.messages) do
    local rows = group.model.format == "raw" and 1 or #message.records
    for _ = 1, rows do whole.values[#whole.values + 1] = message.topic end
  end
  for _, position in ipairs(literal.keys(names)) do
    local values = {}
    for i, topic in ipairs(whole.values) do values[i] = topics.levels(topic)[position] end
    table.insert(extras, { name = names[position], level = position, values = values, is_text = true })
  end
  table.insert(extras, whole)
end

---@param group weir.Group
---@param is_cut boolean
---@param shows_topic boolean
---@return weir.Sample
---@return weir.Column[] extras the columns that come from the message itself, such as its topic
function feed.sample(group, is_cut, shows_topic)
  local model, extras, seen = group.model, {}, {}
  local sample = { records = {}, rejects = {}, arrivals = {}, is_cut = is_cut }
  sample.options = { separator = model.separator }
  for _, message in ipairs(group.messages) do
    seen[#seen + 1] = message.topic
    if #message.frames ~= model.frame then sample.options.frame = model.frame end
  end
  if shows_topic and seen[1] then add_topic_columns(group, extras) end
  if model.format == "raw" then add_raw(group, sample, extras) else add_records(group, sample) end
  return sample, extras
end

---Such as "3 frames: topic, msgpack, 16 bytes".
---@param message weir.Framed
---@return string
function feed.describe(message)
  local body = message.format == "raw" and "raw bytes" or message.format
  if message.compression then body = "zlib, holding " .. body end
  if message.separator then return ("1 frame: topic, %s, %s"):format(literal.text(message.separator), body) end
  local parts = {}
  for i, frame in ipairs(message.frames) do
    parts[i] = i == message.frame and body or i == 1 and "topic" or #frame .. " more bytes"
  end
  return ("%d frame%s: %s"):format(#parts, #parts == 1 and "" or "s", table.concat(parts, ", "))
end

return feed
