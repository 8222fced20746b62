local support = require "spec.support"
local peers = require "spec.connector.peers"
local copy, lines, numbers = peers.copy, peers.lines, peers.numbers

local JSON_STDIN =
  [[weir.source("in", { from = weir.stdin(), format = "json", fields = { n = "int" } }):sink("out", {})]]

local FAIL_FIRST_SYNC = [[
#include <errno.h>
#include <sys/stat.h>
int fdatasync(int descriptor) {
  static int has_failed;
  struct stat file, output;
  if (has_failed || fstat(descriptor, &file) || stat("out.jsonl", &output) || file.st_ino != output.st_ino) return 0;
  has_failed = 1;
  errno = EIO;
  return -1;
}]]

-- Runs a shell line in which $WEIR is the binary.
local function shell(line, files)
  return support.spawn({ "bash", "-c", line }, { files = files, env = { WEIR = support.binary } })
end

local function script(text) return 'local weir = require "weir"; ' .. text end

describe("a file", function()
  it("is read and written, replacing what was there", function()
    local run = support.run(copy('weir.file "a.jsonl"', 'weir.file "b.jsonl"'),
      { files = { ["a.jsonl"] = lines(1, 20000), ["b.jsonl"] = ("old\n"):rep(99999) } })
    assert.equal(0, run.status)
    assert.rows(numbers(1, 20000), run.folder:rows("b.jsonl"))
  end)

  it("that is missing fails the run before any output is emptied", function()
    local run = support.run(copy('weir.file "a.jsonl"', 'weir.file "b.jsonl"'), { files = { ["b.jsonl"] = "kept" } })
    assert.equal(1, run.status)
    assert.contains(run.stderr, "cannot read a.jsonl: No such file or directory")
    assert.equal("kept", run.folder:read("b.jsonl"))
  end)

  it("is not emptied by weir check", function()
    local run = support.check(copy("weir.rows {}", 'weir.file "b.jsonl"'), { files = { ["b.jsonl"] = "kept" } })
    assert.equal(0, run.status)
    assert.equal("kept", run.folder:read("b.jsonl"))
  end)

  it("cannot be both input and output, under any name", function()
    for _, line in ipairs {
      "$WEIR run s.lua --in in=a.jsonl --out out=./a.jsonl",
      "ln a.jsonl b.jsonl; $WEIR run s.lua --in in=a.jsonl --out out=b.jsonl",
      "$WEIR run s.lua --out out=a.jsonl < a.jsonl",
      "$WEIR run s.lua --in in=a.jsonl >> a.jsonl",
    } do
      local run = shell(line, { ["s.lua"] = script(JSON_STDIN), ["a.jsonl"] = lines(1, 3) }):wait()
      assert.equal(1, run.status, line)
      assert.contains(run.stderr, "it is also an input of this run")
      assert.rows(numbers(1, 3), run.folder:rows("a.jsonl"))
    end
  end)

  it("cannot be the output of two sinks", function()
    local run = support.run [[
      local rows = weir.source("in", { from = weir.rows { { n = 1 } }, fields = { n = "int" } })
      rows:sink("a", { to = weir.file "b.jsonl" })
      rows:sink("b", { to = weir.file "./b.jsonl" })]]
    assert.not_equal(0, run.status)
    assert.contains(run.stderr, "another output of this run goes there")
  end)

  it("on a full disk fails the run", function()
    local run = support.run(copy("weir.rows { { n = 1 } }", 'weir.file "/dev/full"', 'format = "json"'))
    assert.equal(1, run.status)
    assert.contains(run.stderr, "cannot write /dev/full: No space left on device")
  end)
end)

describe("a file that a run with a live source writes", function()
  local folder
  before_each(function() folder = support.folder() end)

  local function start(name, options)
    folder:append("in.jsonl", "")
    return support.start(([[
      weir.source("in", { from = weir.file("in.jsonl", { follow = true }), fields = { %s = "int?" } })
      :sink("out", { to = weir.file %q })]]):format(options and options.field or "n", name),
      { folder = folder, args = options and options.args, env = options and options.env })
  end

  local function expect(run, name, content)
    run:wait_until(function() return #(folder:read(name) or "") >= #content end, name)
    assert.equal(content, folder:read(name))
    return run
  end

  it("is added to, after ending a line that a crash had cut", function()
    folder:write("in.jsonl", lines(1, 1))
    folder:write("out.jsonl", '{"n":0}\n{"n')
    expect(start "out.jsonl", "out.jsonl", '{"n":0}\n{"n\n{"n":1}\n')
  end)

  it("gets no line end in msgpack, even after a row that ends in that byte", function()
    folder:write("in.jsonl", lines(10, 10))
    folder:write("out.msgpack", "\x81\xa1n\x01")
    expect(start "out.msgpack", "out.msgpack", "\x81\xa1n\x01\x81\xa1n\n")
  end)

  it("gets a header again only if the columns have changed", function()
    folder:write("in.jsonl", { { n = 1, m = 2 } })
    expect(start "out.csv", "out.csv", "n\n1\n"):stop()
    expect(start "out.csv", "out.csv", "n\n1\n1\n"):stop()
    expect(start("out.csv", { field = "m" }), "out.csv", "n\n1\n1\nm\n2\n")
  end)

  it("is opened again by name at SIGHUP, and has a header after that or after a truncation", function()
    folder:write("in.jsonl", lines(1, 1))
    local run = expect(start "out.csv", "out.csv", "n\n1\n")
    assert(os.rename(folder:path("out.csv"), folder:path("old.csv")))
    run:signal("hup"):wait_for("reloaded")
    folder:append("in.jsonl", lines(2, 2))
    expect(run, "out.csv", "n\n2\n")
    folder:write("out.csv", "")
    folder:append("in.jsonl", lines(3, 3))
    expect(run, "out.csv", "n\n3\n")
    assert.equal("n\n1\n", folder:read("old.csv"))
  end)

  if support.is_sanitized then return end -- the sanitizer must be the first library

  it("is never taken for safe after one sync has failed", function()
    folder:write("fail.c", FAIL_FIRST_SYNC)
    local compiler = support.execute({ "cc", "-shared", "-fPIC", "-o", "fail.so", "fail.c" }, { folder = folder })
    assert.equal(0, compiler.status)
    folder:write("in.jsonl", lines(1, 1))
    local run = start("out.jsonl",
      { args = { "--state", "state", "--save-every", "1ms" }, env = { LD_PRELOAD = folder:path("fail.so") } })
    run:wait_for("cannot write out.jsonl: Input/output error")
    folder:append("in.jsonl", lines(2, 2))
    assert.equal(1, expect(run, "out.jsonl", lines(1, 2)):stop().status)
  end)
end)

describe("a pipe", function()
  it("gives rows as they come, and stdin stays blocking for other processes", function()
    local run = support.start(JSON_STDIN, { stdin = true })
    run:write(lines(1, 1)):wait_rows(1)
    local info <close> = assert(io.open(("/proc/%d/fdinfo/0"):format(run.pid)))
    assert.equal(0, tonumber(info:read("a"):match "flags:%s*(%d+)", 8) & tonumber("4000", 8))
    assert.rows(numbers(1, 2), run:write(lines(2, 2)):close_stdin():wait().rows)
  end)

  it("with a name is read although its writer comes later", function()
    local run = shell("mkfifo p.jsonl; $WEIR check s.lua --in in=p.jsonl >&2; $WEIR run s.lua --in in=p.jsonl & " ..
      "cat a.jsonl > p.jsonl; wait $!", { ["s.lua"] = script(JSON_STDIN), ["a.jsonl"] = lines(1, 3) }):wait()
    assert.rows(numbers(1, 3), run.rows)
  end)

  it("passes every byte to a reader that takes little at a time", function()
    local run = shell("$WEIR run s.lua < a.jsonl | dd bs=311 status=none",
      { ["s.lua"] = script(JSON_STDIN), ["a.jsonl"] = lines(1, 30000) }):wait()
    assert.rows(numbers(1, 30000), run.rows)
  end)

  it("that is closed fails the run", function()
    local run = shell("$WEIR run s.lua < a.jsonl | true; exit ${PIPESTATUS[0]}",
      { ["s.lua"] = script(JSON_STDIN), ["a.jsonl"] = lines(1, 30000) }):wait()
    assert.equal(1, run.status)
    assert.contains(run.stderr, "cannot write stdout: Broken pipe")
  end)

  it("that nobody reads does not keep a run from stopping", function()
    local run = shell("mkfifo p; exec $WEIR run s.lua < a.jsonl 1<> p",
      { ["s.lua"] = script(JSON_STDIN), ["a.jsonl"] = lines(1, 30000) })
    assert.equal(1, run:wait_for("is waiting for stdout"):stop().status)
  end)
end)

describe("data in the script", function()
  local function rows_of(from)
    return support.rows(([[weir.source("in", { from = %s, fields = { a = "int?", b = "string?" } }):sink("out", {})]])
      :format(from))
  end

  it("may have empty rows, or none", function()
    assert.rows({ { a = 1 }, {}, { b = "x" } }, rows_of 'weir.rows { { a = 1 }, {}, { b = "x" } }')
    assert.rows({}, rows_of "weir.rows {}")
    assert.rows({}, rows_of "weir.columns { a = {} }")
  end)

  it("may have nil in a column", function()
    assert.rows({ { b = "x" }, { a = 2, b = "y" }, { b = "z" } },
      rows_of 'weir.columns { a = { nil, 2, nil }, b = { "x", "y", "z" } }')
    assert.rows({ { a = 1, b = "x" }, { b = "y" } }, rows_of 'weir.columns { a = { 1, nil, n = 2 }, b = { "x", "y" } }')
  end)

  it("is a mistake if its columns differ in length, or a row is no table", function()
    assert.contains(support.mistake "weir.columns { a = { 1 }, b = { 1, 2 } }",
      "script.lua:1: column `a` of weir.columns has 1 values, but `b` has 2")
    assert.contains(support.mistake "weir.rows { {}, nil, {} }", "row 2 of weir.rows must be a table, not nil")
    assert.contains(support.mistake "weir.rows { a = 1 }", 'must be a list, but it has the key "a"')
    assert.contains(support.mistake "weir.rows { { a = print } }", "row 1 of weir.rows: ")
  end)
end)
