-- :alarm, :match and :top worked out from their definitions, for one key's rows. `newest` is the input's last time.
local script = require "spec.row.script"

local by_definition = {}

local function with(row, more)
  local copy = {}
  for _, part in ipairs { row, more } do
    for name, value in pairs(part) do copy[name] = value end
  end
  return copy
end

-- Cuts the rows where the key has been quiet for more than `expire`. Each run has `stop`, the last time that it lives.
local function runs_of(rows, expire, newest)
  local runs = {}
  for i, row in ipairs(rows) do
    if i == 1 or expire and row.t > rows[i - 1].t + expire then runs[#runs + 1] = {} end
    table.insert(runs[#runs], row)
    runs[#runs].stop = math.min(expire and row.t + expire or newest, newest)
  end
  return runs
end

-- The first change by the rows from `from` on: its time, and the last row before it.
local function next_change(run, from, test, hold)
  for first = from, #run do
    local last = first
    while hold and run[last + 1] and run[last + 1].t <= run[first].t + hold do last = last + 1 end
    local holds = run[first].t + (hold or 0) <= run.stop
    for i = first, last do holds = holds and test(run[i]) end
    if holds then return run[first].t + (hold or 0), last end
  end
end

local function silences(run, silent, out)
  for i, row in ipairs(run) do
    local following = run[i + 1]
    if following and following.t > row.t + silent or not following and row.t + silent <= run.stop then
      table.insert(out, with(row, { active = true, at = row.t + silent }))
      if following then table.insert(out, with(following, { active = false, at = following.t })) end
    end
  end
end

function by_definition.alarm(rows, options, newest)
  local out, clear = {}, options.clear or function(row) return not options.when(row) end
  for _, run in ipairs(runs_of(rows, options.expire, newest)) do
    if options.silent then silences(run, options.silent, out) end
    local active, last = false, 0
    while options.when do
      local hold = options[active and "clear_hold" or "hold"]
      local at, latest = next_change(run, last + 1, active and clear or options.when, hold)
      if not at then break end
      active, last = not active, latest
      table.insert(out, with(run[last], { active = active, at = at }))
    end
  end
  return out
end

function by_definition.match(rows, options, newest)
  local steps, out, attempts = options.steps, {}, {}
  local last, is_absent = #steps, steps[#steps].absent
  local function emit(attempt, at)
    local row = { at = at, k = attempt[1].k }
    for i, kept in ipairs(attempt) do row[steps[i][1] .. "_t"], row[steps[i][1] .. "_x"] = kept.t, kept.x end
    out[#out + 1], attempts = row, {}
  end
  local function pass(time)
    local awaited = is_absent and attempts[last - 1]
    if awaited and awaited[1].t + options.within < time then emit(awaited, awaited[1].t + options.within) end
  end
  for _, row in ipairs(rows) do
    pass(row.t)
    for i = last, 1, -1 do
      local before = i == 1 and {} or attempts[i - 1]
      local is_blocked = is_absent and i == last - 1 and attempts[i]
      if before and row.t - (before[1] or row).t <= options.within and steps[i][2](row) and not is_blocked then
        attempts[i - 1], before[i] = nil, row
        if i < last then attempts[i] = before end
        if i == last and not is_absent then
          emit(before, row.t)
          break
        end
      end
    end
  end
  pass(newest + 1)
  return out
end

function by_definition.top(rows, options, newest)
  local out = {}
  local function first_of(run, count)
    return table.move(script.sorted(table.move(run, 1, count, 1, {}), options.precedes), 1, options.n, 1, {})
  end
  local function emit(list, final)
    for rank, row in ipairs(list) do table.insert(out, with(row, { rank = rank, final = options.early and final })) end
  end
  for _, run in ipairs(runs_of(rows, options.expire, newest)) do
    local shown = {}
    for i, row in ipairs(options.early and run or {}) do
      local multiple, list = options.early > 0 and (row.t // options.early + 1) * options.early, first_of(run, i)
      local is_due = not multiple or (run[i + 1] and run[i + 1].t or run.stop) >= multiple
      local has_changed = false
      for rank = 1, #list do has_changed = has_changed or list[rank] ~= shown[rank] end
      if is_due and has_changed then
        emit(list, false)
        shown = list
      end
    end
    emit(first_of(run, #run), true)
  end
  return out
end

return by_definition
