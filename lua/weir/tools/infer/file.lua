-- The start of a file, as records and the options of a source that reads them.
local csv = require "weir.tools.infer.csv"
local records = require "weir.tools.infer.records"

---What a source will be inferred from.
---@class weir.Sample
---@field records table[]
---@field rejects string[]
---@field options table<string, any> the source's options, as far as they are known
---@field is_cut boolean the input goes on after the sample
---@field notes string[]? comments to write in the script
---@field csv_columns table<string|integer, weir.CsvColumn>? for CSV, the columns by their keys
---@field keys (string|integer)[]? for CSV, each column's key in order
---@field arrivals integer[]? for messages, when each record arrived

local file = {}

-- What windows-1252 has from byte 128 on, where latin1 has controls. A space stands for a byte that it does not use.
local WINDOWS_1252 = { utf8.codepoint("€ ‚ƒ„…†‡ˆ‰Š‹Œ Ž  ‘’“”•–—˜™š›œ žŸ", 1, -1) }

---@param bytes string
---@param order "<"|">"
---@return string
local function from_utf16(bytes, order)
  local high
  return (bytes:sub(1, #bytes // 2 * 2):gsub("..", function(pair)
    local code, before = string.unpack(order .. "I2", pair), high
    high = code & 0xfc00 == 0xd800 and code or nil
    if high then return "" end
    return utf8.char(before and 0x10000 + (before & 0x3ff) * 0x400 + (code & 0x3ff) or code)
  end))
end

---@param bytes string
---@param is_cut boolean
---@return string text in UTF-8
---@return string? encoding
local function decode_text(bytes, is_cut)
  if bytes:find "^\xff\xfe" or bytes:find "^[^\0]\0[^\0]\0" then return from_utf16(bytes, "<"), "utf-16le" end
  if bytes:find "^\xfe\xff" or bytes:find "^\0[^\0]\0[^\0]" then return from_utf16(bytes, ">"), "utf-16be" end
  local is_utf8, bad_at = utf8.len(bytes)
  if is_utf8 or is_cut and bad_at > #bytes - 3 then return bytes end
  local is_latin1 = bytes:find "[\x81\x8d\x8f\x90\x9d]"
  return (bytes:gsub("[\128-\255]", function(byte)
    return utf8.char(not is_latin1 and WINDOWS_1252[byte:byte() - 127] or byte:byte())
  end)), is_latin1 and "latin1" or "windows-1252"
end

---@param format string
---@param bytes string
---@param is_cut boolean
---@return weir.Sample
local function of_nested(format, bytes, is_cut)
  local listing = records.list { format = format, bytes = bytes, is_cut = is_cut }
  return { records = listing.records, rejects = listing.rejects, is_cut = is_cut, options = { format = format } }
end

---@param bytes string
---@param is_cut boolean
---@return weir.Sample
local function of_text(bytes, is_cut)
  local text, encoding = decode_text(bytes, is_cut)
  if text:find "\0" then error("it is neither text nor msgpack", 0) end
  text = text:gsub("^\xef\xbb\xbf", "")
  local may_be_json = text:find "^%s*[{[]" or text:find '^%s*[^\r\n,;\t]*\r?\n{"' -- perhaps after a comment
  local sample = may_be_json and of_nested("json", text, is_cut) or csv.sample(text, is_cut)
  if #sample.records == 0 and text:find "^%[%a[^\n]-%][,;\t]" then sample = csv.sample(text, is_cut) end
  sample.options.encoding = encoding
  return sample
end

---The bytes decide the format, whatever the file is called. Raises if they hold no record.
---@param bytes string
---@param is_cut boolean
---@return weir.Sample
function file.sample(bytes, is_cut)
  if bytes:find "^\x1f\x8b" then error("it is gzip; pipe it in through zcat, with - for its name", 0) end
  if bytes:find "^PK\3\4" then error("it is a ZIP archive or a workbook; save the sheet as CSV", 0) end
  local sample = bytes:find "^[\x80-\x9f\xdc-\xdf]" and of_nested("msgpack", bytes, is_cut)
  if not sample or #sample.records == 0 and not bytes:find "\0" then sample = of_text(bytes, is_cut) end
  if #sample.records > 0 then return sample end
  error(("there is no record in %s%s"):format(is_cut and "its first " .. #bytes .. " bytes" or "it",
    sample.rejects[1] and ": " .. sample.rejects[1] or ""), 0)
end

return file
