-- Where in a message its topic and records are, and which messages one source can read together.
local literal = require "weir.tools.literal"
local records = require "weir.tools.infer.records"
local topics = require "weir.tools.infer.topics"

local framing = {}

---@class weir.Framed
---@field frames string[]
---@field arrival integer
---@field topic string? nil if it has none
---@field payload string
---@field frame integer which frame is the payload
---@field separator string?
---@field format "msgpack"|"json"|"raw"
---@field compression "zlib"|nil
---@field records table[] the payload's records; empty if its format is "raw"
---@field kind string a text that is equal for messages with the same frame, format, compression and separator

---@class weir.Group
---@field messages weir.Framed[] of the messages under the group's prefixes, those of the commonest `kind`
---@field model weir.Framed one of them, which shows how they are framed
---@field strays integer how many messages under its prefixes are of another `kind`
---@field prefixes string[]
---@field pattern weir.TopicPattern? a topic pattern, if one selects the group in place of prefixes

local SEPARATORS = { "\n\n", " ", "\0", "\n", "\t", "|", ":", ";", "," }
local LONGEST_TOPIC = 1024
-- Past this, records of different shapes share a source.
local MOST_GROUPS = 8

---@param bytes string
---@return boolean
local function is_compressed(bytes)
  if bytes:find "^\x1f\x8b" then return true end
  return #bytes > 6 and bytes:byte() & 0x8f == 8 and string.unpack(">I2", bytes) % 31 == 0
end

---Sets the format and the records, if all of the payload is records.
---@param message table
---@param payload string
---@return boolean
local function try_payload(message, payload)
  local compressed = is_compressed(payload)
  for format, start in pairs { json = "^[%s\xef\xbb\xbf]*[{[]", msgpack = "^[\x80-\x9f\xdc-\xdf]" } do
    local listing = (compressed or payload:find(start)) and
      records.list { format = format, bytes = payload, is_compressed = compressed }
    if listing and #listing.records > 0 and #listing.rejects == 0 then
      message.payload, message.format, message.records = payload, format, listing.records
      message.compression = compressed and "zlib" or nil
      return true
    end
  end
  return false
end

---@param message table
local function split_single_frame(message)
  local bytes = message.frames[1]
  for _, separator in ipairs(SEPARATORS) do
    local from, to = bytes:sub(1, LONGEST_TOPIC):find(separator, 1, true)
    local topic = from and bytes:sub(1, from - 1)
    if topic and topic:find "^[^%c{[]+$" and utf8.len(topic) and try_payload(message, bytes:sub(to + 1)) then
      message.topic, message.separator = topic, separator
      return
    end
  end
end

---@param frames string[]
---@param arrival integer
---@return weir.Framed
function framing.of(frames, arrival)
  local message = { frames = frames, arrival = arrival, format = "raw", records = {}, frame = math.min(#frames, 2) }
  for i = 1, #frames do
    local frame = i % #frames + 1 -- the first comes last: it is mostly a topic
    if try_payload(message, frames[frame]) then
      message.frame = frame
      break
    end
  end
  message.payload = message.payload or frames[message.frame]
  message.topic = message.frame > 1 and frames[1] or nil
  if #frames == 1 and message.format == "raw" then split_single_frame(message) end
  message.kind = literal.of { message.frame, message.format, message.compression or "", message.separator or "" }
  return message
end

---@param messages weir.Framed[]
---@param key_of fun(message: weir.Framed): string
---@return table<string, weir.Framed[]>
local function sort_by(messages, key_of)
  local lists = {}
  for _, message in ipairs(messages) do
    local key = key_of(message)
    lists[key] = lists[key] or {}
    table.insert(lists[key], message)
  end
  return lists
end

---@param message weir.Framed
---@return string
local function kind_of(message) return message.kind end

---The messages of the commonest kind, and one of them as a model. Raw bytes can happen to be valid msgpack, so a raw
---kind takes every message that has its payload frame.
---@param messages weir.Framed[]
---@return weir.Framed[], weir.Framed model
local function of_commonest_kind(messages)
  local kinds, commonest = sort_by(messages, kind_of), {}
  for _, kind in ipairs(literal.keys(kinds)) do
    if #kinds[kind] > #commonest then commonest = kinds[kind] end
  end
  local model = commonest[1]
  if model.format ~= "raw" then return commonest, model end
  return sort_by(messages, function(message) return #message.frames >= model.frame and "fits" or "" end).fits, model
end

---@param family weir.Framed[]
---@param prefix string
---@return boolean
local function needs_longer_prefixes(family, prefix)
  local is_mixed = false
  for _, message in ipairs(family) do
    if #(message.topic or "") <= #prefix then return false end
    is_mixed = is_mixed or message.kind ~= family[1].kind
  end
  return is_mixed
end

---Sorts messages by the next word of their topics, and by further words where those are still framed differently.
---@param messages weir.Framed[]
---@param shortest fun(topic: string): integer gives the fewest bytes that the prefix of a topic may have
---@param families table<string, weir.Framed[]> filled with the messages of each prefix; no prefix starts with another
local function sort_into_families(messages, shortest, families)
  local function prefix_of(message)
    local topic = message.topic or ""
    return topic:sub(1, (topic:find("[./: ]", shortest(topic) + 1) or 0) - 1)
  end
  local prefixes, owners = literal.keys(sort_by(messages, prefix_of)), {}
  for i, prefix in ipairs(prefixes) do
    local before = owners[prefixes[i - 1]]
    owners[prefix] = before and prefix:sub(1, #before) == before and before or prefix
  end
  for prefix, family in pairs(sort_by(messages, function(message) return owners[prefix_of(message)] end)) do
    if needs_longer_prefixes(family, prefix) then
      sort_into_families(family, function() return #prefix + 1 end, families)
    else
      families[prefix] = family
    end
  end
end

---A key that is equal for families that can share a source. A raw family with more than two frames may have a counter
---of its own, and so shares with none.
---@param messages weir.Framed[]
---@param model weir.Framed
---@param prefix string
---@return string
local function shape_of(messages, model, prefix)
  if model.format == "raw" then return #model.frames > 2 and prefix or "" end
  local keys = {}
  for _, message in ipairs(messages) do
    for key in pairs(message.records[1]) do keys[key] = true end
  end
  return literal.of(keys)
end

---@param messages weir.Framed[] in order of arrival
---@param families table<string, weir.Framed[]>
---@param by_shape boolean
---@return weir.Group[]
local function merge(messages, families, by_shape)
  local groups, by_key, group_of = {}, {}, {}
  for _, prefix in ipairs(literal.keys(families)) do
    local kept, model = of_commonest_kind(families[prefix])
    local key = model.kind .. (by_shape and shape_of(kept, model, prefix --[[@as string]]) or "")
    local group = by_key[key] or { messages = {}, strays = 0, prefixes = {}, model = model }
    if not by_key[key] then groups[#groups + 1], by_key[key] = group, group end
    table.insert(group.prefixes, prefix)
    group.strays = group.strays + #families[prefix] - #kept
    for _, message in ipairs(kept) do group_of[message] = group end
  end
  for _, message in ipairs(messages) do
    if group_of[message] then table.insert(group_of[message].messages, message) end
  end
  return groups
end

---A group for each pattern of topics, if some level changes, each pattern's messages are framed alike, and none takes
---another's.
---@param messages weir.Framed[]
---@return weir.Group[]?
local function groups_by_pattern(messages)
  local families, groups, has_names = topics.families(messages) or {}, {}, false
  for i, key in ipairs(literal.keys(families)) do
    local family = families[key]
    local pattern = topics.pattern(literal.keys(sort_by(family, function(message) return message.topic end)))
    if not pattern or #literal.keys(sort_by(family, kind_of)) > 1 or i > MOST_GROUPS then return nil end
    local taken = 0
    for _, message in ipairs(messages) do taken = taken + (topics.takes(pattern, message.topic) and 1 or 0) end
    if taken ~= #family then return nil end
    groups[i] = { messages = family, model = family[1], strays = 0, prefixes = {}, pattern = pattern }
    has_names = has_names or next(pattern.names) ~= nil
  end
  return has_names and groups or nil
end

---@param messages weir.Framed[]
---@param subscriptions string[] the prefixes that were subscribed to; no group's prefix takes more than these do
---@return weir.Group[]
function framing.groups(messages, subscriptions)
  local families, by_pattern = {}, groups_by_pattern(messages)
  if by_pattern then return by_pattern end
  sort_into_families(messages, function(topic)
    for _, prefix in ipairs(subscriptions) do
      if topic:sub(1, #prefix) == prefix then return math.max(#prefix, 1) end
    end
    return 1
  end, families)
  local groups = merge(messages, families, true)
  return #groups <= MOST_GROUPS and groups or merge(messages, families, false)
end

---One group of all that are framed alike, for a feed whose topics are only its senders' addresses.
---@param messages weir.Framed[]
---@return weir.Group[]
function framing.one_group(messages) return merge(messages, { [""] = messages }, false) end

return framing
