-- Every window, worked out by brute force from its definition.
--
-- Each function takes rows in time order, keyed by `k`, and a step's options. It first decides which rows find room,
-- counting the others in `rejected`; then it cuts the windows from the accepted rows alone. A window is a list of rows
-- with `output`, the fields that its aggregates are added to.
local windows = {}

local NEVER = 1 << 40

local function key_of(row) return row.k or "missing" end

local function where(list, test)
  local found = {}
  for i, item in ipairs(list) do
    if test(item, i) then found[#found + 1] = item end
  end
  return found
end

local function copy(row)
  local fields = {}
  for name, value in pairs(row) do fields[name] = value end
  fields.position = nil
  return fields
end

local function reject(rejected, reason) rejected[reason] = (rejected[reason] or 0) + 1 end

local function find(partitions, row)
  for at, partition in ipairs(partitions) do
    if key_of(partition[1]) == key_of(row) then return partition, at end
  end
end

-- Splits the accepted rows into partitions, each the life of one key. `rules.lasts(partition, now)` says whether one is
-- still held, `rules.rows(partition, now)` how many rows it holds, and `rules.may_go` whether it can be evicted.
local function partitions_of(rows, options, rejected, rules)
  local all, held = {}, {}
  for _, row in ipairs(rows) do
    held = where(held, function(partition) return rules.lasts(partition, row.t) end)
    local partition, at = find(held, row)
    local needs_room = not partition and #held == options.max_keys
    if needs_room and options.evict and rules.may_go(held[1], row.t) then needs_room = not table.remove(held, 1) end
    local held_rows = 0
    for _, each in ipairs(held) do held_rows = held_rows + rules.rows(each, row.t) end
    if needs_room or held_rows >= (options.max_rows or NEVER) then
      reject(rejected, needs_room and "max_keys" or "max_rows")
    else
      if partition then table.remove(held, at) else partition = {} all[#all + 1] = partition end
      partition[#partition + 1] = row
      held[#held + 1] = partition
    end
  end
  return all
end

local function quiet_for(partition, now) return now - partition[#partition].t end

function windows.over(rows, options, rejected)
  local following, range = options.following or 0, options.range
  local longer = range and following or 0
  local lifetime = math.min(options.expire or NEVER, range or NEVER) + longer
  local found = {}
  for _, partition in ipairs(partitions_of(rows, options, rejected, {
    lasts = function(partition, now) return quiet_for(partition, now) <= lifetime end,
    may_go = function(partition, now)
      return not (range and options.following) or quiet_for(partition, now) > longer
    end,
    rows = function(partition, now)
      return range and #where(partition, function(row) return now - row.t <= range + longer end) or 0
    end,
  })) do
    for at, row in ipairs(partition) do
      local window = where(partition, function(other, i)
        if not range then return i > at - options.rows and i <= at + following end
        return other.t >= row.t - range and (i <= at or options.following and other.t <= row.t + following)
      end)
      window.output = copy(row)
      window.full = range and row.t - partition[1].t >= range or not range and #window == options.rows + following
      window.order = row.position
      for i, other in ipairs(window) do window.own = other == row and i or window.own end
      found[#found + 1] = window
    end
  end
  table.sort(found, function(a, b) return a.order < b.order end)
  return found
end

local function runs(rows, options, rejected, traits, gap)
  local found = partitions_of(rows, options, rejected, {
    lasts = function(run, now) return quiet_for(run, now) <= (gap or NEVER) and #run ~= options.rows end,
    rows = function(run) return traits.keeps_values and not options.rows and #run or 0 end,
  })
  for _, run in ipairs(found) do run.output, run.full = { k = run[1].k }, #run >= (options.rows or 0) end
  return found
end

function windows.group(rows, options, rejected, traits) return runs(rows, options, rejected, traits) end

function windows.session(rows, options, rejected, traits)
  local found = runs(rows, options, rejected, traits, options.gap)
  for _, run in ipairs(found) do
    run.start, run.stop = run[1].t, run[#run].t + options.gap
    run.output.window_start, run.output.window_end, run.full = run.start, run.stop, run.stop <= rows[#rows].t
  end
  return found
end

-- The start of the first window that ends after `time`.
local function first_start(options, time)
  local slide, offset = options.slide or options.size, options.offset or 0
  return ((time - options.size - offset) // slide + 1) * slide + offset
end

local function is_covered(options, row) return first_start(options, row.t) <= row.t end

-- Whether a key is held as `arriving` comes, and how many of its rows.
local function holding(rows, arriving, options, traits)
  local last = rows[#rows]
  local waits = traits.is_inclusive and last.t < arriving.t
  local start = first_start(options, arriving.t - (traits.is_inclusive and 1 or 0))
  local function rows_from(time)
    return #where(rows, function(row) return row.t >= time and is_covered(options, row) end)
  end
  local open = waits and start or first_start(options, arriving.t)
  local is_dormant = (options.empty or traits.carries) and start <= last.t + (options.expire or NEVER)
  local is_own = key_of(last) == key_of(arriving)
  return rows_from(open) > 0 or is_dormant, rows_from(is_own and first_start(options, arriving.t) or open)
end

local function accepted_by_key(rows, options, rejected, traits)
  local keys = {}
  for _, row in ipairs(rows) do
    local own, held_keys, held_rows, is_held = find(keys, row), 0, 0, false
    for _, each in ipairs(keys) do
      local is_kept, count = holding(each, row, options, traits)
      held_keys, held_rows = held_keys + (is_kept and 1 or 0), held_rows + count
      is_held = is_held or each == own and is_kept
    end
    local lasts = (options.empty or traits.carries) and first_start(options, row.t) <= row.t + (options.expire or NEVER)
    local has_use = is_covered(options, row) or lasts
    if not is_held and (not has_use or held_keys == options.max_keys) then
      if has_use then reject(rejected, "max_keys") end
    elseif is_covered(options, row) and traits.keeps_values and held_rows >= options.max_rows then
      reject(rejected, "max_rows")
    elseif own then
      own[#own + 1] = row
    else
      keys[#keys + 1] = { row }
    end
  end
  return keys
end

function windows.hop(rows, options, rejected, traits)
  local keys, found, newest = accepted_by_key(rows, options, rejected, traits), {}, rows[#rows].t
  for start = first_start(options, rows[1].t), newest, options.slide or options.size do
    local stop = start + options.size
    for _, own in ipairs(keys) do
      local window = where(own, function(row) return row.t >= start and row.t < stop end)
      local recent = where(own, function(row) return row.t < start and start - row.t <= (options.expire or NEVER) end)
      window.start, window.stop, window.has_end, window.full = start, stop, true, stop <= newest
      window.edge = where(own, function(row) return row.t == stop end)[1]
      window.output, window.recent = { window_start = start, window_end = stop, k = own[1].k }, recent
      if #window > 0 or options.empty and #recent > 0 then found[#found + 1] = window end
    end
  end
  return found
end

function windows.tumble(rows, options, rejected, traits)
  if options.rows then return runs(rows, options, rejected, traits, options.expire) end
  return windows.hop(rows, options, rejected, traits)
end

local function frames_of(rows, options, rejected)
  local frames, open = {}, {}
  for _, row in ipairs(rows) do
    local place, is_inside = 0, true
    for _, dimension in ipairs(options.dims) do
      local value = row[dimension[1]]
      place, is_inside = place * 100 + value, is_inside and value >= dimension[2] and value <= dimension[3]
    end
    local frame = open[key_of(row)]
    if is_inside and (not frame or frame[1].frame ~= row.frame) then
      frame = { places = {}, taken = {} }
      frames[#frames + 1], open[key_of(row)] = frame, frame
    end
    if is_inside and not frame.taken[place] then
      frame[#frame + 1], frame.places[row], frame.taken[place] = row, place, true
    else
      reject(rejected, is_inside and "duplicate" or "range")
    end
  end
  return frames
end

function windows.grid(rows, options, rejected)
  local found, cells = {}, 1
  for _, dimension in ipairs(options.dims) do cells = cells * (dimension.preceding + dimension.following + 1) end
  for _, frame in ipairs(frames_of(rows, options, rejected)) do
    table.sort(frame, function(a, b) return frame.places[a] < frame.places[b] end)
    for _, row in ipairs(frame) do
      local window = where(frame, function(other)
        return #options.dims == #where(options.dims, function(dimension)
          local distance = other[dimension[1]] - row[dimension[1]]
          return distance >= -dimension.preceding and distance <= dimension.following
        end)
      end)
      window.output, window.full = copy(row), #window == cells
      found[#found + 1] = window
    end
  end
  return found
end

---Adds the early results of whole windows: what each was when a multiple of `early` was reached, or after each row.
function windows.with_early(found, options, newest)
  local all = {}
  for _, whole in ipairs(found) do
    for count, row in ipairs(whole) do
      local reached = options.early > 0 and (row.t // options.early + 1) * options.early or row.t
      local stop = options.gap and row.t + options.gap or whole.stop
      local is_last_before = options.early == 0 or not whole[count + 1] or whole[count + 1].t >= reached
      local stays_open = not stop or reached < stop or options.gap and reached == stop
      if is_last_before and stays_open and reached <= newest then
        local part = table.move(whole, 1, count, 1, { output = copy(whole.output), reached = reached, full = false })
        part.start, part.stop, part.has_end, part.recent = whole.start, stop, whole.has_end, whole.recent
        part.output.window_end, part.output.final = stop, false
        all[#all + 1] = part
      end
    end
    whole.output.final, all[#all + 1] = true, whole
  end
  return all
end

return windows
