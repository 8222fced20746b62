local support = require "spec.support"
local peers = require "spec.connector.peers"
local lines = peers.lines

describe("a followed file", function()
  local folder
  before_each(function() folder = support.folder() end)

  local function start(options, ...)
    local from = 'weir.file("log", { follow = true }), ' .. (options or 'format = "json"')
    return support.start(peers.copy(from, 'weir.file "out.jsonl"'), { folder = folder, logs = folder, args = { ... } })
  end

  local function resume() return start(nil, "--state", "state") end
  local function append(text, name) folder:append(name or "log", text) end
  local function rename(from, to) assert(os.rename(folder:path(from), folder:path(to))) end

  local function wait_for_row(run, n)
    run:wait_until(function() return (folder:read("out.jsonl") or ""):find(lines(n, n), 1, true) end, "row " .. n)
  end

  local function expect(run, last)
    wait_for_row(run, last)
    assert.is_true(lines(1, last) == folder:read("out.jsonl"), "each row once, in order")
  end

  it("is awaited, read from its start and on as it grows, and a half line waits for its end", function()
    local run = start 'format = "csv"':wait_for("waiting for log: No such file or directory")
    append "n\n1\n2\n3\n4\n5\n6\n7\n8\n9\n1"
    expect(run, 9)
    append "0\n"
    expect(run, 10)
  end)

  it("is read on after a rename until the writer has moved to the new file, which has its own header", function()
    append "n,m\n1,0\n"
    local run = start 'format = "csv"'
    expect(run, 1)
    rename("log", "log.1")
    append ""
    append("2,0\n", "log.1")
    expect(run, 2)
    append("3,0", "log.1")
    append "m,n\n0,4\n"
    expect(run, 4)
  end)

  it("is read from its start after a truncation, even if it has already grown past the old place", function()
    append(lines(1, 2))
    local run = start()
    expect(run, 2)
    run:signal("stop")
    folder:write("log", lines(3, 9))
    expect(run:signal("cont"), 9)
    assert.contains(run.stderr, "log was truncated")
  end)

  it("loses no line to copytruncate that is in the copy", function()
    append(lines(1, 2))
    local run = start()
    expect(run, 2)
    run:signal("stop")
    folder:write("log.1", lines(1, 4))
    folder:write("log", lines(5, 6))
    expect(run:signal("cont"), 6)
  end)

  it("catches up in order on the rotations since the last run, by number or by date", function()
    for _, suffixes in ipairs { { ".4", ".3", ".2", ".1" }, { "-20231231", "-20240101", "-20240102", "-20240103" } } do
      folder = support.folder()
      append(lines(-5, 0), "log" .. suffixes[1])
      append(lines(1, 2))
      local run = resume()
      expect(run, 2)
      run:stop()
      append(lines(3, 4))
      rename("log", "log" .. suffixes[2])
      append(lines(5, 6), "log" .. suffixes[3])
      append("", "log" .. suffixes[4])
      append("not a log", "log.1.gz")
      append(lines(7, 8))
      expect(resume(), 8)
    end
  end)

  it("says so if the file that it was reading has gone, and reads the new one", function()
    append(lines(1, 2))
    local run = resume()
    expect(run, 2)
    run:stop()
    os.remove(folder:path("log"))
    append(lines(3, 9))
    run = resume()
    expect(run, 9)
    assert.contains(run.stderr, "is not the file that the last run read")
  end)

  it("gives each line once through renames, stops and kill -9", function()
    local random, last, rotations = support.random(6), 0, 0
    local run = resume()
    for _ = 1, 25 do
      local count = random:int(1, 1000)
      local text = lines(last + 1, last + count)
      local cut = random:int(0, #text)
      append(text:sub(1, cut))
      if last > 0 and random:chance(0.5) then wait_for_row(run, last) end
      if random:chance(0.7) then
        run:stop(random:pick { "kill", "kill", "term" })
        run = resume()
      end
      append(text:sub(cut + 1))
      last = last + count
      if random:chance(0.4) then
        for number = rotations, 1, -1 do rename("log." .. number, "log." .. number + 1) end
        expect(run, last)
        rename("log", "log.1")
        rotations = rotations + 1
      end
    end
    expect(run, last)
  end)

  it("keeps a half line through an edit that leaves it out of the journal", function()
    local script = [[weir.source("s", { from = weir.file("in.csv", { follow = true }), %s fields = { n = "int" } })
      :sink "out"]]
    local options = { folder = support.folder(), args = { "--state", "state" } }
    options.folder:write("in.csv", "n\n1\n12")
    support.start(script:format "", options):wait_for '{"n":1}':stop()
    support.execute({ "sh", "-c", "echo 34 >>in.csv" }, { folder = options.folder })
    assert.rows({ { n = 1234 } }, support.start(script:format "journal = false,", options):wait_rows(1))
  end)

  it("is for a source, and takes no option that it does not use", function()
    assert.contains(support.mistake 'weir.file("a", { folow = true })', "did you mean `follow`?")
    assert.contains(support.mistake 'weir.file("a", { follow = true, keep = 2 })', "needs `dated = true` or `max_size`")
    assert.contains(support.mistake "weir.stdin { baud = 9600 }", "weir.stdin takes no options")
    assert.contains(support.mistake(peers.copy("weir.stdin()", 'weir.file("a.csv", { follow = true })')),
      "a connector that writes")
    assert.contains(support.mistake [[weir.table("t", { from = weir.file("a.csv", { follow = true }),
      fields = { n = "int" } })]], "for a feed, use :table")
  end)
end)
