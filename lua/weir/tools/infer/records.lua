-- Bytes as records: plain tables, read by the same decoders that a source uses.
local native = require "weir.tools.native"

local records = {}

---@param name string
---@return table
local function marker(name) return setmetatable({}, { __tostring = function() return name end }) end

records.NULL = marker "nil"
records.EMPTY = marker "{}" -- a list or a map
records.EXTENSION = marker "(an extension)"

local Instant = { __tostring = function(instant) return os.date("!%FT%TZ", instant.time // 1000000000) end }

---Of a msgpack timestamp, its nanoseconds since 1970.
---@param value any
---@return integer?
function records.instant(value) return getmetatable(value) == Instant and value.time or nil end

---@param value any
---@return boolean
function records.is_nested(value) return type(value) == "table" and not getmetatable(value) end

---@class weir.RecordListing
---@field records table[]
---@field rejects string[] for each bad record, why it is bad
---@field header (string|integer)[] for CSV, the columns' names; each record is then a list of its cells' texts

---@param value any
---@param kind "plain"|"instant"|"empty"|"other"
---@return any
local function value_of(value, kind)
  if kind == "instant" and value then return setmetatable({ time = value }, Instant) end
  if kind ~= "plain" then return kind == "empty" and records.EMPTY or records.EXTENSION end
  local is_missing = value == nil or math.type(value) == "float" and value - value ~= 0
  return is_missing and records.NULL or value
end

---Of a key that comes twice, the last counts, as in a source.
local function put(into, value, key, next_key, ...)
  if next_key == nil then
    if key ~= nil then into[key] = value end
    return
  end
  if not records.is_nested(into[key]) then into[key] = {} end
  put(into[key], value, next_key, ...)
end

---@param sample table a LeafSample; see runtime/codec/leaves.h
---@return weir.RecordListing
function records.list(sample)
  local listing, record = { records = {}, rejects = {}, header = {} }, {}
  local function on_record()
    record = {}
    listing.records[#listing.records + 1] = record
  end
  local function on_leaf(value, kind, _, ...) put(record, value_of(value, kind), ...) end
  local function on_cell(_, _, text, name)
    local position = #record + 1
    record[position], listing.header[position] = text, name
  end
  local function on_reject(problem) listing.rejects[#listing.rejects + 1] = problem end
  local is_read, problem = native.leaves(sample, on_record, sample.format == "csv" and on_cell or on_leaf, on_reject)
  if not is_read then on_reject(problem) end
  return listing
end

---Whether JSON could not show all of the value.
---@param value any
---@return boolean
function records.has_binary(value)
  if type(value) == "string" then return not utf8.len(value) end
  if not records.is_nested(value) then return value == records.EXTENSION end
  for key, item in pairs(value) do
    if records.has_binary(key) or records.has_binary(item) then return true end
  end
  return false
end

---About the bytes that a value takes as JSON, and no less than it takes as msgpack.
---@param value any
---@return integer
function records.weight(value)
  if not records.is_nested(value) then return type(value) == "string" and #value + 5 or 15 end
  local weight = 5
  for key, item in pairs(value) do
    weight = weight + (type(key) == "string" and #key + 5 or 5) + records.weight(item)
  end
  return weight
end

return records
