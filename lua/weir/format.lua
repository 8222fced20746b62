-- How a source's bytes become rows, and a sink's rows bytes: the options for that, and the plans that runtime/codec
-- reads.
local check = require "weir.check"
local fields = require "weir.fields"
local functions = require "weir.functions"
local mistake = require "weir.mistake"
local places = require "weir.format.places"
local source_fields = require "weir.format.source_fields"

local format = {}

format.zone = require "weir.format.zone"

local BY_EXTENSION = {
  csv = "csv", tsv = "csv", json = "json", jsonl = "json", ndjson = "json", msgpack = "msgpack", mpk = "msgpack",
  mp = "msgpack",
}

---@param ... string
---@return weir.Checker
local function function_or(...)
  local name = check.one_of(...)
  return function(value, label) return type(value) == "function" and value or name(value, label) end
end

---@type weir.Checker
local function delimiter(value, label)
  check.expect(type(value) == "string" and value:find "^[%p\t ]$" and not value:find "[\"'.+-]", label,
    'one character, such as ";" or "\\t"', value)
  return value
end

-- All are free of shift states, so that a file can be resumed at any record.
local ENCODINGS = {
  "utf-8", "utf-16le", "utf-16be", "latin1", "iso-8859-2", "iso-8859-15", "windows-1250", "windows-1251",
  "windows-1252", "macintosh", "cp437", "cp850", "cp932", "euc-kr", "gb18030", "big5",
}
local ENCODING_ALIASES = { utf8 = "utf-8", ["latin-1"] = "latin1", ["iso-8859-1"] = "latin1", cp1252 = "windows-1252" }

---@type weir.Checker
local function encoding(value, label)
  local name = check.text(value, label):lower()
  return check.one_of(table.unpack(ENCODINGS))(ENCODING_ALIASES[name] or name, label)
end

---@type weir.Checker
local function missing_mark(value, label)
  check.expect(type(value) == "string" or type(value) == "number", label, "text or a number, or a list of those", value)
  return value
end

local COMMON = { compression = check.one_of("zlib", "gzip"), delimiter = delimiter }

---@type table<string, weir.Checker>
format.source_checkers = check.merge(COMMON, {
  format = function_or("msgpack", "json", "csv"),
  columns = check.list_of(check.name),
  unnest = places.path,
  unpivot = source_fields.unpivot,
  where = places.conditions,
  decimal = check.one_of(".", ","),
  encoding = encoding,
  missing = check.list_of(missing_mark),
})

---@type table<string, weir.Checker>
format.sink_checkers = check.merge(COMMON, {
  format = function_or("msgpack", "json", "csv", "influx"),
  times = check.one_of("number", "text"),
  escape_formulas = check.boolean,
  merge = check.name,
  measurement = check.name,
  tags = check.list_of(check.name),
})

---@param connector table
---@return string?
local function extension_of(connector) return connector.path and connector.path:lower():match "%.(%w+)$" end

---@param options table
---@param connector table
---@return string|function|nil
local function stated_format(options, connector)
  if connector.format and options.format and options.format ~= connector.format and not options.is_overridden then
    mistake.raise("`format` has no use with %s", connector.text)
  end
  if connector.format then return connector.format end
  local by_extension = connector.is_stream and BY_EXTENSION[extension_of(connector)] or nil
  return options.is_overridden and by_extension or options.format or by_extension
end

---@param connector table
---@return string
local function default_format(connector)
  if connector.default_format then return connector.default_format end
  if not connector.is_stream then return "msgpack" end
  if connector.path and not connector.path:find "^/dev/" then
    mistake.raise('%s needs a `format`, or a name that ends in .csv, .json, .jsonl or .msgpack%s', connector.path,
      extension_of(connector) == "gz" and "; weir.stdin() and weir.stdout() can go through zcat and gzip" or "")
  end
  return "json"
end

---The format of a file whose source or sink names none.
---@param connector table
---@return string|function
function format.of_file(connector) return stated_format({}, connector) or default_format(connector) end

---The compression to use. A file that --in or --out puts in place of a socket is not compressed.
---@param options table
---@param connector table
---@return string?
local function compression_of(options, connector)
  if not connector.is_stream then return options.compression end
  if options.compression and not options.is_overridden then
    mistake.raise("`compression` is for messages; pipe a file through zcat or gzip")
  end
end

-- The options that only some formats have.
local FORMATS_OF = {
  delimiter = "csv", decimal = "csv", escape_formulas = "csv", encoding = "csv, json, raw or a function",
  merge = "json or msgpack", columns = "csv, json, msgpack or a function",
  times = "csv, json or msgpack", measurement = "influx", tags = "influx",
}

---The part of a plan that names the format.
---@param options table
---@param chosen string|function
---@param rows table? the fields of the rows that a format function gets, by argument
---@return table
local function format_plan(options, chosen, rows)
  local name = type(chosen) == "string" and chosen or "function"
  for _, option in ipairs(mistake.names(FORMATS_OF)) do
    if options[option] ~= nil and not options.is_overridden and not FORMATS_OF[option]:find(name, 1, true) then
      mistake.raise("`%s` is for %s, but the format is %s", option, FORMATS_OF[option], name)
    end
  end
  return { format = name, fn = name == "function" and functions.declare(chosen, "`format`", "other", rows) or nil }
end

---@param options table
---@param connector table
---@param reads_records boolean
---@return string|function
local function reading_format(options, connector, reads_records)
  local stated = stated_format(options, connector)
  local needs_no_record = not reads_records and type(stated) ~= "function"
  if needs_no_record and not (connector.is_stream and stated) then return "raw" end
  return stated or default_format(connector)
end

---A mark that is a number also stands for its text, and the reverse. A CSV cell is matched by a text mark exactly.
---@param given (string|number)[]
---@param chosen string the name of the format
---@return (string|number)[]
local function missing_marks(given, chosen)
  local marks = table.move(given, 1, #given, 1, {})
  for _, mark in ipairs(given) do
    local is_decimal = type(mark) == "string" and chosen ~= "csv" and mark:find "^-?[%d.]+$"
    marks[#marks + 1] = type(mark) == "number" and tostring(mark) or is_decimal and tonumber(mark) or nil
  end
  return marks
end

---A source's fields, in any order, and the plan of its decoder.
---@param options table
---@param connector table
---@return weir.Field[], table
function format.reading(options, connector)
  local list, finding, reads_records = source_fields.declare(options, connector)
  local plan = check.merge(finding, format_plan(options, reading_format(options, connector, reads_records)))
  if plan.format == "csv" and options.unnest then mistake.raise "CSV has no lists to `unnest`" end
  plan.compression = compression_of(options, connector)
  plan.delimiter, plan.decimal = options.delimiter, options.decimal
  plan.missing = options.missing and missing_marks(options.missing, plan.format)
  if options.encoding and options.encoding ~= "utf-8" and plan.format ~= "msgpack" then
    plan.encoding, plan.encoding_unit = options.encoding, options.encoding:find "^utf%-16" and 2 or 1
  end
  return list, plan
end

---@param name string?
---@param list weir.Field[]?
---@return string?
local function merged_field(name, list)
  if not name then return nil end
  if not list then mistake.raise "`merge` is for the rows of a :sink; weir.output writes each table as it is" end
  local field = fields.get(list --[[@as weir.Field[] ]], name)
  if field.type ~= "any" then
    mistake.raise("`merge` needs a field of type any, but `%s` is %s", name, fields.type_text(field))
  end
  return name
end

---The plan of a sink's encoder.
---@param options table
---@param connector table
---@param list weir.Field[]? the fields of the sink's rows; nil for `weir.output`, which writes any value
---@param name string the sink's name
---@param clock weir.Clock? the time of the sink's rows
---@return table
function format.writing(options, connector, list, name, clock)
  local plan = format_plan(options, stated_format(options, connector) or default_format(connector), { list })
  if not list and plan.format == "csv" then
    mistake.raise "weir.output writes tables of any shape, which CSV cannot hold"
  end
  plan.compression = compression_of(options, connector)
  if plan.format == "json" or plan.format == "msgpack" then plan.merge = merged_field(options.merge, list) end
  plan.batch_rows = options.batch and options.batch.rows
  plan.times = options.times or plan.format == "csv" and "text" or "number"
  plan.delimiter = options.delimiter or extension_of(connector) == "tsv" and "\t" or ","
  plan.escape_formulas = options.escape_formulas ~= false
  if plan.format == "influx" then
    plan.influx = require("weir.connector.influx")(options, list, name, clock --[[@as weir.Clock]])
  end
  return plan
end

return format
