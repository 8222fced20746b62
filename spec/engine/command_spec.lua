local support = require "spec.support"

local COPY = [[weir.source("s", { from = weir.zmq.sub { connect = "tcp://127.0.0.1:1" }, fields = { n = "int" } })
  :sink("out", { to = weir.zmq.pub { bind = "tcp://127.0.0.1:1" } })]]

describe("weir run", function()
  it("puts files in place of connectors, in the format of their names", function()
    local run = support.run(COPY, { files = { ["a.csv"] = "n\n1\n2\n" },
      args = { "--in", "s=a.csv", "--out=out=b.jsonl" } })
    assert.same({ 0, '{"n":1}\n{"n":2}\n', "" }, { run.status, run.folder:read "b.jsonl", run.stdout })
  end)

  it("ends with 3 after rejects, and keeps each with its record", function()
    local run = support.run(COPY, { stdin = '{"n":1}\n{"n":"x"}\n{]\n{"n":4}\n',
      args = { "--in", "s=-", "--out", "out=-" } })
    assert.equal(3, run.status)
    assert.rows({ { n = 1 }, { n = 4 } }, run.rows)
    assert.same({ "s", "type", { n = "x" } }, { run.rejects[1].at, run.rejects[1].reason, run.rejects[1].record })
    assert.contains(run.stderr, "2 rows were rejected: 1 malformed, 1 type")
    assert.same({ 4, 2 }, { run.stats.sources.s.received, run.stats.sinks.out.written })
  end)

  it("names only the first few rejects of a kind, and no control character", function()
    local run = support.run(COPY, { stdin = ('{"n":"\\u001b[2J\194\155"}\n')
      :rep(5000), args = { "--in", "s=-", "--out", "out=-" } })
    assert.equal(5000, #run.rejects)
    assert.is_true(select(2, run.stderr:gsub("\n", "")) < 20)
    assert.is_nil(run.stderr:find "\27" or run.stderr:find "\194\155")
  end)

  it("ends after --count records, bad ones too, and closes the windows", function()
    local script = [[weir.source("s", { from = weir.stdin(), fields = { n = "int" } }):group { agg = { weir.sum "n" } }
      :sink "out"]]
    local run = support.run(script, { stdin = '{"n":1}\n{}\n{"n":2}\n{"n":4}\n{"n":8}\n', args = { "--count", 3 } })
    assert.rows({ { n_sum = 3 } }, run.rows)
    assert.equal(3, run.stats.sources.s.received)
  end)

  it("gives the script its arguments, and modules from its folder", function()
    local rows = support.rows([[
      weir.source("s", { from = weir.rows { { a = arg[1] .. arg[2] .. require "suffix" } },
        fields = { a = "string" } }):sink "o"]],
      { files = { ["suffix.lua"] = 'return "!"' }, args = { "--", "--in", "x" }, cwd = "/" })
    assert.rows({ { a = "--inx!" } }, rows)
  end)

  for _, signal in ipairs { "term", "int" } do
    it("ends as at the end of input on SIG" .. signal:upper(), function()
      local run = support.start([[local s = weir.source("s", { from = weir.stdin(), fields = { n = "int" } })
        s:sink "rows"; s:group { agg = { weir.sum "n" } }:sink "total"]], { stdin = true })
      run:write({ { n = 1 }, { n = 2 } }):wait_rows(2)
      assert.rows({ { n = 1 }, { n = 2 }, { n_sum = 3 } }, run:stop(signal).rows)
      assert.equal(0, run.status)
    end)
  end

  for _, case in ipairs {
    { { "--in", "z=a.csv" }, 2, "--in: `z` is no source" },
    { { "--out", "uot=a.csv" }, 2, "did you mean `out`?" },
    { { "--in", "a.csv" }, 2, "--in takes NAME=FILE" },
    { { "--count", "0" }, 2, "--count takes a whole number" },
    { { "--count" }, 2, "--count needs a value" },
    { { "--quick" }, 2, "--quick is no option" },
    { { "other.lua" }, 2, "its own arguments follow `--`" },
    { { "--in", "s=absent.csv", "--out", "out=-" }, 1, "absent.csv" },
    { { "--in", "s=-", "--out", "out=/dev/full" }, 1, "No space left" },
  } do
    it("refuses " .. table.concat(case[1], " "), function()
      local run = support.run(COPY, { args = case[1], stdin = { { n = 1 } } })
      assert.equal(case[2], run.status)
      assert.contains(run.stderr, case[3])
    end)
  end

  it("refuses a pipeline that the machine cannot hold, at once", function()
    local run = support.run [[weir.source("s", { from = weir.stdin(), fields = { k = "int" } })
      :over { by = "k", max_keys = 1 << 28, rows = 1000, agg = { weir.sum "k" } }:sink "out"]]
    assert.is_true(run.status == 1 or run.status == 2)
    assert.contains(run.stderr, "memory")
  end)
end)

describe("weir check", function()
  local SCRIPT = [[
    local s = weir.source("ticks", { from = weir.zmq.pull { bind = "ipc://feed", hwm = 77 },
      fields = { k = "int", x = "float" } })
    s:over { by = "k", max_keys = tonumber(arg[1]), rows = 100, agg = { mean = weir.avg "x" } }
      :sink("out", { to = weir.file "out.csv" })
    s:sink("none", { to = weir.discard() })]]

  local function described(keys, ...)
    return support.json.decode(support.check(SCRIPT, { args = { "--json", "--", keys, ... } }).stdout)
  end

  it("shows the tree, the fields, the total and the queues, and opens nothing", function()
    local run = support.check(SCRIPT, { args = { "--", 1000 } })
    for _, part in ipairs { "source ticks", "k int, x float", "├─ over ", "+ mean float", "└─ sink none",
      "total memory", "77 messages" } do
      assert.contains(run.stdout, part)
    end
    assert.same({ "script.lua" }, require("pl.tablex").imap(require("pl.path").basename,
      require("pl.dir").getallfiles(run.folder.root)))
  end)

  it("states the memory that a run reports, and more for more keys", function()
    local folder = support.folder()
    local args = { "--in", "ticks=-", "--stats", "stats.json", "--", 1000 }
    local stated = support.json.decode(support.check(SCRIPT,
      { folder = folder, args = { "--json", table.unpack(args) } }).stdout)
    support.weir({ "run", "script.lua", table.unpack(args) }, { folder = folder })
    assert.equal(stated.memory, support.json.decode(folder:read "stats.json").memory)
    assert.near(10, described(100000).steps[2].memory / described(10000).steps[2].memory, 0.5)
  end)

  it("holds a script to --max-memory, and shows where the memory goes", function()
    assert.equal(0, support.check(SCRIPT, { args = { "--max-memory", "64M", "--", 1000 } }).status)
    local run = support.check(SCRIPT, { args = { "--max-memory", "64M", "--", 10000000 } })
    assert.equal(2, run.status)
    assert.contains(run.stderr, "but --max-memory is 64.0 MiB")
    assert.contains(run.stdout, "GiB")
  end)
end)
