-- weir.kafka: one topic, to read or to write.
local check = require "weir.check"
local mistake = require "weir.mistake"
local secret = require "weir.connector.secret"
local value = require "weir.connector.value"

local DEFAULT_MAX_PARTITIONS = 64
local MAX_PARTITIONS = 4096

-- librdkafka's properties, where its own defaults are unbounded or would lose messages.
local COMMON_DEFAULTS = { ["client.id"] = "weir", ["socket.keepalive.enable"] = true }
local CONSUMER_DEFAULTS = {
  ["queued.min.messages"] = 10000, ["queued.max.messages.kbytes"] = 4096, ["fetch.wait.max.ms"] = 100,
  -- The connector itself handles an offset that is out of range: "earliest" would also read a log again that has become
  -- shorter than the saved offset.
  ["auto.offset.reset"] = "error",
}
local PRODUCER_DEFAULTS = {
  ["queue.buffering.max.messages"] = 20000, ["queue.buffering.max.kbytes"] = 16384, ["message.timeout.ms"] = 0,
  ["enable.idempotence"] = true,
  -- As Java's clients do, so that a key has the same partition whoever writes it.
  partitioner = "murmur2_random",
}
-- What the connector relies on.
local FIXED = {
  ["log.queue"] = true, ["enable.partition.eof"] = true, ["enable.auto.commit"] = false,
  ["delivery.report.only.error"] = false,
}

---@type weir.Checker
local function properties(given, label)
  local checked = {}
  for name, property in pairs(check.table(given, label)) do
    if FIXED[check.name(name, "each key in " .. label)] ~= nil or name == "group.id" then
      mistake.raise("the Kafka property `%s` is weir's own: it joins no group, and keeps offsets in --state", name)
    end
    checked[name] = secret(property, ("the Kafka property `%s`"):format(name))
  end
  return checked
end

---@type weir.Checker
local function partitions(given, label)
  local list = check.list_of(check.between(0, (1 << 31) - 1))(given, label)
  table.sort(list)
  if #list == 0 or #list > MAX_PARTITIONS then mistake.raise("%s takes 1 to %d numbers", label, MAX_PARTITIONS) end
  for i = 2, #list do
    if list[i] == list[i - 1] then mistake.raise("%s names %d twice", label, list[i]) end
  end
  return list
end

---@type weir.Checker
local function topic(text, label)
  check.expect(type(text) == "string" and #text <= 249 and text:find "^[%w._-]+$", label,
    "a name of letters, digits, dots, dashes and underscores", text)
  return text
end

---@type weir.Checker
local function brokers(given, label)
  local text = table.concat(check.list_of(check.name)(given, label), ",")
  if text == "" or text:find "@" then mistake.raise('%s must be "host:port" or a list, without credentials', label) end
  return text
end

local CHECKERS = {
  brokers = brokers, topic = topic, partitions = partitions, max_partitions = check.between(1, MAX_PARTITIONS),
  start = check.one_of("earliest", "latest"), properties = properties,
}

---A list, because librdkafka has several names for some properties and the last one wins.
---@param options table
---@param defaults table<string, any>
---@return table[]
local function settings(options, defaults)
  local list, own = {}, check.merge(COMMON_DEFAULTS, defaults, FIXED, { ["bootstrap.servers"] = options.brokers })
  for _, name in ipairs(mistake.names(own)) do list[#list + 1] = { name = name, text = tostring(own[name]) } end
  for _, name in ipairs(mistake.names(options.properties or {})) do
    list[#list + 1] = check.merge(options.properties[name], { name = name })
  end
  return list
end

---@param options table
---@return string
local function queues(options)
  local function bound(name)
    local property = options.properties and options.properties[name]
    return property and (property.text or name) or CONSUMER_DEFAULTS[name] or PRODUCER_DEFAULTS[name]
  end
  return ("%s messages or %s KiB and one fetch per partition coming in, %s messages or %s KiB going out"):format(
    bound "queued.min.messages", bound "queued.max.messages.kbytes",
    bound "queue.buffering.max.messages", bound "queue.buffering.max.kbytes")
end

---@param given table
---@return weir.Connector
return function(given)
  local options = check.options("weir.kafka", given, CHECKERS, { "brokers", "topic" })
  return value.new {
    plan = {
      kind = "kafka", topic = options.topic, partitions = options.partitions, start = options.start,
      max_partitions = options.max_partitions or DEFAULT_MAX_PARTITIONS,
      consumer = settings(options, CONSUMER_DEFAULTS), producer = settings(options, PRODUCER_DEFAULTS),
    },
    text = ("kafka://%s/%s%s"):format(options.brokers, options.topic,
      options.partitions and " partitions " .. table.concat(options.partitions, ", ") or ""),
    queues = queues(options),
    can_read = true, can_write = true, is_live = true, is_rereadable = true, takes_key = true,
    check_sink = function()
      if options.partitions and #options.partitions > 1 then
        mistake.raise "a sink to weir.kafka takes one of `partitions`, or none to let its `key` choose"
      end
    end,
  }
end
