-- Joins by their definitions, on rows with `t`, `id` and the key fields `k` and `name`.
-- Each gives a list of { time, left, right }, where a side may be absent.
local script = require "spec.row.script"

local brute_force = {}

-- The two sides' keys differ in size and in whether they may be missing.
brute_force.FIELDS = {
  left = 'id = "int", k = "int?", name = "string(3)"',
  right = 'id = "int", k = "int?", name = "string(20)?"',
}

local NAMES = { left = { "a", "b", "abc" }, right = { "a", "b", "abc", "abcd", "abc and much more" } }

function brute_force.random_rows(random, side, count)
  return script.random_rows(random, count, function(row, i)
    row.id, row.k = i, random:chance(0.9) and random:int(1, 3) or nil
    row.name = (side == "left" or random:chance(0.9)) and random:pick(NAMES[side]) or nil
  end)
end

local function same_key(left, right, on)
  for _, name in ipairs(on) do
    if left[name] == nil or left[name] ~= right[name] then return false end
  end
  return true
end

local function keeps_left(how) return how == "left" or how == "full" or how == "anti" end

-- `matches(left)` lists a left row's right rows.
local function one_sided(lefts, how, matches)
  local results = {}
  for _, left in ipairs(lefts) do
    local found = matches(left)
    for _, right in ipairs(how == "anti" and {} or found) do
      table.insert(results, { time = left.t, left = left, right = right })
    end
    if #found == 0 and keeps_left(how) then table.insert(results, { time = left.t, left = left }) end
  end
  return results
end

function brute_force.table(lefts, rights, options)
  return one_sided(lefts, options.how, function(left)
    local found = {}
    for _, right in ipairs(rights) do
      found[#found + 1] = same_key(left, right, options.on) and right or nil
    end
    return found
  end)
end

-- `options.deletes` makes it a live table, whose rows come first at equal times.
function brute_force.asof(lefts, rights, options)
  return one_sided(lefts, options.how, function(left)
    local last
    for _, right in ipairs(rights) do
      if right.t <= left.t and same_key(left, right, options.on) then last = right end
    end
    local is_gone = not last
      or left.t - last.t > (options.within or math.huge)
      or options.deletes and options.deletes(last)
    return is_gone and {} or { last }
  end)
end

function brute_force.interval(lefts, rights, options)
  local results, is_matched = {}, {}
  for _, left in ipairs(lefts) do
    for _, right in ipairs(rights) do
      if right.t - left.t >= options.low and right.t - left.t <= options.high and same_key(left, right, options.on) then
        is_matched[left], is_matched[right] = true, true
        if options.how ~= "anti" then
          table.insert(results, { time = math.max(left.t, right.t), left = left, right = right })
        end
      end
    end
    if not is_matched[left] and keeps_left(options.how) then
      table.insert(results, { time = left.t + math.max(options.high, 0), left = left })
    end
  end
  for _, right in ipairs((options.how == "right" or options.how == "full") and rights or {}) do
    if not is_matched[right] then
      table.insert(results, { time = right.t - math.min(options.low, 0), right = right })
    end
  end
  return results
end

-- The rows that a sink shows for these results.
function brute_force.rows(results, on)
  local rows, is_key = {}, {}
  for _, name in ipairs(on) do
    is_key[name] = true
  end
  for i, result in ipairs(results) do
    rows[i] = {}
    for name, value in pairs(result.right or {}) do
      rows[i][is_key[name] and name or name .. "_right"] = value
    end
    for name, value in pairs(result.left or {}) do
      rows[i][name] = value
    end
  end
  return rows
end

-- What `:tumble { size = 1, agg = { weir.count() } }` shows for them: their times, and that they came in time order.
function brute_force.counts(results)
  local counts = {}
  for _, result in ipairs(script.sorted(results, function(a, b) return a.time < b.time end)) do
    if #counts == 0 or counts[#counts].window_start ~= result.time then
      table.insert(counts, { window_start = result.time, window_end = result.time + 1, count = 0 })
    end
    counts[#counts].count = counts[#counts].count + 1
  end
  return counts
end

return brute_force
