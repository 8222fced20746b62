local interpose = require "spec.engine.interpose"
local job = require "spec.engine.every_step_job"
local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local support = require "spec.support"
local uv = require "luv"

local STATE = { "--state", "state" }

local function summing(from, over, after)
  return ([[weir.source("s", { from = %s, fields = { n = "int" } })
    :over { %s, agg = { weir.sum "n" } }%s:sink "out"]]):format(from, over or "rows = 100", after or "")
end

-- Sends the numbers, waits for as many rows, and stops.
local function run_live(folder, script, numbers, signal)
  local sender = live.sender()
  local run = support.start(script(sender.from), { folder = folder, args = STATE })
  for _, n in ipairs(numbers) do sender:send { n = n } end
  run:wait_rows(#numbers)
  return run:stop(signal)
end

local function checkpoint_inode(folder) return (uv.fs_stat(folder:path "state/checkpoint") or {}).ino end

describe("--state", function()
  it("keeps windows, held rows and counters through a stop, without closing anything", function()
    local folder = support.folder()
    local function run(times, args)
      local sender = live.sender()
      local process = support.start(([[weir.source("s",
        { from = %s, fields = { t = "int" }, time = "t", lateness = 5, idle = false })
        :tumble { size = 10, agg = { weir.count() } }:sink "out"]])
          :format(sender.from), { folder = folder, args = args })
      for _, t in ipairs(times) do sender:send { t = t } end
      return process
    end
    local first = run({ 1, 3, 12, 2 }, STATE):wait_for("late"):stop()
    assert.same({ 0, {} }, { first.status, first.rows })
    local second = run({ 4, 9, 30 }, { "--count", 3, table.unpack(STATE) }):wait()
    assert.same({ 3, 1, 1 }, live.column(second.rows, "count"))
    assert.same({ 7, { late = 2 } }, { second.stats.sources.s.received, second.rejected })
    assert.not_contains(second.stderr, "afresh")
  end)

  it("keeps a step when those around it change or its bounds grow", function()
    local folder = support.folder()
    run_live(folder, function(from) return summing(from, 'rows = 100, by = "n", max_keys = 2') end, { 1, 2 })
    local run = run_live(folder, function(from)
      return summing(from, 'rows = 100, by = "n", max_keys = 5000', ':number "i"'):gsub(":over", ":filter(next)%0")
    end, { 2, 3 })
    assert.same({ 4, 3 }, live.column(run.rows, "n_sum"))
    assert.contains(run.stderr, "number (script.lua:2) starts afresh")
    assert.not_contains(run.stderr, "set aside")
  end)

  it("sets aside what a changed step leaves, where it can be taken up again", function()
    local folder = support.folder()
    run_live(folder, summing, { 1, 2 })
    local changed = run_live(folder, function(from) return summing(from, 'rows = 100, by = "n", max_keys = 9') end,
      { 4 })
    assert.same({ 4 }, live.column(changed.rows, "n_sum"))
    assert.contains(changed.stderr, "over (script.lua:2) starts afresh")
    assert(os.rename(folder:path(changed.stderr:match "set aside in (%S+)"), folder:path "state/checkpoint"))
    assert.same({ 11 }, live.column(run_live(folder, summing, { 8 }).rows, "n_sum"))
  end)

  it("tells steps that are alike apart by where they lie", function()
    local folder = support.folder()
    local function run(order, n)
      return support.run(([[
        local s = weir.source("s", { from = weir.rows { { n = %d } }, fields = { n = "int" } })
        for name in (%q):gmatch "." do
          s:derive("n", "int", function(r) return name == "a" and r.n or -r.n end)
            :over { rows = 9, agg = { weir.sum "n" } }:sink(name, { to = weir.file(name .. ".jsonl") })
        end]]):format(n, order), { folder = folder, args = STATE })
    end
    run("ab", 1)
    run("ba", 2)
    assert.same({ 1, 3 }, live.column(folder:rows "a.jsonl", "n_sum"))
  end)

  it("does not guess between steps that are alike, nor keep the rows of a join whose sides have changed places",
    function()
    local folder = support.folder()
    local function run(n, rest)
      return support.run(([[
        local function feed(name, sign)
          return weir.source(name, { from = weir.rows { { t = %d, n = sign } }, fields = { t = "int", n = "int" },
                                     time = "t", lateness = 0 })
        end
        local a, b = feed("a", 1), feed("b", -1)
        local function total(stream, name)
          stream:over { rows = 9, agg = { weir.sum "n" } }:sink(name, { to = weir.file(name .. ".jsonl") })
        end
        local PAIRS = { within = 10, max_rows = 9 }
        ]]):format(n) .. rest, { folder = folder, args = STATE })
    end
    run(1, 'total(a, "x"); total(a:derive("n", "int", function() return 7 end), "y"); a:join(b, PAIRS):sink "out"')
    local second = run(2, 'total(a:derive("n", "int", function() return 7 end), "z"); b:join(a, PAIRS):sink "out"')
    assert.same({ 7 }, live.column(folder:rows "z.jsonl", "n_sum"))
    assert.rows({ { t = 2, n = -1, t_right = 2, n_right = 1 } }, second.rows)
  end)

  it("gives weir.state back before the script runs, and names a table that it cannot save", function()
    local folder = support.folder()
    local script = [[
      local kept = weir.state "kept"
      kept.runs, kept.list = (kept.runs or 0) + 1, kept.list or { 1.0, { [7] = "\255" } }
      weir.state("odd").fn = print
      print(kept.runs, math.type(kept.list[1]), kept.list[2][7]:byte())
      weir.source("s", { from = weir.rows {}, fields = { n = "int" } }):sink "out"]]
    assert.contains(support.run(script, { folder = folder, args = STATE }).stderr, 'weir.state("odd") is not saved')
    assert.equal("2\tfloat\t255\n", support.run(script, { folder = folder, args = STATE }).stdout)
  end)

  it("saves a weir.state that fills most of the Lua heap", function()
    local folder = support.folder()
    local script = [[
      weir.limits { lua_memory = "3M" }
      local seen, count = weir.state "seen", 0
      for _ in pairs(seen) do count = count + 1 end
      print(count)
      for n = 1, 60000 do seen[-n] = n end
      weir.source("s", { from = weir.rows {}, fields = { n = "int" } }):sink "out"]]
    assert.not_contains(support.run(script, { folder = folder, args = STATE }).stderr, "is not saved")
    assert.equal("60000\n", support.run(script, { folder = folder, args = STATE }).stdout)
  end)

  it("goes on with a file that has grown, and with the next day's file", function()
    local folder, script = support.folder(), [[
      weir.source("s", { from = weir.file(arg[1]), fields = { t = "int" }, time = "t", lateness = 0 })
        :tumble { size = 10, agg = { weir.count() } }:sink("out", { to = weir.file "out.jsonl" })]]
    for _, day in ipairs { { "a.csv", "t\n1\n2\n", { 2 } }, { "a.csv", "t\n1\n2\n", { 2 } },
      { "a.csv", "t\n1\n2\n3\n11\n", { 3, 1 } },
                           { "b.csv", "t\n12\n", { 3, 2 } } } do
      local run = support.run(script, { folder = folder, files = { [day[1]] = day[2] },
        args = { "--state", "state", "--", day[1] } })
      assert.same({ 0, day[3] }, { run.status, live.column(folder:rows "out.jsonl", "count") }, run.stderr)
    end
  end)

  it("sends again after a stop what a peer that was away did not get, if the input is a file", function()
    local folder, endpoint = support.folder(), support.endpoint()
    local script = peers.copy('weir.file "in.jsonl"', ("weir.zmq.push { connect = %q }"):format(endpoint))
    local first = support.start(script, { folder = folder, args = STATE,
      files = { ["in.jsonl"] = peers.numbers(1, 50) } })
    assert.contains(first:wait_for("is waiting for"):stop().stderr, "the state is not saved")
    local reader = peers.zmq(endpoint, "show_rows(socket(zmq.PULL, bind=True))")
    assert.equal(0, support.run(script, { folder = folder, args = STATE }).status)
    assert.rows(peers.numbers(1, 50), reader:wait_rows(50))
  end)

  it("gives a file that was rotated away a header again", function()
    local folder = support.folder()
    for n = 1, 2 do
      support.run(peers.copy("weir.stdin()", 'weir.file "out.csv"'),
        { folder = folder, args = STATE, stdin = { { n = n } } })
      assert.equal(("n\n%d\n"):format(n), (folder:read("out.csv"):gsub("\r", "")))
      os.remove(folder:path "out.csv")
    end
  end)

  it("is refused to a second run, and private to its owner", function()
    local folder = support.folder()
    local first = support.start(summing "weir.stdin()", { folder = folder, args = STATE, stdin = true })
    first:wait_until(function() return checkpoint_inode(folder) end, "a checkpoint")
    local second = support.run(summing "weir.stdin()", { folder = folder, args = STATE })
    assert.equal(1, second.status)
    assert.contains(second.stderr, "in use by another run")
    assert.same({ "700", "600" }, { peers.mode(folder:path "state"), peers.mode(folder:path "state/checkpoint") })
  end)

  it("does not write a state that has not changed", function()
    local folder, sender = support.folder(), live.sender()
    local run = support.start(summing(sender.from) .. '; weir.every("2ms", function() print "tick" end)',
      { folder = folder, args = { "--state", "state", "--save-every", "1ms" } })
    run:wait_until(function() return checkpoint_inode(folder) end, "a checkpoint")
    local before, ticks = uv.fs_stat(folder:path "state/checkpoint").mtime, #run.stdout
    run:wait_until(function() return #run.stdout > ticks + 100 end, "time to pass")
    assert.same(before, uv.fs_stat(folder:path "state/checkpoint").mtime)
    local bytes = folder:read "state/checkpoint"
    sender:send { n = 1 }
    run:wait_until(function() return folder:read "state/checkpoint" ~= bytes end, "a new checkpoint")
  end)

  it("refuses a damaged checkpoint by name, and touches nothing", function()
    local folder, random = job.folder(job.input(300)), support.random(3)
    local output, good = job.finish(folder, STATE), folder:read "state/checkpoint"
    local damaged = { "", good:sub(1, 20), good:sub(1, -9), good .. "x" }
    for _, at in ipairs { 1, 9, 17, 25, #good, random:int(33, #good), random:int(33, #good) } do
      damaged[#damaged + 1] = good:sub(1, at - 1) .. string.char(good:byte(at) ~ 4) .. good:sub(at + 1)
    end
    for _, bytes in ipairs(damaged) do
      folder:write("state/checkpoint", bytes)
      local run = job.start(folder, STATE):wait()
      assert.equal(1, run.status)
      assert.contains(run.stderr, "state/checkpoint is damaged")
      assert.equal(bytes, folder:read "state/checkpoint")
      job.assert_same(output, job.output(folder))
    end
  end)

  -- Each sample was written by its script after 600 messages. Format 1 holds summaries that :over no longer makes, so
  -- the last digits of its floats may differ.
  for sample, name in pairs { ["version-1"] = "every_step.lua", ["version-2"] = "every_step_2.lua" } do
    it("opens a stored checkpoint: " .. sample, function()
      local input = job.input(900)
      local whole, folder = job.folder(input), job.folder(input)
      assert.equal(3, job.start(whole, {}, nil, name):wait().status)
      job.start(folder, { "--state", "state", "--count", "600" }, nil, name):wait()
      assert(uv.fs_copyfile(support.root .. "/spec/engine/checkpoints/" .. sample, folder:path "state/checkpoint"))
      local inexact = sample == "version-1" and { "rows", "following", "range", "forgetting" } or {}
      for _, step in ipairs(inexact) do os.remove(folder:path(step .. ".out.jsonl")) end
      assert.not_contains(job.start(folder, STATE, nil, name):wait().stderr, "afresh")
      local expected, actual = job.output(whole), job.output(folder)
      for _, step in ipairs(inexact) do
        local all, resumed = whole:rows(step .. ".out.jsonl"), folder:rows(step .. ".out.jsonl")
        assert.is_true(#resumed > 400)
        assert.rows(table.move(all, #all - #resumed + 1, #all, 1, {}), resumed)
        expected[step .. ".out.jsonl"] = nil
      end
      job.assert_same(expected, actual, sample)
    end)
  end

  if support.is_sanitized then return end

  it("reports a disk that fills, runs on, and leaves the last good checkpoint", function()
    local folder, sender = support.folder(), live.sender()
    run_live(folder, summing, { 1 })
    local run = support.start(summing(sender.from),
      { folder = folder, args = { "--state", "state", "--save-every", "1ms" },
      env = interpose.build() { FAIL_WRITE = 1, FAIL_LASTS = 1 } })
    sender:send { n = 2 }
    run:wait_for "a checkpoint failed, and the last good one stands"
    sender:send { n = 4 }
    assert.same({ 3, 7 }, live.column(run:wait_rows(2), "n_sum"))
    assert.equal(1, run:stop().status)
    assert.contains(run.stderr, "No space left")
    assert.same({ 9 }, live.column(run_live(folder, summing, { 8 }).rows, "n_sum"))
  end)
end)
