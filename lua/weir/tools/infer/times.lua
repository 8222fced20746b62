-- What only several columns together show about times: which numbers are times, and which columns are parts of one.
local column = require "weir.tools.infer.column"
local dates = require "weir.tools.infer.dates"
local duration = require "weir.duration"
local literal = require "weir.tools.literal"
local script = require "weir.tools.infer.script"

local times = {}

local UNITS = duration.UNITS

---@param list integer[]
---@return integer low, integer high
local function span_of(list)
  local low, high = list[1], list[1]
  for _, time in ipairs(list) do low, high = math.min(low, time), math.max(high, time) end
  return low, high
end

---@param list integer[]
---@param others integer[]
---@param margin integer
---@return boolean
local function lies_near(list, others, margin)
  local low, high = span_of(list)
  local other_low, other_high = span_of(others)
  return low + margin >= other_low and high - margin <= other_high
end

---Ids and counters are often as large as times. So a number is a time only if it is named as one and lies near a column
---that is certainly a time (if there is one), or if it is the time at which its message came.
---@param each weir.Column
---@param sure integer[][]
---@return boolean
local function is_time(each, sure)
  local own = each.maybe_time.times
  if each.arrivals and lies_near(own, each.arrivals, UNITS.h) then return true end
  if not dates.is_named_as_time(each.name) then return false end
  for _, others in ipairs(sure) do
    if lies_near(own, others, 30 * UNITS.d) then return true end
  end
  return #sure == 0
end

---Makes times of the numbers that are times, and offers the type in a comment for those that may be.
---@param columns weir.Column[]
---@param guesses boolean? take numbers that may be times for times, rather than only offer that
function times.settle_numbers(columns, guesses)
  local sure = {}
  for _, each in ipairs(columns) do sure[#sure + 1] = each.times end
  -- Seconds come last, as any counter of 32 bits can pass for them. The finer times then count as sure.
  for _, are_seconds in ipairs { false, true } do
    local before = table.move(sure, 1, #sure, 1, {})
    for _, each in ipairs(columns) do
      local reading = each.maybe_time
      if reading and (reading.unit == "s") == are_seconds then
        if is_time(each, before) or guesses and not are_seconds and #before == 0 then
          column.set_time(each, reading)
          sure[#sure + 1] = reading.times
        else
          each.remark = ('%s; if it is a time, write "time(%s)"'):format(each.remark, reading.unit)
        end
      end
    end
  end
end

---Whether a column has times of day as text that names no offset from UTC.
---@param each weir.Column
---@return boolean
local function lacks_zone(each)
  local text, format = each.times and each.values[1], each.format or ""
  if not text or format:find "%%z" then return false end
  if each.format or each.parts then return each.parts ~= nil or format:find "%%[HI]" ~= nil end
  if type(text) ~= "string" or not text:find ":" then return false end
  return not (text:find ":.*[-+Zz]" or text:find "UTC" or text:find "GMT")
end

---Gives a column the zone that its name states, as "Date Time, GMT-08:00" does. Returns a note on any other that
---lacks one.
---@param columns weir.Column[]
---@return string?
function times.settle_zones(columns)
  local note
  for _, each in ipairs(columns) do
    local label = each.path and tostring(each.path[#each.path]):upper():gsub("GMT", "UTC") or ""
    each.zone = lacks_zone(each) and label:match "UTC([-+][01]%d:[0-5]%d)" or nil
    if lacks_zone(each) and not each.zone and not label:find "UTC%f[^%w+-]" and not label:find "UTC$" then
      note = note
        or each.name .. ' names no zone, and is read as UTC. If it is local time, add one: zone = "Europe/Berlin".'
    end
  end
  return note
end

-- Times in parts ------------------------------------------------------------------------------------------------------

---@param parts weir.Column[]
---@return string[]? texts each row's parts with spaces between them, as `parts` joins them
local function joined(parts)
  local texts = {}
  for _, part in ipairs(parts) do
    local own = part.path and not part.is_optional and #part.values == #parts[1].values and column.texts(part)
    if not own then return nil end
    for i, text in ipairs(own) do texts[i] = texts[i] and texts[i] .. " " .. text or text end
  end
  return texts
end

---@param parts weir.Column[]
---@param readings weir.TimeReading[]
---@return weir.Column
local function time_of_parts(parts, readings)
  local first, paths = parts[1], {}
  local made = { name = "time", parts = {}, values = first.values, arrivals = first.arrivals, is_optional = false }
  for i, part in ipairs(parts) do made.parts[i], paths[i] = part.path, script.path(part.path) end
  if #readings == 1 then
    column.set_time(made, readings[1])
  else
    made.remark = dates.offer(readings, ("parts = %s, "):format(literal.of(paths)))
  end
  return made
end

---@param each weir.Column
---@return boolean
local function has_only_dates(each)
  local reading = each.unsure_dates and each.unsure_dates[1] or each
  local texts = reading.times and column.texts(each)
  if not texts or (reading.format or ""):find "%%[HI]" then return false end
  return not (texts[1]:find ":" or texts[1]:find "%dT%d")
end

---@param each weir.Column
---@return boolean
local function is_named_as_clock(each)
  local name = each.name:lower()
  return dates.is_named_as_time(each.name) or (name:find "^hour" or name:find "^stunde" or name:find "^uhr") ~= nil
end

---The column that gives the time of day to a column of dates: the next one if it holds times of day, or else the first
---that is named as one. The second result says whether it can be read as one.
---@param date weir.Column
---@param columns weir.Column[] in the order of a CSV file's columns
---@param taken table<weir.Column, true>
---@return weir.Column?, boolean?
local function clock_for(date, columns, taken)
  local best, best_rank, is_readable = nil, 0, nil
  for position, each in ipairs(columns) do
    if not (each.times or each.maybe_time or each.unsure_dates or taken[each] or each.meta) and each.values[1] then
      local texts, name, is_named = column.texts(each), each.name:lower(), is_named_as_clock(each)
      local is_beside = each.csv and columns[position - 1] == date or name == date.name:lower():gsub("date", "time")
      local may_be_clock = texts and (is_named or is_beside) and not name:find "dur"
      local is_clock = texts and may_be_clock and dates.are_clocks(texts, is_named) or false
      local rank = (is_clock and 2 or 0) + (is_beside and (is_clock or is_named) and 1 or 0)
      if rank > best_rank then best, best_rank, is_readable = each, rank, is_clock end
    end
  end
  return best, is_readable
end

local CALENDAR = {
  { "%Y", "year", "yyyy", "yr" }, { "%m", "month", "mo" }, { "%d", "day", "dy" }, { "%H", "hour", "hr" },
  { "%M", "minute", "min" }, { "%S", "second", "sec" },
}

---A time from columns that are called year, month, day, hour and so on.
---@param columns weir.Column[]
---@return weir.Column?
local function time_of_calendar(columns)
  local by_name, parts, directives = {}, {}, {}
  for _, each in ipairs(columns) do by_name[each.name:lower()] = each end
  for i, names in ipairs(CALENDAR) do
    parts[i] = by_name[names[2]] or by_name[names[3]] or by_name[names[4]]
    if not parts[i] then break end
    directives[i] = names[1]
  end
  local texts = #parts >= 3 and joined(parts)
  local reading = texts and dates.by_format(texts, table.concat(directives, " "))
  return reading and time_of_parts(parts, { reading }) or nil
end

---The times that are spread over several columns, as new columns. A date that has its time of day elsewhere becomes
---text, since as a time it would put all of a day's rows at midnight.
---@param columns weir.Column[]
---@param is_cut boolean
---@return weir.Column[]
function times.of_parts(columns, is_cut)
  local made, taken = { time_of_calendar(columns) }, {}
  for _, date in ipairs(columns) do
    local clock, is_readable
    if date.path and has_only_dates(date) then clock, is_readable = clock_for(date, columns, taken) end
    local texts = clock and is_readable and joined { date, clock }
    local readings = texts and dates.of_text(texts) or {}
    if clock and readings[1] then
      made[#made + 1], taken[clock], date.remark = time_of_parts({ date, clock }, readings), true, nil
      date.times, date.format, date.unit = nil, nil, nil
      column.set_string(date, is_cut)
    elseif clock then
      date.lacks_clock = clock.name
    end
  end
  return made
end

return times
