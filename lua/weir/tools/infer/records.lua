-- Bytes as records: plain tables, read by the same decoders that a source uses.
local native = require "weir.tools.native"

local records = {}

---@param name string
---@return table
local function marker(name) return setmetatable({}, { __tostring = function() return name end }) end

records.NULL = marker "nil"
---An empty list or map, or a msgpack extension: something that no field takes.
records.OTHER = marker "{}"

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
---@field rejects string[] why each bad record is one
---@field header (string|integer)[] of CSV, whose records are lists
---@field widths integer[] of CSV: the bytes of each column's longest cell

---@param value any
---@param kind "plain"|"instant"|"other"
---@return any
local function value_of(value, kind)
  if kind == "instant" and value then return setmetatable({ time = value }, Instant) end
  if kind ~= "plain" then return records.OTHER end
  local is_missing = value == nil or math.type(value) == "float" and value - value ~= 0
  return is_missing and records.NULL or value
end

---Of a key that comes twice, the first counts.
local function put(into, value, key, next_key, ...)
  if next_key == nil then
    if key ~= nil and into[key] == nil then into[key] = value end
    return
  end
  if into[key] == nil then into[key] = {} end
  if records.is_nested(into[key]) then put(into[key], value, next_key, ...) end
end

---@param sample table a LeafSample; see runtime/codec/leaves.h
---@return weir.RecordListing
function records.list(sample)
  local listing, record = { records = {}, rejects = {}, header = {}, widths = {} }, {}
  local function on_record()
    record = {}
    listing.records[#listing.records + 1] = record
  end
  local function on_leaf(value, kind, _, ...) put(record, value_of(value, kind), ...) end
  local function on_cell(value, kind, width, name)
    local position = #record + 1
    record[position], listing.header[position] = value_of(value, kind), name
    listing.widths[position] = math.max(listing.widths[position] or 0, width)
  end
  local function on_reject(problem) listing.rejects[#listing.rejects + 1] = problem end
  local is_read, problem = native.leaves(sample, on_record, sample.format == "csv" and on_cell or on_leaf, on_reject)
  if not is_read then on_reject(problem) end
  return listing
end

---About the bytes that a value takes as JSON.
---@param value any
---@return integer
function records.weight(value)
  if not records.is_nested(value) then return type(value) == "string" and #value + 3 or 12 end
  local weight = 2
  for key, item in pairs(value) do
    weight = weight + (type(key) == "string" and #key + 3 or 0) + records.weight(item)
  end
  return weight
end

return records
