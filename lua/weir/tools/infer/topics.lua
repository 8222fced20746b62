-- Topics with levels, such as site/a/boiler/telemetry, as patterns whose changing levels become fields.
local literal = require "weir.tools.literal"

local topics = {}

local NOUNS = " site device room building floor line machine sensor meter gateway node station area zone job "

---@class weir.TopicPattern
---@field levels (string|false)[] the text of each level, or false for a level that differs between topics
---@field names table<integer, string> a field's name for each level that differs, by position

---@param topic string
---@return string[]
function topics.levels(topic)
  local levels = {}
  for level in (topic .. "/"):gmatch "(.-)/" do levels[#levels + 1] = level end
  return levels
end

---A level is named after the one before it where that is a word such as `site`; the last of the others is `device`.
---@param levels (string|false)[] the text of each level, or false for a level that differs between topics
---@return table<integer, string>
local function names_of(levels)
  local names, taken = {}, {}
  for position = #levels, 1, -1 do
    if not levels[position] then
      local noun = (levels[position - 1] or ""):lower():match "^(%a-)s?$"
      local name = noun and NOUNS:find(" " .. noun .. " ", 1, true) and noun or "device"
      names[position] = taken[name] and "level_" .. position or name
      taken[name] = true
    end
  end
  return names
end

---The narrowest pattern that takes all the topics, which have equally many levels. Nil if a level cannot be written in
---a pattern.
---@param list string[]
---@return weir.TopicPattern?
function topics.pattern(list)
  local levels = topics.levels(list[1]) --[[@as (string|false)[] ]]
  for _, topic in ipairs(list) do
    if topic:find "[+#{}]" or not utf8.len(topic) then return nil end
    for position, level in ipairs(topics.levels(topic)) do
      if level == "" and level ~= levels[position] then return nil end
      if level ~= levels[position] then levels[position] = false end
    end
  end
  return { levels = levels, names = names_of(levels) }
end

---@param pattern weir.TopicPattern
---@return string
function topics.text(pattern)
  local parts = {}
  for position, level in ipairs(pattern.levels) do
    parts[position] = level or ("{%s}"):format(pattern.names[position])
  end
  return table.concat(parts, "/")
end

---A topic without a level that changes is a prefix to a source.
---@param pattern weir.TopicPattern
---@param topic string
---@return boolean
function topics.takes(pattern, topic)
  if not next(pattern.names) then return topic:find(topics.text(pattern), 1, true) == 1 end
  local levels = topics.levels(topic)
  for position, level in ipairs(pattern.levels) do
    if level and level ~= levels[position] then return false end
  end
  return #levels == #pattern.levels
end

---Whether the last level says what kind of record a message has, as in tele/plug/SENSOR and tele/plug/STATE, rather
---than who sent it: the records differ by it, and one such level is used under several topics.
---@param messages weir.Framed[]
---@return boolean
local function last_level_is_kind(messages)
  local first_topics, keys, is_shared = {}, {}, false
  for _, message in ipairs(messages) do
    local last = message.topic:match "[^/]*$"
    first_topics[last], keys[last] = first_topics[last] or message.topic, keys[last] or {}
    is_shared = is_shared or first_topics[last] ~= message.topic
    keys[last][message.kind] = true
    for key in pairs(message.records[1] or {}) do keys[last][tostring(key)] = true end
  end
  local shapes = {}
  for _, own in pairs(keys) do shapes[literal.of(own)] = true end
  return is_shared and next(shapes, next(shapes)) ~= nil
end

---Sorts messages into the families that one pattern each could take. Nil unless all topics have levels.
---@param messages weir.Framed[]
---@return table<string, weir.Framed[]>?
function topics.families(messages)
  local by_depth, families = {}, {}
  for _, message in ipairs(messages) do
    if not (message.topic or ""):find "/" then return nil end
    local key = message.topic:match "^/?[^/]*" .. "/" .. #topics.levels(message.topic)
    by_depth[key] = by_depth[key] or {}
    table.insert(by_depth[key], message)
  end
  for key, family in pairs(by_depth) do
    local splits = last_level_is_kind(family)
    for _, message in ipairs(family) do
      local own = splits and key .. message.topic:match "/[^/]*$" or key
      families[own] = families[own] or {}
      table.insert(families[own], message)
    end
  end
  return families
end

return topics
