-- Which field is the event time, and the options under which none of the sample's rows would be late or early.
local amount = require "weir.tools.amount"
local dates = require "weir.tools.infer.dates"
local duration = require "weir.duration"
local literal = require "weir.tools.literal"

local timing = {}

local SECOND = duration.UNITS.s
local LONGEST_DURATION = 100000 * duration.UNITS.d
local DEFAULT_BUFFER = 65536
-- A feed's rows would wait this long before anybody saw them.
local LONGEST_LIVE_LATENESS = 60 * SECOND
local TOLERATED_LIVE_DISORDER = 5 * SECOND
local FEWEST_SENDERS = 256
local ROUND_DURATIONS = { "0s", "10ms", "100ms", "500ms", "1s", "2s", "5s", "10s", "30s", "1m", "2m", "5m", "10m",
  "30m", "1h", "2h", "6h", "12h" }

---@param length number in nanoseconds
---@return string
local function round_up(length)
  for _, text in ipairs(ROUND_DURATIONS) do
    if duration.parse(text, "") >= length then return text end
  end
  return ("%dd"):format(-(-length // duration.UNITS.d))
end

---Exact, up to the longest duration that a script can state.
---@param later integer
---@param earlier integer
---@return number
local function difference(later, earlier)
  local rough = later + 0.0 - earlier
  return math.abs(rough) < LONGEST_DURATION and later - earlier or math.min(rough, LONGEST_DURATION)
end

---@class weir.Order
---@field column weir.Column
---@field sender weir.Column?
---@field senders integer
---@field behind integer how many rows came after a newer one
---@field disorder number the furthest that one of those rows was behind
---@field span number

---@param of weir.Column
---@param sender weir.Column? if given, a row is compared only with the rows that have the same value in this column
---@return weir.Order
local function order_of(of, sender)
  local order = { column = of, sender = sender, senders = 0, behind = 0, disorder = 0 }
  local oldest, newest, newest_of = of.times[1], of.times[1], {}
  for i, time in ipairs(of.times) do
    local key = sender and sender.values[i] or ""
    if not newest_of[key] then order.senders, newest_of[key] = order.senders + 1, time end
    if time < newest_of[key] then order.behind = order.behind + 1 end
    order.disorder = math.max(order.disorder, difference(newest_of[key], time))
    oldest, newest, newest_of[key] = math.min(oldest, time), math.max(newest, time), math.max(newest_of[key], time)
  end
  order.span = difference(newest, oldest)
  return order
end

---@param order weir.Order
---@return number
local function flaws(order)
  local stands_still = order.span == 0 and #order.column.times > 1
  return order.behind / #order.column.times + (stands_still and 0.2 or 0) +
    (dates.is_named_as_time(order.column.name) and 0 or 0.1)
end

---The time that every row has, and that is most nearly in order.
---@param columns weir.Column[]
---@return weir.Order?
function timing.best(columns)
  local best
  for _, each in ipairs(columns) do
    local order = each.times and not each.is_optional and not each.lacks_clock and order_of(each)
    if order and (not best or flaws(order) < flaws(best)) then best = order end
  end
  return best
end

---@param each weir.Column
---@return boolean
local function may_name_sender(each)
  if each.is_optional or not each.type then return false end
  local name = each.name:lower()
  -- Long numbers, such as those of meters, are ids whatever they are called.
  if each.type ~= "int" then return each.type:find "^string" ~= nil end
  return (name:find "id$" or name:find "^dev") ~= nil or each.values[1] > 1e6
end

---The order by sender, if the rows are far out of order as a whole but nearly in order for each value of some field.
---Of several such fields it takes the one with the fewest values.
---@param order weir.Order
---@param columns weir.Column[]
---@param tolerated number the most disorder that `lateness` alone handles well
---@return weir.Order?
local function order_by_sender(order, columns, tolerated)
  local best
  for _, each in ipairs(order.disorder > tolerated and columns or {}) do
    local own = may_name_sender(each) and #each.values == #order.column.times and order_of(order.column, each)
    local is_likely = own and own.disorder <= order.disorder / 10 and 3 * own.senders <= #each.values
    if own and is_likely and not (best and best.senders <= own.senders) then best = own end
  end
  return best
end

---@param times integer[]
---@param lateness string
---@return integer? buffer nil if the default will do
local function buffer_for(times, lateness)
  local length = duration.parse(lateness, "")
  if length == 0 or #times <= DEFAULT_BUFFER // 2 then return nil end
  local sorted, first, most = table.move(times, 1, #times, 1, {}), 1, 0
  table.sort(sorted)
  for last, time in ipairs(sorted) do
    while difference(time, sorted[first]) > length do first = first + 1 end
    most = math.max(most, last - first + 1)
  end
  return most > DEFAULT_BUFFER // 2 and amount.power_of_two(2 * most, DEFAULT_BUFFER) or nil
end

---@param order weir.Order
---@return table options, string note
local function untimed(order)
  return {}, ('To window by %s, add time = %s, lateness = "%s": its rows are that far out of order.'):format(
    order.column.name, literal.text(order.column.name), round_up(order.disorder))
end

---@param order weir.Order
---@param is_cut boolean
---@return table options, string? note
local function of_file(order, is_cut)
  local of = order.column
  if order.behind > #of.times / 4 and order.disorder > order.span / 4 then return untimed(order) end
  local lateness = round_up(math.min(order.disorder * (is_cut and 2.0 or 1), LONGEST_DURATION))
  return { time = of.name, lateness = lateness, buffer = buffer_for(of.times, lateness) }, order.behind > 0 and
    ("%s came out of order, by up to %s."):format(amount.of(order.behind, "row"),
      amount.duration(order.disorder / SECOND)) or nil
end

---@param order weir.Order
---@return table options, string? note
local function of_feed(order)
  if order.disorder > LONGEST_LIVE_LATENESS then return untimed(order) end
  local of, ahead, silence = order.column, 0, 0
  local arrivals = assert(of.arrivals)
  for i, arrival in ipairs(arrivals) do
    ahead = math.max(ahead, difference(of.times[i], arrival))
    silence = math.max(silence, arrival - (arrivals[i - 1] or arrival))
  end
  local options = { time = of.name, lateness = round_up(math.max(2 * order.disorder, SECOND)) }
  options.idle = round_up(math.max(2 * silence, 10 * SECOND))
  options.buffer = buffer_for(of.times, options.lateness)
  if ahead <= SECOND or order.sender then return options end
  options.max_ahead = false
  return options, ("Its times run up to %s ahead of this machine's clock."):format(amount.duration(ahead / SECOND))
end

---@param columns weir.Column[]
---@param sample weir.Sample
---@return string?
local function why_untimed(columns, sample)
  for _, each in ipairs(columns) do
    if each.lacks_clock then
      return ("There is no `time`: %s has only dates, and %s cannot be read as their time of day.")
        :format(each.name, each.lacks_clock)
    end
  end
  return sample.arrivals and "Rows are timed by their arrival." or nil
end

---@param columns weir.Column[]
---@param sample weir.Sample
---@return table options the source's options about time
---@return string? note
function timing.options(columns, sample)
  local order = timing.best(columns)
  if not order then return {}, why_untimed(columns, sample) end
  local by_sender = order_by_sender(order, columns, sample.arrivals and TOLERATED_LIVE_DISORDER or order.span / 4)
  local options, note = (sample.arrivals and of_feed or of_file)(by_sender or order, sample.is_cut)
  if not (by_sender and options.time) then return options, note end
  options.clock_by, options.max_keys = by_sender.sender.name, amount.power_of_two(4 * by_sender.senders, FEWEST_SENDERS)
  return options, ("Each `%s` has its own clock: its rows are in order, but up to %s behind another's.")
    :format(options.clock_by, amount.duration(order.disorder / SECOND))
end

return timing
