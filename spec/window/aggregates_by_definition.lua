-- Every aggregate, worked out from its definition over a plain list of rows.
-- A window is such a list, with `full` and, where it has them, `start`, `stop`, `edge` and `carried`.
local function present(rows, field)
  local values, times = {}, {}
  for _, row in ipairs(rows) do
    if row[field] ~= nil then values[#values + 1], times[#times + 1] = row[field], row.t end
  end
  return values, times
end

local function sorted(values)
  table.sort(values)
  return values
end

local function sum(values, zero)
  for _, value in ipairs(values) do zero = zero + value end
  return zero
end

local function central_sum(values, power)
  local mean, total = sum(values, 0.0) / #values, 0.0
  for _, value in ipairs(values) do total = total + (value - mean) ^ power end
  return total
end

local function variance(spent, power)
  return function(values) return #values > spent and (central_sum(values, 2) / (#values - spent)) ^ power or nil end
end

local function quantile(fraction)
  return function(values)
    if #values == 0 then return nil end
    local rank = 1 + fraction * (#sorted(values) - 1)
    local below, above = values[math.floor(rank)], values[math.ceil(rank)]
    return below + (above - below) * (rank % 1)
  end
end

local function tally(values)
  local counts, distinct, mode = {}, 0, nil
  for _, value in ipairs(sorted(values)) do
    counts[value] = (counts[value] or 0) + 1
    if counts[value] == 1 then distinct = distinct + 1 end
    if counts[value] > (counts[mode] or 0) then mode = value end
  end
  return mode, distinct
end

local function slope(values, positions)
  if positions[1] == positions[#positions] then return nil end
  local mean, middle, products = sum(values, 0.0) / #values, sum(positions, 0.0) / #values, 0.0
  for i, value in ipairs(values) do products = products + (value - mean) * (positions[i] - middle) end
  return products / central_sum(positions, 2)
end

-- The area, and the time that it covers.
local function steps(window, field, carries)
  local values, times = present(window, field)
  if carries and window.carried and window.carried[field] then
    table.insert(values, 1, window.carried[field])
    table.insert(times, 1, window.start)
  end
  if #values == 0 then return nil end
  local stop, area = window.has_end and window.stop or window[#window].t, 0.0
  for i, value in ipairs(values) do area = area + value * ((times[i + 1] or stop) - times[i]) end
  return area, stop - times[1]
end

local function with_edge(window)
  local rows = table.move(window, 1, #window, 1, {})
  rows[#rows + 1] = window.edge
  return rows
end

local function lines(window, field)
  local values, times = present(with_edge(window), field)
  if #values < 2 then return nil end
  local area = 0.0
  for i = 2, #values do area = area + (values[i - 1] + values[i]) / 2 * (times[i] - times[i - 1]) end
  return area, times[#times] - times[1]
end

local function mean_height(area, covered) return area and covered > 0 and area / covered or nil end

local DESCRIBE = [[function(w)
  local ids = {}
  for i, row in ipairs(w) do ids[i] = row.id end
  local middle = w[(#w + 1) // 2]
  return ("%s %s %s %s %s"):format(w.start, w.stop, w.first_index, middle and middle.id, table.concat(ids, ","))
end]]
local describe = load("return " .. DESCRIBE)()

local function described(rows, window)
  rows.start, rows.stop, rows.first_index = window.start, window.stop, rows[1] and rows[1].position
  return describe(rows)
end

-- Each has `name`, `text` (how a script declares it), `of(window)`, and the traits that not every test can use.
local all = {}

local function add(name, text, of, traits)
  local aggregate = traits or {}
  aggregate.name, aggregate.text, aggregate.of = name, "weir." .. text, of
  all[#all + 1] = aggregate
end

local function add_on_values(field, name, of, keeps_values)
  local function of_window(window) return (of(present(window, field))) end
  add(field .. "_" .. name, ("%s %q"):format(name, field), of_window, { keeps_values = keeps_values })
end

local function add_for_any_type(field)
  add_on_values(field, "count", function(values) return #values end)
  add_on_values(field, "min", function(values) return sorted(values)[1] end)
  add_on_values(field, "max", function(values) return sorted(values)[#values] end)
  add_on_values(field, "first", function(values) return values[1] end)
  add_on_values(field, "last", function(values) return values[#values] end)
  add_on_values(field, "mode", tally, true)
  add_on_values(field, "count_distinct", function(values) return select(2, tally(values)) end, true)
  add(field .. "_missing", ("missing %q"):format(field), function(window) return #window - #present(window, field) end)
  add(field .. "_previous", ("previous %q"):format(field),
    function(window) return (window[#window - 1] or {})[field] end)
end

local function add_for_numbers(field, zero)
  add_on_values(field, "sum", function(values) return sum(values, zero) end)
  add_on_values(field, "avg", function(values) return #values > 0 and sum(values, 0.0) / #values or nil end)
  add_on_values(field, "variance", variance(1, 1))
  add_on_values(field, "stddev", variance(1, 0.5))
  add_on_values(field, "variance_pop", variance(0, 1))
  add_on_values(field, "stddev_pop", variance(0, 0.5))
  add_on_values(field, "skew", function(values)
    if sorted(values)[1] == values[#values] then return nil end
    return central_sum(values, 3) / #values / (central_sum(values, 2) / #values) ^ 1.5
  end)
  add_on_values(field, "median", quantile(0.5), true)
  add(field .. "_p90", ("quantile(%q, 0.9)"):format(field),
    function(window) return quantile(0.9)((present(window, field))) end, { keeps_values = true })
  add(field .. "_by_row", ("slope(%q, 'row')"):format(field), function(window)
    local values, positions = present(window, field)
    for i in ipairs(positions) do positions[i] = i end
    return slope(values, positions)
  end)
end

local function add_over_time(field)
  local function add_timed(name, text, of, traits)
    traits.needs_time = true
    add(field .. "_" .. name, text:format(field), of, traits)
  end
  add_timed("by_time", "slope(%q, 1)", function(window) return slope(present(window, field)) end, {})
  add_timed("own", "integral(%q, { carry = false, per = 4 })", function(window)
    local area = steps(window, field, false)
    return area and area / 4
  end, {})
  add_timed("steps", "integral %q", function(window) return (steps(window, field, true)) end, { carries = true })
  add_timed("held", "time_avg %q",
    function(window) return mean_height(steps(window, field, true)) end, { carries = true })
  add_timed("lines", "integral(%q, { method = 'linear', carry = false })",
    function(window) return (lines(window, field)) end, { is_inclusive = true })
  add_timed("between", "time_avg(%q, { method = 'linear', carry = false })",
    function(window) return mean_height(lines(window, field)) end, { is_inclusive = true })
end

add("rows", "count()", function(window) return #window end)
add("full", "full()", function(window) return window.full end)
add("seen", ("custom('string(2000)', %s)"):format(DESCRIBE),
  function(window) return described(table.move(window, 1, #window, 1, {}), window) end,
  { keeps_values = true, is_custom = true })
add("seen_with_edge", ("custom('string(2000)', %s, { inclusive = true })"):format(DESCRIBE),
  function(window) return described(with_edge(window), window) end,
  { keeps_values = true, is_custom = true, is_inclusive = true })
for _, field in ipairs { "x", "n", "v", "s" } do add_for_any_type(field) end
for field, zero in pairs { x = 0.0, n = 0, v = 0.0 } do
  add_for_numbers(field, zero)
  add_over_time(field)
end
table.sort(all, function(a, b) return a.name < b.name end)

return all
