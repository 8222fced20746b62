-- The narrowest type that takes all the values seen at one place in the records.
local amount = require "weir.tools.amount"
local duration = require "weir.duration"
local literal = require "weir.tools.literal"
local native = require "weir.tools.native"
local records = require "weir.tools.infer.records"

local column = {}

---@class weir.Column
---@field name string
---@field path weir.FieldPath
---@field values any[] without the missing ones
---@field is_optional boolean
---@field width integer? of a CSV column, whose numbers are text as well
---@field longest_blank integer?
---@field arrivals integer[]? by value, unless it is optional
---@field type string? without its "?"; nil if no type fits
---@field format string? of a time
---@field unit integer? of a time
---@field times integer[]? by value, in nanoseconds
---@field meta string?
---@field is_text boolean? whatever its values look like
---@field remark string? for the reader of the script

local UNITS = duration.UNITS
local YEAR = 365.25 * 86400

local TIME_WORDS = { t = true, ts = true, at = true, when = true, created = true, updated = true, clock = true }

-- Each reads the day first; where it starts with "%d/%m" or "%d-%m", the other way round is tried too.
local DATES = { "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y",
  "%b %d %Y", "%b %d, %Y", "%a, %d %b %Y" }
local CLOCKS = { "", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z",
  " %H:%M:%S GMT", ", %H:%M:%S" }

---What `convert` makes of each value, or nil as soon as it makes nothing of one.
---@param values any[]
---@param convert fun(value: any): any
---@return any[]?
local function convert_all(values, convert)
  local converted = {}
  for i, value in ipairs(values) do
    converted[i] = convert(value)
    if not converted[i] then return nil end
  end
  return converted
end

---@param name string
---@return boolean
function column.is_named_as_time(name)
  local words = name:gsub("(%l)(%u)", "%1_%2"):lower()
  for word in words:gmatch "%a+" do
    if TIME_WORDS[word] or word:find "time$" or word:find "stamp" or word:find "^date" or word == "epoch" then
      return true
    end
  end
  return false
end

---@param self weir.Column
---@param times integer[]
---@param format string?
local function set_time(self, times, format)
  local unit = "ms"
  for _, time in ipairs(times) do
    if time % UNITS[unit] ~= 0 then unit = time % UNITS.us == 0 and "us" or "ns" end
  end
  self.type, self.unit, self.times, self.format = ("time(%s)"):format(unit), UNITS[unit], times, format
end

---@param values any[]
---@param format string?
---@return integer[]?
local function times_by(values, format)
  return convert_all(values, function(value)
    return records.instant(value) or type(value) == "string" and native.time(value, format)
  end)
end

---Dates that fit both ways round stay text: a wrong guess would go unnoticed.
---@param self weir.Column
---@param format string
---@return boolean
local function try_format(self, format)
  local swapped, can_swap = format:gsub("^%%d([/-])%%m", "%%m%1%%d")
  local times, other_times = times_by(self.values, format), can_swap > 0 and times_by(self.values, swapped)
  if times and other_times then
    self.remark = ('day or month first? Write { "time(ms)", format = %s } or %s'):format(literal.text(format),
      literal.text(swapped))
  elseif times or other_times then
    set_time(self, times or other_times --[=[@as integer[]]=], times and format or swapped)
  end
  return (times or other_times) and true or false
end

---@param self weir.Column
local function try_text_time(self)
  local times = times_by(self.values)
  if times then return set_time(self, times) end
  for _, date in ipairs(DATES) do
    for _, clock in ipairs(CLOCKS) do
      if try_format(self, date .. clock) then return end
    end
  end
end

---@param numbers number[]
---@return boolean
local function mostly_rises(numbers)
  local falls = 0
  for i = 2, #numbers do falls = falls + (numbers[i] < numbers[i - 1] and 1 or 0) end
  return numbers[#numbers] > numbers[1] and falls <= #numbers // 10
end

---A number is a time if it lies from 1990 to 2100 in some unit, and is named as one. Past 32 bits, it is enough that
---it rises.
---@param self weir.Column
---@param numbers number[]
local function try_number_time(self, numbers)
  for _, name in ipairs { "s", "ms", "us", "ns" } do
    local unit = UNITS[name]
    local low, high = 20 * YEAR * UNITS.s / unit, 130 * YEAR * UNITS.s / unit
    local times = convert_all(numbers, function(number)
      return number >= low and number <= high and math.floor(number * unit)
    end)
    local is_likely = times and name ~= "s" and not self.name:lower():find "id$" and mostly_rises(numbers)
    if times and (is_likely or column.is_named_as_time(self.name)) then
      self.type, self.unit, self.times = ("time(%s)"):format(name), unit, times
    end
  end
end

---Text counts where it is written as a plain number is, so that codes such as 007 and 1E5 do not.
---@param value any
---@return number?
local function as_number(value)
  if type(value) ~= "string" then return type(value) == "number" and value or nil end
  local is_plain = value:find "^%-?%d+%.?%d*$" and not value:find "^%-?0%d" and not value:find "%.$" and #value < 20
  return is_plain and tonumber(value) or nil
end

---Whole numbers in quotes are left as text: they are mostly names.
---@param self weir.Column
local function try_number(self)
  local numbers = convert_all(self.values, as_number)
  if not numbers then return end
  local low, high, has_fractions, has_text = numbers[1], numbers[1], false, false
  for i, number in ipairs(numbers) do
    low, high = math.min(low, number), math.max(high, number)
    has_fractions = has_fractions or math.type(number) == "float"
    has_text = has_text or type(self.values[i]) == "string"
  end
  try_number_time(self, numbers)
  if self.type or has_text and not has_fractions then return end
  self.type, self.remark = has_fractions and "float" or "int", low == high and tostring(low) or low .. " to " .. high
end

---@param self weir.Column
local function try_bool(self)
  local is_bool = convert_all(self.values, function(value)
    local word = (type(value) == "string" or type(value) == "boolean") and tostring(value):lower()
    return word == "true" or word == "false"
  end)
  if is_bool then self.type = "bool" end
end

---@param self weir.Column
---@param is_cut boolean
local function set_string(self, is_cut)
  local longest = self.width or self.longest_blank or 0
  for _, value in ipairs(self.values) do
    if type(value) ~= "string" and math.type(value) ~= "integer" and not self.width then
      self.remark = "its values are of different types"
      return
    end
    if not utf8.len(tostring(value)) then
      self.remark = 'binary; a "string" would take it, but JSON cannot show it'
      return
    end
    if not self.width then longest = math.max(longest, #tostring(value)) end
  end
  self.type = ("string(%d)"):format(is_cut and amount.power_of_two(2 * longest, 16) or amount.power_of_two(longest, 8))
  self.remark = self.remark or self.values[1] and literal.shorten(literal.of(self.values[1]), 40) or "never had a value"
end

---Sets `type` and what goes with it, or only `remark`. With `is_cut`, strings get room for what was not seen.
---@param self weir.Column
---@param is_cut boolean
function column.infer(self, is_cut)
  for _, try in ipairs(#self.values > 0 and not self.is_text and { try_bool, try_number, try_text_time } or {}) do
    try(self)
    if self.type then return end
  end
  set_string(self, is_cut)
end

return column
