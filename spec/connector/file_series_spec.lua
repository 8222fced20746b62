local dir = require "pl.dir"
local support = require "spec.support"
local peers = require "spec.connector.peers"

local HOUR, DAY = 3600, 86400

-- The files under out/, by name.
local function outputs(folder)
  local files = {}
  for _, file in ipairs(dir.getallfiles(folder:path("out"))) do
    local name = file:sub(#folder:path("out/") + 1)
    files[name] = folder:read("out/" .. name)
  end
  return files
end

local function script(to, options)
  options = options or {}
  return ([[weir.source("in", { from = %s, fields = { ts = "time(s)", n = "int" }, time = "ts", lateness = "0s",
    max_ahead = false, %s })%s:sink("out", { to = %s })]])
    :format(options.from or "weir.stdin()", options.source or "", options.steps or ':select { "n" }', to)
end

local function at(...)
  local records = {}
  for n, ts in ipairs { ... } do records[n] = { ts = ts, n = n } end
  return records
end

local function run(text, records, files)
  files = files or {}
  files["out/other"] = "kept"
  local finished = support.run(text, { stdin = records, files = files })
  assert.equal(0, finished.status, finished.stderr)
  local made = outputs(finished.folder)
  assert.equal("kept", made.other)
  made.other = nil
  return made, finished
end

describe("dated files", function()
  it("are named by each row's time, in folders that are made, and each has a header", function()
    assert.same({ ["1970/01-01 00:00%.csv"] = "n\n1\n2\n", ["1971/02-01 01:02%.csv"] = "n\n3\n" },
      (run(script 'weir.file("out/%Y/%m-%d %H:%M%%.csv", { dated = true })', at(0, 59, 396 * DAY + HOUR + 120),
        { ["out/1970/01-01 00:00%.csv"] = "of an earlier run" })))
  end)

  it("follow the zone's days and its repeated hour", function()
    local change = 1729990800 -- 03:00 becomes 02:00 in Berlin
    assert.same({ ["2024-10-26T23.csv"] = "n\n1\n", ["2024-10-27T02.csv"] = "n\n2\n3\n",
                  ["2024-10-27T03.csv"] = "n\n4\n" },
      (run(script 'weir.file("out/%FT%H.csv", { dated = true, zone = "Europe/Berlin" })',
        at(change - 3 * HOUR - 1, change - 1, change, change + HOUR))))
  end)

  it("put a window in the day that it covers", function()
    assert.same({ ["01.csv"] = "n\n2\n" }, (run(script('weir.file("out/%d.csv", { dated = true })',
      { steps = ':tumble { size = "1d", agg = { n = weir.count() } }:select { "n" }' }), at(0, DAY - 1))))
  end)

  it("keep the newest by date, and remove only what the pattern can make", function()
    local others = { "99-99-1969.csv", "30-02-1969.csv", "1-1-1969.csv", "01-01-1969.csv.gz", "ab-cd-efgh.csv" }
    local files = { ["out/[a]*31-12-1969.csv"] = "old", ["out/a01-01-1969.csv"] = "x" }
    local wanted = { ["a01-01-1969.csv"] = "x" }
    for _, name in ipairs(others) do files["out/[a]*" .. name], wanted["[a]*" .. name] = "x", "x" end
    wanted["[a]*31-01-1970.csv"], wanted["[a]*01-02-1970.csv"] = "n\n2\n", "n\n3\n"
    assert.same(wanted,
      (run(script 'weir.file("out/[a]*%d-%m-%Y.csv", { dated = true, keep = 2 })', at(0, 30 * DAY, 31 * DAY), files)))
  end)

  it("lose none to a row from long ago", function()
    assert.same({ ["2024.csv"] = "real", ["1970.csv"] = "n\n1\n" },
      (run(script 'weir.file("out/%Y.csv", { dated = true, keep = 1 })', at(0), { ["out/2024.csv"] = "real" })))
  end)

  it("lose none to rows from the future, whose files are limited too", function()
    local made = run(script 'weir.file("out/%Y.csv", { dated = true, keep = 1 })', at(7000000000, 8000000000),
      { ["out/2020.csv"] = "real" })
    assert.same({ ["2020.csv"] = "real", ["2223.csv"] = "n\n2\n" }, made)
  end)

  it("need a date in their name, and rows with times", function()
    assert.contains(support.mistake 'weir.file("a.csv", { dated = true })', "needs a date in it")
    assert.contains(support.mistake 'weir.file("%s.csv", { dated = true })', "but not %s")
    assert.contains(support.mistake 'weir.file("%H.csv", { dated = true, keep = 2 })', "needs %d too")
    assert.contains(support.mistake 'weir.file("%F.csv", { dated = true, max_size = "1M" })', "only one of")
    assert.contains(support.mistake 'weir.file("%F.csv", { zone = "UTC" })', "needs `dated = true`")
    assert.contains(support.mistake(peers.copy("weir.stdin()", 'weir.file("%F.csv", { dated = true })')), "row's time")
  end)
end)

describe("a rotating file", function()
  it("stays within its size, splits no row, and keeps that many old files", function()
    assert.same({ ["a.csv"] = "n\n10\n", ["a.csv.1"] = "n\n7\n8\n9\n", ["a.csv.2"] = "n\n4\n5\n6\n",
                  ["a.csv.2019"] = "x" },
      (run(script 'weir.file("out/a.csv", { max_size = 8, keep = 2 })', at(1, 2, 3, 4, 5, 6, 7, 8, 9, 10),
        { ["out/a.csv"] = "old", ["out/a.csv.1"] = "old", ["out/a.csv.2019"] = "x" })))
  end)

  it("gives a row that is larger than its size a file of its own, and keeps all by default", function()
    assert.same({ ["a.csv"] = "n\n3\n", ["a.csv.1"] = "n\n2\n", ["a.csv.2"] = "n\n1\n" },
      (run(script 'weir.file("out/a.csv", { max_size = 1 })', at(1, 2, 3))))
  end)
end)

describe("a file that an edit makes a rotating one", function()
  it("keeps its rows, at a reload and at a restart", function()
    local folder = support.folder()
    local function text(options)
      return 'local weir = require "weir"; '
        .. peers.copy('weir.file("in.jsonl", { follow = true })', ('weir.file("out/a.csv", { %s })'):format(options))
    end
    local function add(running, n)
      folder:append("in.jsonl", peers.lines(n, n))
      running:wait_until(function() return (folder:read("out/a.csv") or ""):find(n .. "\n") end, "row " .. n)
    end
    folder:write("out/a.csv", "")
    local running = support.start(text "", { folder = folder, args = { "--state", "state" } })
    add(running, 1)
    folder:write("script.lua", text "max_size = 99")
    add(running:signal("hup"):wait_for("reloaded"), 2)
    running:stop()
    add(support.start(text "", { folder = folder, args = { "--state", "state" } }), 3)
    assert.same({ ["a.csv"] = "n\n1\n2\n3\n" }, outputs(folder))
  end)
end)

describe("through kill -9 with --state", function()
  -- The script kills its own run at the first row that has not done so before, wherever the checkpoints fall.
  local KILLING = [[:filter(function(r)
    if r.n %% 611 == 0 and not io.open("killed" .. r.n) then
      io.open("killed" .. r.n, "w"):close()
      os.execute(%q)
    end
    return true
  end):select { "n" }]]

  local function finish(text, input, save_every)
    local folder, kills = support.folder(), -1
    folder:write("out/other", "")
    folder:write("in.jsonl", input)
    local options = { folder = folder, args = { "--state", "state", "--save-every", save_every } }
    repeat
      kills = kills + 1
      local status = support.run(text, options).status
    until status ~= 128 + 9 or kills > 20
    return outputs(folder), kills
  end

  -- Files come and go while it looks.
  local function holds(folder, text)
    local is_read, files = pcall(outputs, folder)
    for _, content in pairs(is_read and files or {}) do
      if content:find(text, 1, true) then return true end
    end
    return false
  end

  for name, case in pairs {
    ["rotating files"] = { 'weir.file("out/a.csv", { max_size = 700 })' },
    ["rotating files with `keep`"] = { 'weir.file("out/a.csv", { max_size = 300, keep = 3 })' },
    ["dated files with `keep`"] = { 'weir.file("out/%F/%H.csv", { dated = true, keep = 5 })' },
    ["dated files that senders return to"] =
      { 'weir.file("out/%F-%H.csv", { dated = true })', 'clock_by = "k", max_keys = 3' },
  } do
    local input = {}
    for n = 1, 5000 do
      local k = case[2] and n // 7 % 3 or 0
      input[n] = ('{"ts":%d,"n":%d,"k":%d}\n'):format(n * 20 + k * 5 * HOUR, n, k)
    end
    local function text(from, steps)
      return (script(case[1], { from = from, source = case[2], steps = steps }):gsub('n = "int"', '%0, k = "int"'))
    end

    it(name .. " are those of an undisturbed run", function()
      local function with(command) return text('weir.file "in.jsonl"', KILLING:format(command)) end
      local wanted = finish(with "true", table.concat(input), "1h")
      for _, save_every in ipairs { "1ms", "1h" } do
        local made, kills = finish(with "kill -9 $PPID", table.concat(input), save_every)
        assert.equal(8, kills)
        assert.same(wanted, made)
      end
    end)

    it(name .. " are so too when a live source is replayed from the journal", function()
      local random, folder = support.random(13), support.folder()
      local options = { folder = folder, logs = support.folder(), args = { "--state", "state" } }
      local live = text('weir.file("in.jsonl", { follow = true })', ':select { "n" }')
      folder:write("out/other", "")
      for last = 1250, #input, 1250 do
        local running = support.start(live, options)
        folder:append("in.jsonl", table.concat(input, "", last - 1249, last))
        local awaited = ("\n%d\n"):format(last == #input and last or last - random:int(0, 10))
        running:wait_until(function() return holds(folder, awaited) end, "row" .. awaited)
        running:stop(last < #input and "kill" or "term")
      end
      assert.same(finish(text('weir.file "in.jsonl"', ':select { "n" }'), table.concat(input), "1h"), outputs(folder))
    end)
  end
end)
