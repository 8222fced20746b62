-- `clock_by`: each sender's rows give what they would give if it were the only sender.
local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local rig = require "spec.time.rig"
local support = require "spec.support"

local EVERY_KEYED_STEP = [[
local weir = require "weir"
local s = weir.source("s", { from = weir.file "in.jsonl", time = "t", lateness = arg[1], max_ahead = false,
  sequence = "n", fields = { t = "time(ms)", d = "string(4)", k = "int", n = "int", x = "float?" },
  clock_by = arg[2] and "d", max_keys = arg[2] and 8 })
local function save(name, stream) stream:sink(name, { to = weir.file(name .. ".jsonl") }) end
local function high(r) return r.x ~= nil and r.x > 0 end
local function low(r) return r.x ~= nil and r.x < -50 end
local function keyed(options)
  options.by, options.max_keys = options.by or { "k", "d" }, 64
  return options
end
local function window(options, is_sliding)
  options.agg = {
    weir.count(), weir.missing "x", weir.sum "x", weir.avg "x", weir.min "x", weir.max "x", weir.first "x",
    weir.last "x", weir.stddev "x", weir.skew "x", weir.median "x", weir.mode "x", weir.count_distinct "x",
    weir.integral "x", weir.time_avg "x", weir.slope("x", "1s"), weir.full(), weir.previous "x",
    size = weir.custom("int", function(w) return #w end), peak = weir.arg_max("x", "n"), weighted = weir.wavg("x", "n"),
    corr = weir.corr("x", "n"), rise = weir.increase "n", highs = weir.count { where = high },
    lag = is_sliding and weir.lag("x", 2) or nil, rough = not is_sliding and weir.median("x", { error = 0.05 }) or nil,
  }
  options.max_rows = not options.rows and 4000 or nil
  return keyed(options)
end
save("rows", s)
save("over_rows", s:over(window({ rows = 5, expire = "300ms" }, true)))
save("over_following", s:over(window({ rows = 3, following = 2 }, true)))
save("over_range", s:over(window({ range = "200ms", following = "40ms" }, true)))
save("tumble", s:tumble(window { size = "250ms", empty = true, expire = "600ms" }))
save("tumble_rows", s:tumble(window { rows = 4 }))
save("hop", s:filter(high):hop(window { size = "500ms", slide = "150ms" }))
save("session", s:session(window { gap = "60ms", early = "40ms" }))
save("early", s:tumble(window { size = "300ms", early = "100ms" }))
save("group", s:group(window { early = "150ms" }))
save("nested", s:tumble(keyed { size = "100ms", agg = { weir.count() } })
  :hop(keyed { by = "d", size = "400ms", slide = "200ms", agg = { weir.sum "count" } }))
save("interpolate", s:interpolate(keyed { every = "100ms", gap = "400ms", max_rows = 4000, fill = { x = "linear" } }))
save("scan", s:scan(keyed { expire = "200ms", state = { total = "int" }, initial = { total = 0 } },
  function(state, row) state.total = state.total + row.n end))
save("throttle", s:throttle(keyed { every = "120ms" }))
save("alarm", s:alarm(keyed { when = high, hold = "50ms", clear = low, clear_hold = "20ms" }))
save("silent", s:alarm(keyed { silent = "90ms" }))
save("match", s:match(keyed { within = "100ms", steps = { { "up", high }, { "down", low, absent = true } } }))
save("top", s:top(keyed { n = 3, order = "-n", expire = "200ms", early = "300ms" }))
]]
local OUTPUTS = {}
for name in EVERY_KEYED_STEP:gmatch 'save%("([%w_]+)"' do OUTPUTS[#OUTPUTS + 1] = name end

-- Some rows are late, and the senders' times are anywhere from 1970 on.
local function rows_of_sender(random, name)
  local rows, now, n = {}, random:pick { 0, 1700000000000, 1700000030000 } + random:int(0, 999), 0
  for i = 1, random:int(1, 300) do
    now = now + (random:chance(0.02) and random:int(100, 1500) or random:int(0, 25))
    n = n + (random:chance(0.02) and 3 or 1)
    rows[i] = { t = now - random:int(0, random:chance(0.03) and 120 or 30), d = name, k = random:int(1, 3), n = n,
                x = random:chance(0.9) and random:int(-400, 400) / 4 or nil }
  end
  return rows
end

-- In runs of any length, so that some senders come as a backlog.
local function interleave(random, lists)
  local all, taken, left = {}, {}, 0
  for i, rows in ipairs(lists) do taken[i], left = 0, left + #rows end
  while #all < left do
    local i = random:int(1, #lists)
    for _ = 1, math.min(random:chance(0.05) and 100 or 1, #lists[i] - taken[i]) do
      taken[i] = taken[i] + 1
      all[#all + 1] = lists[i][taken[i]]
    end
  end
  return all
end

local function lines_of_sender(text, name)
  local lines = {}
  for line in text:gmatch "[^\n]+" do
    if line:find(('"d":"%s"'):format(name), 1, true) then lines[#lines + 1] = line end
  end
  return lines
end

describe("with `clock_by`, each sender's output", function()
  for seed = 1, 4 do
    it("is that of its rows alone, for every keyed step and through checkpoints: seed " .. seed, function()
      local random, lists = support.random(seed), {}
      local lateness = random:pick { "0s", "20ms", "50ms", "1s" }
      for i = 1, 4 do lists[i] = rows_of_sender(random, "d" .. i) end
      local all = interleave(random, lists)
      local folder, together = support.folder(), nil
      folder:write("in.jsonl", all)
      for _, count in ipairs { random:int(1, #all // 2), random:int(1, #all // 3), #all } do
        together = support.run(EVERY_KEYED_STEP,
          { folder = folder, args = { "--state", "state", "--count", count, "--", lateness, "by sender" } })
        assert(together.status == 0 or together.status == 3, together.stderr)
      end
      local late, lost = 0, 0
      for i, rows in ipairs(lists) do
        local alone = support.run(EVERY_KEYED_STEP, { files = { ["in.jsonl"] = rows }, args = { "--", lateness } })
        late, lost = late + (alone.rejected.late or 0), lost + alone.stats.sources.s.lost
        for _, name in ipairs(OUTPUTS) do
          local file, sender = name .. ".jsonl", "d" .. i
          local expected = lines_of_sender(alone.folder:read(file), sender)
          assert.same(expected, lines_of_sender(folder:read(file), sender), name)
        end
      end
      for _, name in ipairs(OUTPUTS) do assert(#folder:read(name .. ".jsonl") > 0, name .. " is empty") end
      assert.same({ { late = late > 0 and late or nil }, lost }, { together.rejected, together.stats.sources.s.lost })
    end)
  end
end)

describe("a sender in a file", function()
  -- Runs sender 1 with these times, between the steady rows of sender 2.
  local function run_with(times, options)
    local rows = {}
    for i, t in ipairs(times) do rows[2 * i - 1], rows[2 * i] = { t = t, k = 1 }, { t = i, k = 2 } end
    local run = support.run(([[
      weir.source("s", { from = weir.stdin(), fields = { t = "int", k = "int" }, time = "t", lateness = 0,
        max_ahead = 1000, clock_by = "k", max_keys = %d })
        :tumble { size = 100000, by = "k", max_keys = 2, agg = { weir.count() } }:sink "out"]])
      :format(options and options.max_keys or 2), { stdin = rows })
    local counts = { {}, {} }
    for _, row in ipairs(run.rows) do table.insert(counts[row.k], row.count) end
    return counts, run
  end

  local function series(...)
    local times = {}
    for _, part in ipairs { ... } do
      for i = 1, part[2] do times[#times + 1] = part[1] + i end
    end
    return times
  end

  it("whose clock goes back for sixteen rows restarts its time, and keeps them", function()
    local counts, run = run_with(series({ 50000, 3 }, { 0, 16 }))
    assert.same({ { 3, 16 }, { 19 } }, counts)
    assert.same({ {}, 1 }, { run.rejected, run.stats.sources.s.time_restarts })
    assert.contains(run.stderr, "its time restarts at 1 ")
  end)

  it("whose clock goes back for fewer has them rejected as late", function()
    local counts, run = run_with(series({ 50000, 3 }, { 0, 15 }, { 50010, 1 }, { 100, 15 }))
    assert.same({ { { 4 }, { 34 } }, { late = 30 } }, { counts, run.rejected })
  end)

  it("has a lone row far ahead rejected, and a real gap passed", function()
    local counts, run = run_with(series({ 0, 3 }, { 900000, 1 }, { 10, 20 }, { 200000, 20 }))
    assert.same({ { { 23, 20 }, { 44 } }, { future = 1 } }, { counts, run.rejected })
  end)

  it("that finds no room is rejected, and the others go on", function()
    local counts, run = run_with(series { 0, 5 }, { max_keys = 1 })
    assert.same({ { { 5 }, {} }, { max_keys = 5 } }, { counts, run.rejected })
    assert.contains(run.stderr, "no room for a new sender: raise `max_keys`")
  end)
end)

describe("live senders", function()
  local BY_SENDER = 'time = "t", clock_by = "k", '

  it("lose nothing and delay nobody, whatever their clocks say", function()
    local endpoint = support.endpoint()
    local run = support.start(rig.script(("weir.zmq.pull { bind = %q }"):format(endpoint),
      BY_SENDER .. 'max_keys = 200, lateness = "2s", idle = "1h"',
      ':tumble { size = "1m", by = "k", max_keys = 200, agg = { weir.count() } }'))
    -- Twelve minutes of readings, one every 10 s, and then the one that is `lateness` past the last minute's end.
    peers.zmq(endpoint, [[
out, start = socket(zmq.PUSH, sndhwm=0), (int(time.time()) // 60 - 12) * 60000
def offset(k): return {0: -start, 1: 2 * 3600000}.get(k, -30000 if k % 10 == 2 else 0)
def report(k, step): out.send(pack({"t": start + offset(k) + 10000 * step + 2000, "k": k}))
for step in range(73):
    for k in range(200):
        if k % 10 != 3 or step > 60:
            report(k, step)
        elif step == 60:
            for earlier in range(61):
                report(k, earlier)]])
    local minutes = {}
    for _, row in ipairs(run:wait_rows(200 * 12)) do minutes[row.k] = (minutes[row.k] or 0) + 1 end
    for k = 0, 199 do assert.equal(12, minutes[k]) end
    assert.equal(200 * 73, rig.sum(run:stop().rows, "count"))
    assert.same({}, run.rejected)
  end)

  it("go idle one by one, each from its own time, and then cost nothing", function()
    local run, sender = rig.start(BY_SENDER .. 'max_keys = 2, lateness = "50ms", idle = "50ms"',
      ':tumble { size = "100ms", by = "k", max_keys = 2, agg = { weir.count() } }')
    sender:send_each { { t = 1000, k = 1 }, { t = 4102444800000, k = 2 } }
    assert.same({ 1000, 4102444800000 }, live.column(run:wait_rows(2), "window_start"))
    run:wait_rest()
  end)

  it("end after `expire` of silence, and free their room", function()
    local run, sender = rig.start(BY_SENDER .. 'max_keys = 1, lateness = "1h", idle = false, expire = "50ms"',
      ':tumble { size = "1d", by = "k", max_keys = 1, agg = { weir.count() } }')
    for n, k in ipairs { 1, 2, 1 } do
      sender:send { t = 9 - n, k = k }
      assert.equal(k, run:wait_rows(n)[n].k)
    end
    assert.same({}, run:stop().rejected)
  end)

  it("keep their held rows and their silence through a restart", function()
    local sender = live.sender()
    local script = rig.script(sender.from, BY_SENDER .. 'max_keys = 2, lateness = "1s", idle = "1s"')
    local first = support.start(script, { args = { "--state", "state" } })
    sender:send_each { { t = 5000, k = 1 }, { t = 4900, k = 1 }, { t = 1000, k = 2 }, { t = 2000, k = 2 } }
    first:wait_rows(1)
    local before = first:stop().rows
    local second = support.start(script, { args = { "--state", "state" }, folder = first.folder })
    assert.equal(4, #before + #second:wait_rows(4 - #before))
  end)
end)

describe("`clock_by`", function()
  it("names what it lacks, and what cannot be below it", function()
    local TIMED = 'time = "t", lateness = "0s", '
    for _, case in ipairs {
      { 'clock_by = "k", max_keys = 2', "", "`clock_by` of weir.source needs `time`" },
      { TIMED .. 'clock_by = "k"', "", "with `clock_by` needs `max_keys`" },
      { TIMED .. 'expire = "1h"', "", "`expire` of weir.source needs `clock_by`" },
      { TIMED .. 'clock_by = "t", max_keys = 2', "", "cannot hold the `time` field" },
      { TIMED .. 'clock_by = "k", max_keys = 2', ':tumble { size = "1m", agg = { weir.count() } }', ":retime" },
    } do
      assert.contains(support.mistake(rig.script("weir.stdin()", case[1], case[2])), case[3])
    end
  end)
end)
