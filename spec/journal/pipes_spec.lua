local support = require "spec.support"

local SCRIPT = [[
  local weir = require "weir"
  local function crash_once(row)
    if row.n == 2 and os.remove "crash" then os.execute "kill -9 $PPID" end
    return true
  end
  weir.source("s", { from = weir.stdin(), format = "csv", fields = { n = "int" } })
    :filter(crash_once):over { rows = 100, agg = { weir.sum "n" } }
    :sink("out", { to = weir.file "out.jsonl" })]]

local TUMBLE = [[
  local weir = require "weir"
  weir.source("s", { from = weir.stdin(), format = "csv", fields = { n = "int" }, time = "n", lateness = 2 })
    :tumble { size = %d, agg = { weir.sum "n" } }:sink("out", { to = weir.file "out.jsonl" })]]
local FROM_FILE = '"$0" run script.lua --state state --in s=input'

-- Shell commands that give the file `input` to weir.
local WAYS = {
  ["standard input"] = 'cat input | "$0" run script.lua --state state "$@"',
  ["a named pipe"] = 'rm -f pipe; mkfifo pipe; cat input >pipe & "$0" run script.lua --state state --in s=pipe "$@"',
}

local function run(folder, line, input, ...)
  if not folder:read "script.lua" then folder:write("script.lua", SCRIPT) end
  folder:write("input", input)
  return support.execute({ "bash", "-c", line, support.binary, ... }, { folder = folder })
end

local function sums(folder)
  local found = {}
  for i, row in ipairs(folder:rows "out.jsonl") do found[i] = row.n_sum end
  return found
end

for way, line in pairs(WAYS) do
  describe("a second run with --state on " .. way, function()
    local folder
    before_each(function() folder = support.folder() end)

    local function go_on(expected)
      local second = run(folder, line, "n\n10\n20\n")
      assert(second.status == 0, second:describe())
      assert.same(expected, sums(folder))
    end

    it("keeps the first run's last line, which had no line end", function()
      run(folder, line, "n\n1\n2")
      go_on { 1, 3, 13, 33 }
    end)

    it("is read although the first run had no input", function()
      run(folder, line, "")
      go_on { 10, 30 }
    end)

    it("follows the rows that the first run had read, and stopped before", function()
      run(folder, line, "n\n1\n2\n3\n", "--count", "2")
      go_on { 1, 3, 6, 16, 36 }
    end)

    -- The last line is taken only at the end of the input, so that is when weir dies.
    it("follows the rows of a run that died at the end of its input", function()
      folder:write("crash", "")
      assert.equal(137, run(folder, line, "n\n1\n2").status)
      go_on { 1, 3, 13, 33 }
    end)

    it("is read although the first run failed at its header", function()
      assert.equal(1, run(folder, line, "x\n1\n").status)
      assert.contains(run(folder, line, "n\n10\n").stderr, "an earlier run's input cannot be read, and is dropped")
      run(folder, line, "n\n20\n")
      assert.same({ 10, 30 }, sums(folder))
    end)

    it("writes each window once and whole, also if it began in an earlier run", function()
      folder:write("script.lua", TUMBLE:format(10))
      run(folder, line, "n\n1\n9\n12\n")
      run(folder, line, "")
      run(folder, line, "n\n13\n21\n")
      run(folder, line, "n\n22\n")
      assert.same({ 10, 25, 43 }, sums(folder))
    end)

    it("writes a window once that began in a file", function()
      folder:write("script.lua", TUMBLE:format(10))
      run(folder, FROM_FILE, "n\n1\n2\n")
      run(folder, line, "n\n3\n")
      assert.same({ 6 }, sums(folder))
    end)

    it("keeps the last windows of the first run if an edit drops their state", function()
      folder:write("script.lua", TUMBLE:format(10))
      run(folder, line, "n\n1\n9\n")
      folder:write("script.lua", TUMBLE:format(20))
      run(folder, line, "n\n30\n")
      assert.equal(10, sums(folder)[1])
    end)

    it("reads on in a file that had ended before the pipe, and has grown", function()
      folder:write("script.lua", SCRIPT .. [[
        weir.source("file", { from = weir.file "in.csv", fields = { n = "int" } })
          :sink("copy", { to = weir.file "copy.jsonl" })]])
      folder:write("in.csv", "n\n1\n")
      run(folder, line, "n\n" .. ("0\n"):rep(100000))
      folder:append("in.csv", "2\n")
      run(folder, line, "n\n")
      assert.rows({ { n = 1 }, { n = 2 } }, folder:rows "copy.jsonl")
    end)

    it("adds to the output of a first run that read a file", function()
      run(folder, FROM_FILE, "n\n1\n2\n")
      go_on { 1, 3, 13, 33 }
    end)
  end)
end

describe("a pipe that outlives a stop in the middle of a line", function()
  it("is read on by its CSV header, and both parts of that line are rejects", function()
    local folder, line = support.folder(), WAYS["standard input"]
    local options = { folder = folder, args = { "--state", "state" }, stdin = true }
    local first = support.start(SCRIPT, options):write "n\n1\n12"
    first:wait_until(function() return #folder:rows "out.jsonl" == 1 end, "a row")
    first:stop()
    assert.contains(run(folder, line, "34\n10\n").stderr, "2 malformed")
    assert.same({ 1, 11 }, sums(folder))
  end)
end)

describe("a pipe that had ended before the other sources", function()
  it("stays ended in the next run, which says so", function()
    local folder = support.folder()
    local script = [[
      weir.source("s", { from = weir.stdin(), fields = { n = "int" } }):group { agg = { weir.count() } }:sink "out"
      weir.source("log", { from = weir.file("log.jsonl", { follow = true }), fields = { n = "int" } })
        :sink("none", { to = weir.discard() })]]
    local options = { folder = folder, args = { "--state", "state" }, stdin = { { n = 1 } } }
    folder:write("log.jsonl", "")
    local first = support.start(script, options)
    first:wait_rows(1)
    first:stop()
    local second = support.start(script, options)
    assert.same({}, second:wait_for "`s` had ended before the other sources, so no more is read from stdin":stop().rows)
  end)
end)
