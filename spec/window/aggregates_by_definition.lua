-- Every aggregate, worked out from its definition over a plain list of rows.
-- A window is such a list, with `full` and, where it has them, `start`, `stop`, `edge`, `recent` (the key's rows before
-- it whose values are still carried), `reached` (how far an early result has come) and `own` (its row's index in
-- :over).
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

local function carried(window, field)
  local values = present(window.recent or {}, field)
  return values[#values]
end

-- The area, and the time that it covers.
local function steps(window, field, carries)
  local values, times = present(window, field)
  if carries and carried(window, field) then
    table.insert(values, 1, carried(window, field))
    table.insert(times, 1, window.start)
  end
  if #values == 0 then return nil end
  local stop, area = window.has_end and (window.reached or window.stop) or window.last_time or window[#window].t, 0.0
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

local function pairs_of(window, x, y)
  local xs, ys = {}, {}
  for _, row in ipairs(window) do
    if row[x] and row[y] then xs[#xs + 1], ys[#ys + 1] = row[x], row[y] end
  end
  return xs, ys
end

local function products(xs, ys)
  local x_mean, y_mean, total = sum(xs, 0.0) / #xs, sum(ys, 0.0) / #ys, 0.0
  for i in ipairs(xs) do total = total + (xs[i] - x_mean) * (ys[i] - y_mean) end
  return total
end

local function varies(values) return #values > 1 and math.min(table.unpack(values)) < math.max(table.unpack(values)) end

local function add_for_pairs(x, y)
  local function add_pair(name, text, of)
    add(x .. y .. "_" .. name, text:format(x, y), function(window) return of(pairs_of(window, x, y)) end)
  end
  add_pair("wavg", "wavg(%q, %q)", function(values, weights)
    local total = 0.0
    for i, value in ipairs(values) do total = total + value * weights[i] end
    return sum(weights, 0) ~= 0 and total / sum(weights, 0) or nil
  end)
  add_pair("covariance", "covariance(%q, %q)",
    function(xs, ys) return #xs > 1 and products(xs, ys) / (#xs - 1) or nil end)
  add_pair("corr", "corr(%q, %q)", function(xs, ys)
    return varies(xs) and varies(ys) and products(xs, ys) / math.sqrt(products(xs, xs) * products(ys, ys)) or nil
  end)
  add_pair("against", "slope(%q, { against = %q })",
    function(xs, ys) return varies(ys) and products(xs, ys) / products(ys, ys) or nil end)
end

local function add_winners(x, y)
  for name, beats in pairs { arg_min = function(a, b) return a < b end, arg_max = function(a, b) return a > b end } do
    add(x .. y .. "_" .. name, ("%s(%q, %q)"):format(name, x, y), function(window)
      local best = {}
      for _, row in ipairs(window) do
        if row[x] and (not best[x] or beats(row[x], best[x])) then best = row end
      end
      return best[y]
    end)
  end
end

local function add_increase(field, zero, wrap, carries)
  local options = ("{ wrap = %s, carry = %s }"):format(wrap, carries)
  add(("%s_increase_%s_%s"):format(field, wrap, carries), ("increase(%q, %s)"):format(field, options), function(window)
    local total, before = zero, carries and carried(window, field) or nil
    for _, value in ipairs((present(window, field))) do
      if before then total = total + (value >= before and value - before or wrap and value + wrap - before or value) end
      before = value
    end
    return total
  end, { carries = carries })
end

local function add_neighbours(field, distance)
  for name, direction in pairs { lag = -1, lead = 1 } do
    add(("%s_%s_%d"):format(field, name, distance), ("%s(%q, %d)"):format(name, field, distance), function(window)
      local own = direction < 0 and math.ceil(window.own) or math.floor(window.own)
      return (window[own + direction * distance] or {})[field]
    end, { needs_over = true })
  end
end

local function passes(row) return row.a ~= 1 and row.v > -50 end

-- The window as an aggregate with `where` sees it. A row that is left out is half way between its neighbours.
local function passing(window)
  local seen = { last_time = #window > 0 and window[#window].t }
  for _, name in ipairs { "full", "start", "stop", "has_end", "reached" } do seen[name] = window[name] end
  for i, row in ipairs(window) do
    if passes(row) then seen[#seen + 1] = row end
    if i == window.own then seen.own = #seen + (passes(row) and 0 or 0.5) end
  end
  seen.recent = window.recent and passing(window.recent)
  seen.edge = window.edge and passes(window.edge) and window.edge or nil
  return seen
end

-- The same aggregate, but only of the rows that pass. Scripts declare `with_where`; see random_windows.lua.
local function add_with_where(plain)
  local aggregate = { name = plain.name .. "_where", has_where = true, text = ("with_where(%s)"):format(plain.text) }
  function aggregate.of(window) return plain.of(passing(window)) end
  all[#all + 1] = setmetatable(aggregate, { __index = plain })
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
add_for_pairs("x", "n")
add_for_pairs("v", "x")
for x, y in pairs { x = "s", n = "id", s = "x", v = "n" } do add_winners(x, y) end
add_increase("n", 0, nil, true)
add_increase("n", 0, 100, false)
add_increase("x", 0.0, 8, true)
add_increase("v", 0.0, nil, false)
for field, distance in pairs { s = 1, x = 2, id = 5 } do add_neighbours(field, distance) end
for _, field in ipairs { "n", "s" } do
  add(field .. "_set", ("count_distinct(%q, { max_values = 999 })"):format(field),
    function(window) return select(2, tally((present(window, field)))) end)
end
table.sort(all, function(a, b) return a.name < b.name end)
for i = 1, #all do
  local name = all[i].name
  if name ~= "full" and not name:find "^[vs]_[^l]" then add_with_where(all[i]) end
end
table.sort(all, function(a, b) return a.name < b.name end)

return all
