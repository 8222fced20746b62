local support = require "spec.support"
local peers = require "spec.connector.peers"
local copy, lines, numbers = peers.copy, peers.lines, peers.numbers

local function shell(line) return ('weir.exec { "sh", "-c", %q }'):format(line) end

-- Runs the first line at the first start, and the second at all later ones.
local function first_then(first, later)
  return shell(("if [ -e begun ]; then %s; else touch begun; %s; fi"):format(later, first))
end

local function pid_in(running, name)
  return running:wait_until(function() return (running.folder:read(name) or ""):match "^(%d+)\n" end, name)
end

local function wait_ended(pid)
  support.wait_until(function()
    local file <close> = io.open(("/proc/%s/stat"):format(pid))
    return not file or (file:read "a" or ") Z"):find "%) Z"
  end, "the end of process " .. pid)
end

describe("weir.exec as a source", function()
  it("gives its arguments to the program as they are, with no shell", function()
    local run = support.run([[weir.source("in", { from = weir.exec { "printf", '{"s":"%s"}\n', "$HOME; * `id`" },
      fields = { s = "string" } }):sink "out"]], { args = { "--count", 1 } })
    assert.rows({ { s = "$HOME; * `id`" } }, run.rows)
  end)

  it("starts the program again whatever its status, and reads each start's header", function()
    local run = support.start(([[weir.source("in", { from = %s, format = "csv", fields = { n = "int" } }):sink "out"]])
      :format(first_then([[printf 'n,m\n1,0\n2,0']], [[printf 'm,n\n0,3\n'; exit 7]])))
    assert.rows({ { n = 1 }, { n = 2 }, { n = 3 }, { n = 3 } }, table.move(run:wait_rows(4), 1, 4, 1, {}))
    assert.contains(run.stderr, "sh exited with status 7; it is started again")
  end)

  it("rejects the line in which the program died, and does not join it to the next", function()
    local run = support.start(([[weir.source("in", { from = %s, format = "csv", fields = { n = "int" } }):sink "out"]])
      :format(first_then([[printf 'n\n10\n2'; kill -9 $$]], [[printf 'n\n30\n'; exec sleep 1000]])))
    assert.rows({ { n = 10 }, { n = 30 } }, run:wait_rows(2))
    assert.same({ malformed = 1 }, run:stop().rejected)
  end)

  it("starts it again although a process of its own keeps the pipe open, or it closes the pipe and stays", function()
    for _, first in ipairs { "sleep 1000 & echo $! >pid", "echo $$ >pid; exec sleep 1000 >&-" } do
      local run = support.start(copy(first_then(first, [[echo '{"n":1}'; exec sleep 1000]])))
      assert.rows(numbers(1, 1), run:wait_rows(1))
      wait_ended(pid_in(run, "pid"))
    end
  end)

  it("ends the program with weir, also one that ignores SIGTERM, and also at kill -9", function()
    for _, signal in ipairs { "term", "kill" } do
      local run = support.start(copy(shell "trap '' TERM; echo $$ >pid; exec sleep 1000"))
      local pid = pid_in(run, "pid")
      run:stop(signal)
      wait_ended(pid)
    end
  end)

  it("that hangs or floods does not hold up another source", function()
    for _, program in ipairs { '"sleep", "1000"', '"yes", "noise"', '"cat", "/dev/zero"' } do
      local run = support.spawn({ support.binary, "run", "s.lua" }, { files = { ["s.lua"] = ([[
        local weir = require "weir"
        weir.source("bad", { from = weir.exec { %s }, fields = { n = "int" } }):sink("none", { to = weir.discard() })
        %s]]):format(program, copy(shell [[sleep 0.2; echo '{"n":1}'; exec sleep 1000]])) } })
      assert.rows(numbers(1, 1), run:wait_rows(1))
      assert.equal(0, run:stop().status)
    end
  end)

  it("leaves the program no signal blocked or ignored, and none of weir's descriptors", function()
    local run = support.start(copy(shell "exec >&2; grep -E 'Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"))
    -- 3 is the folder that ls lists.
    assert.matches("^SigBlk:%s*0+\nSigIgn:%s*0+\n0\n1\n2\n3\nweir", run:wait_for("started again").stderr)
  end)

  it("fails the run if the program is not there, and shows none of its arguments", function()
    local run = support.run(copy 'weir.exec { "no-such-program", "hunter2" }')
    assert.equal(1, run.status)
    assert.contains(run.stderr, "cannot start no-such-program: No such file or directory")
    assert.not_contains(run.stderr .. support.check(copy 'weir.exec { "a", "hunter2" }').stdout, "hunter2")
  end)

  it("takes a list of words and nothing else", function()
    assert.contains(support.mistake 'weir.exec "ls -l"', "must be a list such as")
    assert.contains(support.mistake 'weir.exec { "ls", shell = true }', "`shell` is no option of weir.exec")
    assert.contains(support.mistake 'weir.exec { "ls", print }', "must be text")
    assert.contains(support.mistake "weir.exec {}", "needs a program")
  end)
end)

describe("weir.exec as a sink", function()
  it("gives the program every row, and waits for it to finish", function()
    local run = support.run(copy("weir.stdin()", shell "tac | tac >out.jsonl"), { stdin = lines(1, 50000) })
    assert.equal(0, run.status)
    assert.equal(lines(1, 50000), run.folder:read("out.jsonl"))
  end)

  it("gives the next program a header, and the rows that the last one had not read", function()
    local run = support.run(copy("weir.stdin()", first_then("read a; read b; echo $a $b >first; exit 1", "cat >rest"),
      'format = "csv"'), { stdin = lines(1, 3) })
    assert.equal(0, run.status)
    assert.same({ "n 1\n", "n\n2\n3\n" }, { run.folder:read("first"), run.folder:read("rest") })
  end)

  it("that hangs costs only its own sink, and ends with weir", function()
    local run = support.run(([[local rows = weir.source("in", { from = weir.stdin(), fields = { n = "int" } })
      rows:sink("stuck", { to = %s, when_full = "reject" })
      rows:sink "out"]]):format(shell "echo $$ >pid; exec sleep 1000"), { stdin = lines(1, 20000) })
    assert.equal(lines(1, 20000), run.stdout)
    assert.same({ undelivered = 20000 }, run.rejected)
    wait_ended(pid_in(run, "pid"))
  end)
end)
