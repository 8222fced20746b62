-- `weir peek`: from a sample, a report for people and a script that reads it.
local amount = require "weir.tools.amount"
local check = require "weir.check"
local connector = require "weir.connector.value"
local Endpoint = require "weir.tools.endpoint"
local feed = require "weir.tools.infer.feed"
local file = require "weir.tools.infer.file"
local framing = require "weir.tools.infer.framing"
local limits = require "weir.limits"
local literal = require "weir.tools.literal"
local native = require "weir.native"
local records = require "weir.tools.infer.records"
local script = require "weir.tools.infer.script"
local static = require "weir.static"
local survey_of = require "weir.tools.infer.survey"
local times = require "weir.tools.infer.times"
local timing = require "weir.tools.infer.timing"
local topics = require "weir.tools.infer.topics"

---@class weir.Peek
---@field endpoint weir.Endpoint
---@field received { frames: string[], arrival: integer }[]
local Peek = {}
Peek.__index = Peek

local SHOWN, SHOWN_WIDTH = 3, 200

-- Over UDP the topic is the sender's address, and a serial port has none.
local HAS_TOPICS = { zeromq = true, mqtt = true, kafka = true, file = true }

---@param request weir.EndpointRequest
---@return weir.Peek
function Peek.new(request) return setmetatable({ endpoint = Endpoint.new(request), received = {} }, Peek) end

---@param message { frames: string[], arrival: integer }
function Peek:add(message) self.received[#self.received + 1] = message end

---A password that was typed is not printed: the script takes it from the environment.
---@param options table
---@return table
local function without_secrets(options)
  local safe = check.merge(options, { properties = options.properties and without_secrets(options.properties) })
  for name, value in pairs(options) do
    if type(value) ~= "table" and (name:find "password" or name:find "secret" or name:find "%.key%.pem$") then
      safe[name] = { env = (name:upper():gsub("%W", "_")) }
    end
  end
  return safe
end

---@param endpoint weir.Endpoint
---@return string
local function connector_source(endpoint)
  local call, path = endpoint.call, endpoint.connector.path
  if call then return call.name .. " " .. literal.of(without_secrets(call.options)) end
  return path and ("weir.file(%s)"):format(literal.text(path)) or "weir.stdin()"
end

---@param text string?
---@return string
local function source_name(text) return (text or ""):gsub("%W+", "_"):match "^_?(%a.-)_?$" or "feed" end

---@param endpoint weir.Endpoint
---@return string
local function name_of(endpoint) return source_name((endpoint.connector.path or ""):match "([^/.]*)[^/]*$") end

---@param columns weir.Column[]
---@return string?
local function sequence_of(columns)
  for _, each in ipairs(columns) do
    local is_named = each.name:lower():find "seq" and each.type == "int" and not each.is_optional
    if is_named and feed.counts_up(each.values) then return each.name end
  end
end

---A note that suggests `unpivot` if records differ in their measurements. It is only offered, as it repeats the other
---fields in each row.
---@param columns weir.Column[]
---@return string?
local function unpivot_note(columns)
  local numbers, optional = 0, 0
  for _, each in ipairs(columns) do
    if each.path and (each.type == "int" or each.type == "float") then
      numbers, optional = numbers + 1, optional + (each.is_optional and 1 or 0)
    end
  end
  if optional < 2 or 2 * optional < numbers then return nil end
  return 'The measurements differ from record to record. For a row for each, new ones too, replace their fields by\n'
    .. 'metric = "string", value = "float", and add unpivot = { name = "metric", value = "value" }.'
end

---@param name string
---@param sample weir.Sample
---@param extras weir.Column[]?
---@return weir.Draft
local function draft_of(name, sample, extras)
  local survey = survey_of(sample, { extras = extras })
  local time_options, time_note = timing.options(survey.columns, sample)
  local options = check.merge(sample.options, time_options, { unnest = survey.unnest and script.path(survey.unnest) })
  options.sequence = sample.arrivals and not survey.unnest and sequence_of(survey.columns) or nil
  local notes, has_field = survey.notes, false
  notes[#notes + 1] = time_note
  notes[#notes + 1] = times.settle_zones(survey.columns)
  notes[#notes + 1] = not survey.unnest and not sample.keys and unpivot_note(survey.columns) or nil
  if options.encoding and not options.encoding:find "^utf" then
    notes[#notes + 1] = "The file is not UTF-8; its `encoding` is a guess."
  end
  for _, each in ipairs(survey.columns) do has_field = has_field or each.type ~= nil end
  if not has_field then table.insert(survey.columns, { name = "arrival", type = "time(ms)", meta = "arrival" }) end
  return { name = name, columns = survey.columns, options = options, notes = notes }
end

---@param largest number the bytes of the largest message or record
---@return table? limits nil if the defaults leave room to spare
local function limits_for(largest)
  if 2 * largest <= limits.current().message then return nil end
  return { message = amount.power_of_two(2 * largest / (1 << 20), 2) .. "M" }
end

---@param value any
---@return string
local function show(value) return literal.shorten(literal.of(value), SHOWN_WIDTH) end

---@param lines string[]
---@return string
local function report_of(lines)
  for i, line in ipairs(lines) do lines[i] = literal.visible(line) end
  return table.concat(lines, "\n") .. "\n\n"
end

---@param sample weir.Sample
---@param size integer the bytes of input that the sample was made from
---@return number
local function largest_record(sample, size)
  local largest, total = 0, 0
  for _, record in ipairs(sample.records) do
    local weight = records.weight(record)
    largest, total = math.max(largest, weight), total + weight
  end
  return largest * size / total
end

---Reads the sample as the script will, with a source's own code, and gives the first thing that it refuses.
---@param draft weir.Draft
---@param bytes string
---@param wider table? limits to set first, if the defaults are too small
---@return string?
local function first_reject(draft, bytes, wider)
  local options = check.merge(draft.options, { fields = script.fields(draft.columns) })
  for _, name in ipairs(script.TIME_OPTIONS) do options[name] = nil end
  options.from = connector.new { plan = { kind = "memory", chunks = { bytes } }, text = "the sample", can_read = true,
                                 is_stream = true, is_finite = true, is_rereadable = true }
  if wider then limits.set(wider) end
  local is_read, problem = pcall(static.declare, draft.name, options)
  return not is_read and tostring(problem):gsub("^.-cannot load the table .-: ", "") or nil
end

---@param start { bytes: string, is_cut: boolean }
---@return { report: string, script: string }
function Peek:of_file(start)
  local text = self.endpoint.connector.text
  local is_read, sample = pcall(file.sample, start.bytes or "", start.is_cut)
  if not is_read then error(("%s: %s"):format(text, sample), 0) end
  local lines = { ("%s: %s, %s in %s%s"):format(text, sample.options.format, amount.of(#sample.records, "record"),
    start.is_cut and "its first " or "", native.size_text(#start.bytes)) }
  for i = 1, math.min(SHOWN, #sample.records) do lines[#lines + 1] = "  " .. show(sample.records[i]) end
  if sample.rejects[1] then
    lines[#lines + 1] = ("%s cannot be read; the first: %s"):format(amount.of(#sample.rejects, "more record"),
      sample.rejects[1])
  end
  local draft = draft_of(name_of(self.endpoint), sample)
  if start.is_cut then table.insert(draft.notes, 1, "From the start of the input only; --sample looks at more.") end
  local wider = limits_for(largest_record(sample, #start.bytes))
  local problem = not start.is_cut and first_reject(draft, start.bytes, wider)
  if problem then lines[#lines + 1] = "the script will not take all of it: " .. problem end
  return { report = report_of(lines), script = script.write(connector_source(self.endpoint), { draft }, wider) }
end

---@param messages weir.Framed[]
---@return string rate, integer largest
local function measure(messages)
  local bytes, largest = 0, 0
  for _, message in ipairs(messages) do
    local size = #table.concat(message.frames)
    bytes, largest = bytes + size, math.max(largest, size, message.compression and records.weight(message.records) or 0)
  end
  local seconds, size = (messages[#messages].arrival - messages[1].arrival) / 1e9, bytes // #messages
  local text = ("%s of %s on average"):format(amount.of(#messages, "message"), native.size_text(size))
  if seconds <= 0 then return text, largest end
  local rate = amount.count((#messages - 1) / seconds)
  return ("%s, in %s: %s a second"):format(text, amount.duration(seconds), rate), largest
end

---@param group weir.Group
---@param lines string[]
local function report_group(group, lines)
  lines[#lines + 1] = ("%s of %s"):format(amount.of(#group.messages, "message"), feed.describe(group.model))
  for i = 1, math.min(SHOWN, #group.messages) do
    local message = group.messages[i]
    local body = #message.records > 1 and message.records or message.records[1] or message.payload:sub(1, SHOWN_WIDTH)
    lines[#lines + 1] = "  " .. (message.topic and show(message.topic) .. " " or "") .. show(body)
  end
  if group.strays > 0 then
    lines[#lines + 1] = ("%s on the same topics, framed otherwise, would be rejected"):format(
      amount.of(group.strays, "other message"))
  end
end

---@param pattern weir.TopicPattern
---@return string
local function fixed_levels(pattern) return (topics.text(pattern):gsub("%b{}", "")) end

---@param group weir.Group
---@param columns weir.Column[] the group's columns, whose names may have been changed to keep them distinct
---@return string|string[]
local function topic_of(group, columns)
  if not group.pattern then return #group.prefixes > 1 and group.prefixes or group.prefixes[1] end
  for _, each in ipairs(columns) do
    if each.level then group.pattern.names[each.level] = each.name end
  end
  return topics.text(group.pattern)
end

---@param ending { is_cut: boolean }
---@return { report: string, script: string }
function Peek:of_messages(ending)
  local endpoint, messages, drafts, taken = self.endpoint, {}, {}, {}
  if #self.received == 0 then error("no message came from " .. endpoint.connector.text, 0) end
  for i, message in ipairs(self.received) do messages[i] = framing.of(message.frames, message.arrival) end
  local rate, largest = measure(messages)
  local lines = { endpoint.connector.text .. ": " .. rate }
  local groups = HAS_TOPICS[endpoint.kind] and framing.groups(messages, endpoint.connector.topic or {})
    or framing.one_group(messages)
  for i, group in ipairs(groups) do
    report_group(group, lines)
    local name = #groups == 1 and name_of(endpoint) or source_name(group.prefixes[1] or fixed_levels(group.pattern))
    name, taken[name] = taken[name] and name .. "_" .. i or name, true
    drafts[i] = draft_of(name, feed.sample(group, ending.is_cut, endpoint.kind ~= "kafka"))
    if group.pattern or #groups > 1 then drafts[i].options.topic = topic_of(group, drafts[i].columns) end
  end
  return { report = report_of(lines), script = script.write(connector_source(endpoint), drafts, limits_for(largest)) }
end

return Peek
