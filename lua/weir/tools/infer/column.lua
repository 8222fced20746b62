-- The narrowest type that takes all the values seen at one place in the records, and changes none of them.
local amount = require "weir.tools.amount"
local dates = require "weir.tools.infer.dates"
local duration = require "weir.duration"
local literal = require "weir.tools.literal"
local records = require "weir.tools.infer.records"

local column = {}

---@class weir.Column
---@field name string
---@field path weir.FieldPath?
---If it joins several columns, such as a date and a time of day, their paths; it then has no `path`.
---@field parts weir.FieldPath[]?
---@field values any[] its values, without the missing ones
---@field is_optional boolean
---@field csv weir.CsvColumn? its cells as they are written
---@field longest_blank integer?
---@field arrivals integer[]? when each value arrived; nil if the column is optional
---@field type string? its type without the "?"; nil if no type fits
---@field format string? for a time, its format
---@field zone string? for a time, its zone
---@field unit integer? for a time, its unit in nanoseconds
---@field times integer[]? for a time, each value in nanoseconds
---For numbers that would be times in some unit, that reading; see weir.tools.infer.times.
---@field maybe_time weir.TimeReading?
---@field unsure_dates weir.TimeReading[]? for text that can be read as times in more than one way, those readings
---@field lacks_clock string? for dates whose time of day is in another column, that column's name
---@field meta string?
---@field level integer? if it comes from the topic, from which level
---@field is_text boolean? it is a string, even if its values look like numbers or times
---@field remark string? a comment to write beside it in the script

local UNITS = duration.UNITS

-- Every row has room for each of its fields, so larger values are left out.
local LARGEST_ANY = 16384

-- The years 1990 to 2050, as spreadsheets count days.
local FIRST_SERIAL_DAY, LAST_SERIAL_DAY = 32874, 55153

-- Numbers that loggers write for no value.
local IS_SENTINEL = { [-999] = true, [-9999] = true, [-99999] = true, [-999.9] = true, [-6999] = true, [-7999] = true }

---@param self weir.Column
---@param reading weir.TimeReading
function column.set_time(self, reading)
  local unit = reading.unit or "ms"
  for _, time in ipairs(reading.unit and {} or reading.times) do
    if time % UNITS[unit] ~= 0 then unit = time % UNITS.us == 0 and "us" or "ns" end
  end
  self.type, self.unit, self.times, self.format = ("time(%s)"):format(unit), UNITS[unit], reading.times, reading.format
  self.remark = nil
end

---The values as they are written, if all are text or come from CSV.
---@param self weir.Column
---@return string[]?
function column.texts(self)
  local texts = {}
  for _, value in ipairs(self.csv and not self.is_optional and self.csv.cells or self.values) do
    if type(value) ~= "string" then return nil end
    texts[#texts + 1] = value
  end
  return texts
end

---@param self weir.Column
local function try_digit_time(self)
  local texts = dates.is_named_as_time(self.name) and column.texts(self)
  local reading = texts and dates.of_digits(texts)
  if reading then column.set_time(self, reading) end
end

---Dates whose order of day and month is ambiguous stay text: a wrong guess would go unnoticed.
---@param self weir.Column
local function try_text_time(self)
  local readings = dates.of_text(self.values)
  if #readings == 1 then column.set_time(self, readings[1]) end
  if #readings > 1 then self.unsure_dates, self.remark = readings, dates.offer(readings) end
end

---Text counts as a number only in plain decimal form, so that codes such as 007 and 1E5 stay text.
---@param value any
---@return number?
local function as_number(value)
  if type(value) ~= "string" then return type(value) == "number" and value or nil end
  local is_plain = value:find "^%-?%d+%.?%d*$" and not value:find "^%-?0%d" and not value:find "%.$" and #value < 20
  return is_plain and tonumber(value) or nil
end

---Whole numbers in quotes are left as text, as they are mostly names. A column that has both fractions and integers
---too long for a float fits neither type of number.
---@param self weir.Column
local function try_number(self)
  local numbers, has_fractions, has_text, has_long = {}, false, false, false
  for i, value in ipairs(self.values) do
    numbers[i] = (type(value) == "number" or not self.csv) and as_number(value)
    if not numbers[i] then return end
    has_fractions = has_fractions or math.type(numbers[i]) == "float"
    has_text, has_long = has_text or type(value) == "string", has_long or numbers[i] + 0.0 ~= numbers[i]
  end
  self.maybe_time = dates.of_numbers(numbers)
  if has_text and not has_fractions then self.remark = 'whole numbers in quotes, which an "int" would take too' end
  if self.remark or has_long and has_fractions then return end
  local low, high = numbers[1], numbers[1]
  for _, number in ipairs(numbers) do low, high = math.min(low, number), math.max(high, number) end
  self.type, self.remark = has_fractions and "float" or "int", low == high and tostring(low) or low .. " to " .. high
  if low >= FIRST_SERIAL_DAY and high <= LAST_SERIAL_DAY and dates.is_named_as_time(self.name) then
    self.remark = self.remark .. '; if it is a spreadsheet\'s date, write { "time(ms)", format = "days" }'
  end
  if IS_SENTINEL[low] then
    self.remark = ('%s; if that is no value, add "?" and missing = %s'):format(self.remark, low)
  end
end

---@param self weir.Column
local function try_bool(self)
  for _, value in ipairs(self.values) do
    local word = (type(value) == "string" or type(value) == "boolean") and tostring(value):lower()
    if word ~= "true" and word ~= "false" then return end
  end
  self.type = "bool"
end

---Takes values of any kind as they are, unless they are large, or JSON cannot show them.
---@param self weir.Column
---@param is_cut boolean
function column.set_any(self, is_cut)
  local largest = (self.longest_blank or 0) + 5
  for _, value in ipairs(self.values) do
    if records.has_binary(value) then
      self.remark = 'binary; an "any" would take it, but JSON cannot show it'
      return
    end
    largest = math.max(largest, records.weight(value))
  end
  if largest > LARGEST_ANY then return end
  self.type = ("any(%d)"):format(amount.power_of_two(is_cut and 2 * largest or largest, 16))
end

---@param self weir.Column
---@param is_cut boolean
function column.set_string(self, is_cut)
  local longest = self.csv and self.csv.width or self.longest_blank or 0
  for _, value in ipairs(self.csv and {} or self.values) do
    if type(value) ~= "string" then
      self.remark = "its values are of different types"
      return column.set_any(self, is_cut)
    end
    if not utf8.len(value) then
      self.remark = 'binary; a "string" would take it, but JSON cannot show it'
      return
    end
    longest = math.max(longest, #value)
  end
  self.type = ("string(%d)"):format(is_cut and amount.power_of_two(2 * longest, 16) or amount.power_of_two(longest, 8))
  self.remark = self.remark or self.values[1] and literal.shorten(literal.of(self.values[1]), 40) or "never had a value"
end

---Sets `type` and what goes with it, or only `remark`. With `is_cut`, strings get room for what was not seen.
---@param self weir.Column
---@param is_cut boolean
function column.infer(self, is_cut)
  local tries = { try_bool, try_digit_time, try_number, try_text_time }
  for _, try in ipairs(#self.values > 0 and not self.is_text and tries or {}) do
    if not self.type then try(self) end
  end
  if not self.type then column.set_string(self, is_cut) end
  self.remark = self.csv and self.csv.remark or self.remark
end

return column
