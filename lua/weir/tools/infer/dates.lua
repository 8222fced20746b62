-- Which values are times. Text is read by the code that a source reads it with, so all that is here is which formats to
-- try, and how to tell when the sample settles the choice.
local duration = require "weir.duration"
local literal = require "weir.tools.literal"
local native = require "weir.tools.native"
local records = require "weir.tools.infer.records"
local source_fields = require "weir.format.source_fields"

local dates = {}

local UNITS = duration.UNITS
local DAY = UNITS.d

-- In seconds: from 1990 to a few years from now. The machine's clock may be far behind.
local EARLIEST, LATEST = 631152000, math.max(os.time(), 1767225600) + 5 * 365 * 86400

---@param text string
---@return table<string, true>
local function set_of(text)
  local set = {}
  for word in text:gmatch "%S+" do set[word] = true end
  return set
end

local TIME_WORDS = set_of [[t ts at when created updated seen clock epoch utc unix
  datum fecha hora heure ora tid tijd czas]]
local DURATION_WORDS = set_of "uptime runtime lifetime downtime airtime ontime duration elapsed total"

-- The dates that need a `format`. Those in one list can be mistaken for one another.
local DATES = {
  { "%d/%m/%Y", "%m/%d/%Y" }, { "%d-%m-%Y", "%m-%d-%Y" }, { "%d.%m.%Y" }, { "%m.%d.%Y" },
  { "%d/%m/%y", "%m/%d/%y", "%y/%m/%d" }, { "%d-%m-%y", "%m-%d-%y", "%y-%m-%d" }, { "%d.%m.%y" }, { "%m.%d.%y" },
  { "%d-%b-%y" }, { "%d %b %y" }, { "%d/%b/%Y" }, { "%d-%b-%Y" }, { "%d %b %Y" }, { "%b %d, %Y" },
  { "%Y-%m-%d" }, { "%Y/%m/%d" }, { "%Y%m%d" },
}
local CLOCKS = {
  "%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%H:%M:%S:%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M:%S.%f %p",
  "%I %p", "%H.%M", "%H.%M.%S", "%H-%M-%S",
}
local ZONES = { "", " %z" }
local WHOLE_FORMATS = { "%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S %z %Y" }

-- Digits alone, by their count. They are tried only for a column whose name suggests a time.
local DIGIT_FORMATS = { [8] = "%Y%m%d", [10] = "%Y%m%d%H", [12] = "%Y%m%d%H%M", [14] = "%Y%m%d%H%M%S" }
local DIGIT_CLOCKS = { [4] = "%H%M", [6] = "%H%M%S" }

---@param name string
---@return boolean
function dates.is_named_as_time(name)
  local is_named = false
  for word in name:gsub("(%l)(%u)", "%1_%2"):lower():gmatch "%a+" do
    if DURATION_WORDS[word] or word == "id" and name:lower():find "id$" then return false end
    local has_stem = word:find "time$" or word:find "stamp" or word:find "^date" or word:find "zeit"
    is_named = is_named or TIME_WORDS[word] or has_stem ~= nil
  end
  return is_named
end

---@param values any[]
---@param format string?
---@return integer[]? times nil unless all can be read
local function times_by(values, format)
  local times, plain = {}, format and source_fields.time_format(format, "")
  for i, value in ipairs(values) do
    times[i] = records.instant(value) or type(value) == "string" and native.time(value, plain)
    if not times[i] then return nil end
  end
  return times
end

---One way to read a column as times.
---@class weir.TimeReading
---@field times integer[] each value in nanoseconds
---@field format string?
---@field unit string? if the values are numbers, their unit

---Whether `reading` is more continuous than `other`: somewhere it only passes midnight while `other` jumps by weeks,
---and never the reverse. A step of a whole day counts only where `other` jumps by a year, not by a month.
---@param reading weir.TimeReading
---@param other weir.TimeReading
---@return boolean
local function runs_on_better(reading, other)
  local better, worse = 0, 0
  for i = 2, #reading.times do
    local own, others = math.abs(reading.times[i] - reading.times[i - 1]), math.abs(other.times[i] - other.times[i - 1])
    if own < DAY and others > 20 * DAY or own <= DAY and others > 360 * DAY then better = better + 1 end
    if others < DAY and own > 20 * DAY then worse = worse + 1 end
  end
  return better > 0 and worse == 0
end

---@param readings weir.TimeReading[]
---@return weir.TimeReading[] # the readings that no other is likelier than
local function likeliest(readings)
  local kept = {}
  for _, reading in ipairs(readings) do
    local is_beaten = false
    for _, other in ipairs(readings) do is_beaten = is_beaten or runs_on_better(other, reading) end
    if not is_beaten then kept[#kept + 1] = reading end
  end
  return kept
end

---@param values any[]
---@param group string[] the date formats to try
---@param rest string the format of what follows the date
---@return weir.TimeReading[]
local function readings_by(values, group, rest)
  local readings = {}
  for _, date in ipairs(group) do
    local times = times_by(values, date .. rest)
    if times then readings[#readings + 1] = { times = times, format = date .. rest } end
  end
  return likeliest(readings)
end

---The formats of all that may follow a date.
---@type string[]
local AFTER_DATE = { "" }
for _, separator in ipairs { " ", ", ", "T", ":", "_", "-" } do
  for _, clock in ipairs(CLOCKS) do
    for _, zone in ipairs(ZONES) do table.insert(AFTER_DATE, separator .. clock .. zone) end
  end
end
table.move({ " %H%M", " %H%M%S" }, 1, 2, #AFTER_DATE + 1, AFTER_DATE)

---A quick test that spares trying every clock: whether the text starts with a date in one of the formats.
---@param text string
---@param group string[]
---@return boolean
local function may_start(text, group)
  for length = 6, math.min(#text, 18) do
    for _, format in ipairs(group) do
      if native.time(text:sub(1, length), format) then return true end
    end
  end
  return false
end

---@param texts string[]
---@param format string
---@return weir.TimeReading?
function dates.by_format(texts, format)
  local times = times_by(texts, format)
  return times and { times = times, format = format }
end

---The ways to read text as times. More than one means that the sample does not settle it.
---@param values any[] at least one value
---@return weir.TimeReading[]
function dates.of_text(values)
  local times, first = times_by(values), values[1]
  if times then return { { times = times } } end
  if type(first) ~= "string" or #first > 40 or not first:find "%d%D+%d" then return {} end
  for _, format in ipairs(WHOLE_FORMATS) do
    local reading = dates.by_format(values, format)
    if reading then return { reading } end
  end
  for _, group in ipairs(DATES) do
    for _, rest in ipairs(may_start(first, group) and AFTER_DATE or {}) do
      local readings = readings_by(values, group, rest)
      if readings[1] then return readings end
    end
  end
  return {}
end

---Such as 2024013108.
---@param texts string[] at least one text
---@return weir.TimeReading?
function dates.of_digits(texts)
  for _, text in ipairs(texts) do
    if #text ~= #texts[1] or not (text:find "^19[789]%d+$" or text:find "^20%d+$") then return nil end
  end
  local format = DIGIT_FORMATS[#texts[1]]
  return format and dates.by_format(texts, format)
end

---The unit in which all the numbers would be recent times, if there is one.
---@param numbers number[]
---@return weir.TimeReading?
function dates.of_numbers(numbers)
  for _, unit in ipairs { "s", "ms", "us", "ns" } do
    local times, per_second = {}, UNITS.s / UNITS[unit]
    for i, number in ipairs(numbers) do
      if number < EARLIEST * per_second or number > LATEST * per_second then break end
      times[i] = math.floor(number * UNITS[unit])
    end
    if #times == #numbers then return { times = times, unit = unit } end
  end
end

---Whether all the texts are times of day.
---@param texts string[] at least one text
---@param may_be_digits boolean
---@return boolean
function dates.are_clocks(texts, may_be_digits)
  for _, format in ipairs(CLOCKS) do
    if (may_be_digits or not format:find "^%%H[.-]") and times_by(texts, format) then return true end
  end
  local format = may_be_digits and DIGIT_CLOCKS[#texts[1]]
  for _, text in ipairs(texts) do format = #text == #texts[1] and format end
  return (times_by(texts, "%H:%M:%S %z") or format and times_by(texts, format)) and true or false
end

---For a comment: the formats between which the sample does not decide.
---@param readings weir.TimeReading[]
---@param before string? options that come before `format`
---@return string
function dates.offer(readings, before)
  local others = {}
  for i = 2, #readings do others[i - 1] = literal.of(readings[i].format) end
  return ('day or month first? Write { "time(ms)", %sformat = %s } or %s')
    :format(before or "", literal.of(readings[1].format), table.concat(others, " or "))
end

return dates
