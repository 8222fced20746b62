-- A source's `topic`: a prefix, or a pattern with a level that is `+`, `#` or `{name}`.
local mistake = require "weir.mistake"

local topic = {}

-- As TOPIC_PARTS in runtime/codec/codec.h.
local MAX_NAMES = 16

---@param text string
---@return string[]
local function levels_of(text)
  local levels = {}
  for level in (text .. "/"):gmatch "(.-)/" do levels[#levels + 1] = level end
  return levels
end

---@param level string
---@return string?
local function name_of(level) return level:match '^{([^{}":]+)}$' end

---@param level string
---@return boolean
local function is_wildcard(level) return level == "+" or level == "#" or name_of(level) ~= nil end

---@param text string
---@return boolean
function topic.is_pattern(text)
  for _, level in ipairs(levels_of(text)) do
    if is_wildcard(level) then return true end
  end
  return false
end

---Refuses what looks like a wildcard but would only match itself. A ZeroMQ prefix may hold `+` and `#` as text.
---@param text string
---@param is_mqtt boolean
function topic.check(text, is_mqtt)
  local levels, is_strict = levels_of(text), is_mqtt or topic.is_pattern(text)
  for i, level in ipairs(levels) do
    local is_misplaced = level == "#" and i < #levels
    local is_partial = not is_wildcard(level) and (level:find "{[%w_]+}" or is_strict and level:find "[+#]")
    if is_misplaced or is_partial then
      mistake.raise("in the `topic` %s, `+` and `{name}` must be a whole level, and `#` the whole last one",
        mistake.show(text))
    end
  end
end

---The fields that these topics give, each with its number from 1, and with how many of the topics have it.
---@param texts string[]
---@return table<string, table> # by field name: its number as `part`, and its count of topics as `topics`
function topic.names(texts)
  local names, count = {}, 0
  for _, text in ipairs(texts) do
    local seen = {}
    for _, level in ipairs(levels_of(text)) do
      local name = name_of(level)
      if name then
        if seen[name] then mistake.raise("the `topic` %s has `{%s}` twice", mistake.show(text), name) end
        if not names[name] then count, names[name] = count + 1, { part = count + 1, topics = 0 } end
        seen[name], names[name].topics = true, names[name].topics + 1
      end
    end
  end
  if count > MAX_NAMES then mistake.raise("a source can take at most %d fields from its `topic`", MAX_NAMES) end
  return names
end

---@param text string
---@param names table
---@return table
local function plan_of(text, names)
  if not topic.is_pattern(text) then return { last = text, is_prefix = true } end
  local levels = levels_of(text)
  local plan = { wildcards = {}, last = "", starts_with_wildcard = is_wildcard(levels[1]) }
  for i, level in ipairs(levels) do
    local slash = i > 1 and "/" or ""
    if level == "#" then
      plan.takes_more = true
    elseif is_wildcard(level) then
      local name = name_of(level)
      table.insert(plan.wildcards, { before = plan.last .. slash, part = name and names[name].part })
      plan.last = ""
    else
      plan.last = plan.last .. slash .. level
    end
  end
  return plan
end

---What runtime/codec/topic.c reads.
---@param texts string[]
---@return table[]
function topic.plans(texts)
  local plans, names = {}, topic.names(texts)
  for i, text in ipairs(texts) do plans[i] = plan_of(text, names) end
  return plans
end

---The text that every matching topic starts with, for a ZeroMQ subscription.
---@param text string
---@return string
function topic.prefix(text)
  local plan = plan_of(text, topic.names { text })
  return plan.wildcards and plan.wildcards[1] and plan.wildcards[1].before or plan.last
end

---The narrowest MQTT filter that brings every matching topic.
---@param text string
---@return string
function topic.filter(text)
  if not topic.is_pattern(text) then return (text:match "^.*/" or "") .. "#" end
  local levels = levels_of(text)
  for i, level in ipairs(levels) do levels[i] = name_of(level) and "+" or level end
  return table.concat(levels, "/")
end

return topic
