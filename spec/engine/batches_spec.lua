-- One job that is run again and again with --state, on files that follow each other.
local live = require "spec.engine.live"
local support = require "spec.support"

describe("a job that is run again with --state", function()
  local folder
  before_each(function() folder = support.folder() end)

  local function run(input, output, ...)
    local finished = support.run(([[weir.source("s", { from = weir.file %q, fields = { n = "int" } })
      :over { rows = 100, agg = { weir.sum "n" } }:sink("out", { to = weir.file(%s) })]])
      :format(input, output or '"out.jsonl"'), { folder = folder, args = { "--state", "state", ... } })
    assert(finished.status == 0, finished:describe())
    return finished
  end
  local function sums() return live.column(folder:rows "out.jsonl", "n_sum") end

  it("keeps each file's last line, which has no line end, when it goes on to the next file", function()
    for name, text in pairs { a = "n,m\n1,0\n2,0", b = "Tuesday\nm;n\n0;3\n0;4", c = "n\n5" } do
      folder:write(name .. ".csv", text)
    end
    for _, name in ipairs { "a.csv", "b.csv", "c.csv" } do run(name) end
    assert.same({ 1, 3, 6, 10, 15 }, sums())
  end)

  it("reads on in a file that has moved, or whose name is spelt differently", function()
    folder:write("a.csv", "n\n1\n2")
    run "a.csv"
    folder:append("a.csv", "0\n")
    run "./a.csv"
    assert(os.rename(folder:path "a.csv", folder:path "b.csv"))
    folder:append("b.csv", "3\n")
    run "b.csv"
    assert.same({ 1, 21, 24 }, sums())
  end)

  it("reads another file from its start, although that starts like the last", function()
    folder:write("a.csv", "n\n1\n")
    folder:write("b.csv", "n\n1\n2\n")
    run "a.csv"
    run "b.csv"
    assert.same({ 1, 2, 4 }, sums())
  end)

  it("keeps a last line that is all that the file has grown by", function()
    folder:write("a.csv", "n\n1\n2")
    run "a.csv"
    folder:append("a.csv", "5")
    run "a.csv"
    folder:write("b.csv", "n\n4\n")
    run "b.csv"
    assert.same({ 1, 26, 30 }, sums())
  end)

  it("writes each row once to an output whose name is spelt differently", function()
    folder:write("a.csv", "n\n1\n2")
    run "a.csv"
    assert.equal("", run("a.csv", '"./out.jsonl"').stderr)
    assert.same({ 1, 3 }, sums())
  end)

  it("adds to an output that has become a rotating one", function()
    folder:write("a.csv", "n\n1\n")
    run "a.csv"
    folder:append("a.csv", "1\n")
    assert.contains(run("a.csv", '"out.jsonl", { max_size = "1M" }').stderr, "new rows are added to what it holds")
    assert.same({ 1, 2 }, sums())
  end)

  it("gives the new rows of a file to both of its sources", function()
    local script = [[for _, name in ipairs { "a", "b" } do
      weir.source(name, { from = weir.file "in.csv", fields = { n = "int" } }):sink(name .. "_out",
        { to = weir.file(name .. ".jsonl") })
    end]]
    for _, text in ipairs { "n\n1\n", "2\n" } do
      folder:append("in.csv", text)
      support.run(script, { folder = folder, args = { "--state", "state" } })
    end
    for _, name in ipairs { "a.jsonl", "b.jsonl" } do assert.same({ 1, 2 }, live.column(folder:rows(name), "n")) end
  end)
end)

describe("a CSV file that live runs add to", function()
  it("gets a header for each change of its columns, and no other", function()
    local folder = support.folder()
    local probe = support.python("import os; os.setxattr('.', 'user.a', b'')", { folder = folder }):wait()
    if probe.status ~= 0 then return pending "this file system has no extended attributes" end
    for n, columns in ipairs { '"a", "b"', '"b", "a"', '"b", "a"', '"a", "b"' } do
      folder:write("in.jsonl", { { a = n, b = 0 } })
      support.run(([[weir.source("s", { from = weir.file("in.jsonl", { follow = true }),
        fields = { a = "int", b = "int" } }):select { %s }:sink("out", { to = weir.file "out.csv" })]]):format(columns),
        { folder = folder, args = { "--count", 1 } })
    end
    assert.equal("a,b\n1,0\nb,a\n0,2\n0,3\na,b\n4,0\n", folder:read "out.csv")
  end)
end)
