-- weir.http: a sink that makes one request for each message.
local check = require "weir.check"
local duration = require "weir.duration"
local mistake = require "weir.mistake"
local secret = require "weir.connector.secret"
local value = require "weir.connector.value"

local DEFAULT_TIMEOUT = 30 * duration.UNITS.s

local CONTENT_TYPES = {
  json = "application/json", msgpack = "application/msgpack", csv = "text/csv; charset=utf-8",
  influx = "text/plain; charset=utf-8",
}
-- HTTP's "deflate" is zlib's format.
local CONTENT_ENCODINGS = { gzip = "gzip", zlib = "deflate" }
local FRAMING_HEADERS = { ["content-length"] = true, ["transfer-encoding"] = true }

---The scheme, host and port of a URL. Any other part may be a secret, such as a webhook's path.
---@param text string
---@return string?
local function origin_of(text)
  local scheme, authority, rest = text:match "^(%a+)://([^/?#]*)(.*)$"
  if not scheme or not scheme:lower():find "^https?$" or text:find "[%c ]" then return nil end
  local address = authority:match "[^@]*$"
  local host, port = address:match "^(%[[%w:.%%]+%]):?(%d*)$"
  if not host then host, port = address:match "^([^:%[%]]+):?(%d*)$" end
  if not host or port ~= "" and (tonumber(port) < 1 or tonumber(port) > 65535) then return nil end
  -- With an @ further on, what looks like the host may be the start of a password that has a / in it.
  return scheme:lower() .. "://" .. (rest:find "@" and "..." or address)
end

---No message shows the value, which may be a secret.
---@type weir.Checker
local function url(given, label)
  local source = secret(given, label)
  if source.text and not origin_of(source.text) then
    mistake.raise('%s must be a URL such as "https://host/path", with no spaces', label)
  end
  return source
end

---A list of { name, value }, by name.
---@type weir.Checker
local function headers(given, label)
  local list, seen = {}, {}
  if type(given) ~= "table" or #given > 0 then mistake.raise("%s must be a table of names and their values", label) end
  for i, name in ipairs(mistake.names(given)) do
    if not name:find "^[%w!#$%%&'*+.^_`|~-]+$" then
      mistake.raise("%s has a name with a space, a colon or the like; write { [\"X-Name\"] = \"value\" }", label)
    end
    if FRAMING_HEADERS[name:lower()] then mistake.raise("weir sets the header %s itself", name) end
    if seen[name:lower()] then mistake.raise("%s names %s twice", label, name) end
    local source = secret(given[name], "the header " .. name)
    if source.text and source.text:find "[\r\n]" then mistake.raise("the header %s must be one line", name) end
    list[i], seen[name:lower()] = { name = name, value = source }, true
  end
  return list
end

local CHECKERS = {
  url = url, method = check.one_of("POST", "PUT", "PATCH"), headers = headers, timeout = duration.real,
  ca_file = check.name,
}

---The script's headers, and those that describe the body unless the script gives them.
---@param own table[]
---@param encoder table?
---@return table[]
local function with_body_headers(own, encoder)
  local all, is_given = table.move(own, 1, #own, 1, {}), {}
  for _, header in ipairs(own) do is_given[header.name:lower()] = true end
  local function add(name, text)
    if not text or is_given[name:lower()] then return end
    table.insert(all, { name = name, value = { text = text }, is_public = true })
  end
  add("Content-Type", CONTENT_TYPES[encoder and encoder.format] or "application/octet-stream")
  add("Content-Encoding", CONTENT_ENCODINGS[encoder and encoder.compression])
  return all
end

---@param given table
---@return weir.Connector
return function(given)
  if type(given) ~= "table" then mistake.raise 'weir.http takes a table, such as { url = "https://host/path" }' end
  local options = check.options("weir.http", given, CHECKERS, { "url" })
  local origin = options.url.text and origin_of(options.url.text)
  if options.ca_file and origin and not origin:find "^https" then
    mistake.raise "`ca_file` needs an https:// `url`; http:// is not encrypted"
  end
  local text = origin or ("the URL in " .. (options.url.file or ("$" .. options.url.env)))
  local plan = check.merge({ kind = "http", method = "POST", timeout = DEFAULT_TIMEOUT, headers = {} }, options,
    { name = text, has_public_host = origin ~= nil and not origin:find "//%.%.%.$" })
  return value.new {
    plan = plan, text = text, queues = "one connection",
    can_write = true, is_live = true, has_topics = false, default_format = "json",
    plan_for_sink = function(encoder, sink)
      return { headers = with_body_headers(plan.headers, encoder), is_batched = sink.batch ~= nil }
    end,
  }
end
