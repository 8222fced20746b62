local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local support = require "spec.support"
local numbers = peers.numbers

local STATE = { "--state", "state" }

describe("a run with --state and a live source", function()
  local folder, sender
  before_each(function() folder, sender = support.folder(), live.sender() end)

  local function script(steps, sink, source)
    return ('weir.source("in", { from = %s, fields = { n = "int" }, %s })%s:sink("out", { %s })')
      :format(sender.from, source or "", steps or "", sink or 'to = weir.file "out.jsonl"')
  end
  local function start(text, ...)
    return support.start(text, { folder = folder, args = { "--state", "state", ... } })
  end
  -- No file of the run's can grow past that size, as on a full disk.
  local function start_limited(text, bytes)
    folder:write("script.lua", 'local weir = require "weir"; ' .. text)
    local line = ('trap "" XFSZ; exec prlimit --fsize=%d:unlimited "$0" run script.lua --state state'):format(bytes)
    return support.spawn({ "bash", "-c", line, support.binary }, { folder = folder })
  end
  local function wait_written(run, count)
    run:wait_until(function() return #folder:rows "out.jsonl" >= count end, count .. " rows in the file")
    return run
  end
  local function shell(line) return support.execute({ "bash", "-c", line }, { folder = folder }).stdout end
  local function first_segment() return "state/journal/" .. shell "ls state/journal":match "%x+%.log" end
  -- The sender keeps trying to connect, and a message that it hands to a dead connection is lost.
  local function send(first, last)
    sender.process:stop("kill")
    sender = { from = sender.from, endpoint = sender.endpoint, process = peers.zmq(sender.endpoint,
      ("out = socket(zmq.PUSH, sndhwm=0)\nfor n in range(%d, %d): out.send(pack({'n': n}))"):format(first, last + 1)) }
  end

  local SUM = ':over { rows = 100000, agg = { total = weir.sum "n" } }'

  it("has each row once in its file after kill -9, and all in its state", function()
    send(1, 500)
    wait_written(start(script(SUM)), 500):stop("kill")
    local run = start(script(SUM)):wait_for("replaying 500 messages")
    send(501, 600)
    wait_written(run, 600):stop()
    local rows = folder:rows "out.jsonl"
    assert.equal(600, #rows)
    for n, row in ipairs(rows) do assert.equal(n, row.n) end
    assert.equal(600 * 601 // 2, rows[600].total)
  end)

  it("replays through an edited script, erases nothing, and says so", function()
    send(1, 5)
    wait_written(start(script()), 5):stop("kill")
    local run = start(script ":filter(function(r) return r.n > 3 end)"):wait_for("erases no output")
    wait_written(run, 7):stop()
    assert.same({ 1, 2, 3, 4, 5, 4, 5 }, live.column(folder:rows "out.jsonl", "n"))
  end)

  it("never empties an output file, whatever has changed", function()
    folder:write("out.jsonl", numbers(1, 1))
    local renamed = script():gsub('"out",', '"other",'):gsub("out.jsonl", "./out.jsonl")
    for n, text in ipairs { script(), script(SUM), renamed } do
      send(n + 1, n + 1)
      wait_written(start(text), n + 1):stop()
      if n == 2 then os.remove(folder:path "state/checkpoint") end
    end
    assert.same({ 1, 2, 3, 4 }, live.column(folder:rows "out.jsonl", "n"))
  end)

  it("opens its files again at SIGHUP, and a crash then repeats nothing in the new one", function()
    send(1, 3)
    local run = wait_written(start(script()), 3)
    assert(os.rename(folder:path "out.jsonl", folder:path "old.jsonl"))
    live.reload(run, "a mistake")
    send(4, 5)
    wait_written(run, 2):stop("kill")
    send(6, 6)
    wait_written(start(script()), 3):stop()
    assert.rows(numbers(1, 3), folder:rows "old.jsonl")
    assert.rows(numbers(4, 6), folder:rows "out.jsonl")
  end)

  it("loses only the damaged messages of its journal, and counts them", function()
    send(1000, 1999)
    wait_written(start(script()), 1000):stop("kill")
    os.remove(folder:path "out.jsonl")
    local bytes = folder:read(first_segment())
    local flipped, zeroed = assert(bytes:find("\xcd\x04\x00", 1, true)), assert(bytes:find("\xcd\x06\x00", 1, true))
    folder:write(first_segment(),
      bytes:sub(1, flipped) .. "\x05" .. bytes:sub(flipped + 2, zeroed) .. ("\0"):rep(1000) .. bytes:sub(zeroed + 1001))
    local run = start(script()):wait_for("entries of the journal are damaged")
    run:wait_until(function() return (folder:read "out.jsonl" or ""):find "1999" end)
    local rows, damaged = folder:rows "out.jsonl", run:stop().rejected.malformed
    assert.equal(1000, #rows + damaged)
    assert.is_true(damaged > 10 and damaged < 60, damaged)
    assert.same({ { n = 1023 }, { n = 1025 } }, { rows[24], rows[25] })
  end)

  it("rejects a message at which two replays have died, and goes on", function()
    local text = script ':filter(function(r) if r.n == 40 then os.execute "kill -9 $PPID" end return true end)'
    send(1, 40)
    for _ = 1, 3 do assert.equal(137, start(text):wait().status) end
    local run = start(text):wait_for("two replays")
    send(41, 50)
    wait_written(run, 49):stop()
    assert.same({ error = 1 }, run.rejected)
    assert.same({ 39, 41 }, { folder:rows "out.jsonl"[39].n, folder:rows "out.jsonl"[40].n })
  end)

  it("fails the same call in a replay that had timed out, though it would now be quick", function()
    local text = 'weir.limits { call = "300ms" }\n'
      .. script ':filter(function(r) while r.n == 2 and not io.open "quick" do end return true end)'
    send(1, 3)
    wait_written(start(text), 2):stop("kill")
    folder:write("quick", "")
    send(4, 4)
    local run = wait_written(start(text), 3):stop()
    assert.same({ 1, 3, 4 }, live.column(folder:rows "out.jsonl", "n"))
    assert.same({ error = 1 }, run.rejected)
  end)

  it("takes no checkpoint for a few messages, and one when the journal has grown", function()
    send(1, 10)
    local run = wait_written(start(script(), "--journal-size", "1M"), 10)
    local checkpoint = folder:read "state/checkpoint"
    send(11, 20)
    wait_written(run, 20)
    assert.equal(checkpoint, folder:read "state/checkpoint")
    send(21, 200000)
    run:wait_until(function() return (folder:read "out.jsonl"):sub(-9) == ':200000}\n' end)
    assert.not_equal(checkpoint, folder:read "state/checkpoint")
    assert.is_true(tonumber(shell "cat state/journal/* | wc -c") < 1.1 * (1 << 20))
  end)

  it("with `journal = false` says after a crash what is lost, and erases no output", function()
    send(1, 3)
    wait_written(start(script(nil, nil, "journal = false")), 3):stop("kill")
    start(script(nil, nil, "journal = false")):wait_for("is not journaled"):stop()
    assert.rows(numbers(1, 3), folder:rows "out.jsonl")
    assert.equal("", shell "ls state/journal")
  end)

  it("keeps its rejects, each once, for `weir rejects`", function()
    local function run()
      return support.spawn({ support.binary, "run", "script.lua", table.unpack(STATE) }, { folder = folder })
    end
    folder:write("script.lua", 'local weir = require "weir"; ' .. script())
    sender:send { x = 1 }:send { n = 1 }
    wait_written(run(), 1):stop("kill")
    assert.contains(run():wait_for("replaying"):wait_for("rejected a row"):stop().stderr, "weir rejects DIR")
    local kept = support.weir({ "rejects", "state" }, { folder = folder }).rows
    assert.same({ 1, "missing", { x = 1 } }, { #kept, kept[1].reason, kept[1].record })
  end)

  it("makes the rows again that a replay could not write", function()
    local earlier = ('{"n":0}\n'):rep(20000)
    folder:write("out.jsonl", earlier)
    send(1, 100)
    wait_written(start(script()), 20100):stop("kill")
    assert.equal(1, start_limited(script(), #earlier + 100):wait().status)
    wait_written(start(script()), 20100):stop()
    assert.rows(numbers(1, 100), { table.unpack(folder:rows "out.jsonl", 20001) })
  end)

  it("repeats no row after a crash if only --rejects has changed", function()
    send(1, 100)
    wait_written(start(script(), "--rejects", "one.jsonl"), 100):stop("kill")
    send(101, 101)
    local run = start(script(), "--rejects", "other.jsonl")
    run:wait_until(function() return (folder:read "out.jsonl"):find "101" end)
    run:stop()
    assert.rows(numbers(1, 101), folder:rows "out.jsonl")
  end)

  describe("and a sink whose peer is away", function()
    local endpoint
    before_each(function() endpoint = support.endpoint() end)
    local function uplink(options)
      return ("to = weir.zmq.push { connect = %q }, %s"):format(endpoint, options or "")
    end
    local function with_file(text)
      return "local s = " .. text:gsub(':sink%("out"', '\ns:sink("file", { to = weir.file "out.jsonl" })\ns:sink("out"')
    end
    local function read_all() return peers.zmq(endpoint, "show_rows(socket(zmq.PULL, True))") end

    it("spools by default, through a stop, a crash and a new name, and sends each row once", function()
      local text = with_file(script(nil, uplink()))
      send(1, 100)
      wait_written(start(text), 100):stop()
      send(101, 200)
      wait_written(start(text), 200):stop("kill")
      send(201, 300)
      wait_written(start(text), 300):stop()
      send(301, 301)
      start((text:gsub('"out",', '"renamed",')))
      assert.rows(numbers(1, 301), read_all():wait_for '{"n": 301}'.rows)
    end)

    it("needs a choice without that spool", function()
      assert.contains(support.mistake(with_file(script(nil, uplink()))), "give --state")
      assert.contains(support.mistake(with_file(script(nil, uplink "spool = false")), { args = STATE }), "`when_full")
    end)

    it("leaves the rows that it was waiting to send to the next run", function()
      local text = script(nil, uplink 'when_full = "wait"')
      send(1, 100)
      local run = start(text):wait_for("is waiting for"):stop()
      assert.same({ 0, {} }, { run.status, run.rejected })
      start(text)
      assert.rows(numbers(1, 100), read_all():wait_rows(100))
    end)

    it("keeps the journal for rows that the spool could not store", function()
      local wide = ':derive("pad", "string(4000)", function() return ("x"):rep(4000) end)'
      local text = script(wide, uplink())
      send(1, 60)
      start_limited(text, 100000):wait_for("counts as full"):wait_rest():stop()
      start(text)
      for n, row in ipairs(read_all():wait_rows(60)) do assert.equal(n, row.n) end
    end)

    it("says that its journal cannot be written while it waits, and goes on with it", function()
      local text = script(nil, uplink 'when_full = "wait"'):gsub("zmq.pull", "zmq.sub")
      sender.process:stop("kill")
      local publisher = peers.zmq(sender.endpoint, "out = socket(zmq.XPUB, sndhwm=0)\nout.recv()\n"
        .. "out.send(pack({'n': 1}))\nsys.stdin.readline()\n"
        .. "for n in range(2, 501): out.send(pack({'n': n, 'pad': 'x' * 500}))\nsys.stdin.readline()")
      local run = start_limited(text, 100000):wait_for("is waiting for")
      publisher:write("go\n")
      run:wait_for("the journal cannot be written")
      support.execute { "prlimit", "--fsize=unlimited", "--pid", tostring(run.pid) }
      assert.equal(0, run:wait_for("the journal is written again"):wait_rest():stop().status)
      start(text)
      assert.rows(numbers(1, 500), read_all():wait_rows(500))
    end)

    it("saves the state of a source that is not journaled at a stop, and spools the rows that waited", function()
      local other = live.sender()
      local text = script(nil, uplink 'when_full = "wait"') .. ([[
        weir.source("other", { from = %s, journal = false, fields = { n = "int" } })%s
          :sink("file", { to = weir.file "out.jsonl" })]]):format(other.from, SUM)
      local function send_other(n)
        other.process:stop("kill")
        other.process = peers.zmq(other.endpoint, ("out = socket(zmq.PUSH)\nout.send(pack({'n': %d}))"):format(n))
      end
      send_other(5)
      local run = wait_written(start(text), 1)
      send(1, 10)
      assert.same({}, run:wait_for("is waiting for"):stop().rejected)
      local reader = read_all()
      send_other(7)
      wait_written(start(text), 2)
      assert.equal(12, folder:rows("out.jsonl")[2].total)
      assert.rows(numbers(1, 10), reader:wait_rows(10))
    end)

    it("counts the same rows as undelivered after a crash", function()
      local text = with_file(script(nil, uplink 'when_full = "reject"'))
      send(1, 50)
      wait_written(start(text), 50):stop("kill")
      local reader, run = read_all(), start(text)
      run:wait_for("replaying"):wait_rest()
      send(51, 60)
      wait_written(run, 60):stop()
      assert.is_true(run.rejected.undelivered >= 50)
      assert.equal(60, run.rejected.undelivered + #reader:wait_rows(60 - run.rejected.undelivered))
    end)
  end)
end)

describe("a PUB sink with --state that is killed while rows wait", function()
  local folder, input, output
  before_each(function() folder, input, output = support.folder(), support.endpoint(), support.endpoint() end)

  local function start(sink_options, hwm)
    return support.start(peers.copy(("weir.zmq.sub { connect = %q }"):format(input),
      ("weir.zmq.pub { bind = %q, subscribers = 1, hwm = %d }"):format(output, hwm or 1000), sink_options),
      { folder = folder, args = STATE })
  end
  local function publish(first, last)
    return peers.zmq(input, ("out = publisher()\nfor n in range(%d, %d): out.send(pack({'n': n}))")
      :format(first, last + 1))
  end
  local function is_row_100_journaled()
    return support.execute({ "bash", "-c", "cat state/journal/*.log" }, { folder = folder }).stdout:find "\x81\xa1n\x64"
  end
  -- Kills the run and its publisher, once rows 1 to 100 are in the journal.
  local function kill(run, publisher)
    run:wait_until(is_row_100_journaled, "row 100 in the journal")
    run:stop("kill")
    publisher:stop("kill")
  end

  for name, options in pairs {
    ["by default"] = "", ["with when_full"] = 'when_full = "wait"',
    ["with a spool"] = 'spool = { dir = "queue", size = "1M" }',
  } do
    it("sends each once to a first subscriber that comes later, " .. name, function()
      kill(start(options), publish(1, 100))
      start(options):wait_for("replaying 100 messages")
      publish(101, 101)
      local reader = peers.zmq(output, 'show_rows(socket(zmq.SUB, subscribe=b""))')
      assert.rows(numbers(1, 101), reader:wait_for '{"n": 101}'.rows)
    end)
  end

  it("loses none for a subscriber that was full", function()
    local reader = peers.zmq(output, [[
sub = socket(zmq.SUB, subscribe=b"", rcvhwm=1, rcvbuf=4096)
sub.poll()
print("fed", file=sys.stderr)
sys.stdin.readline()
while True: show({"n": int(sub.recv())})]])
    local options = 'when_full = "wait", format = function(row) return (" "):rep(200000) .. row.n end'
    local run, publisher = start(options, 5), publish(1, 100)
    reader:wait_for("fed")
    kill(run:wait_for("is waiting for"), publisher)
    start(options, 5):wait_for("replaying 100 messages")
    publish(101, 101)
    assert.rows(numbers(1, 101), peers.without_repeats(reader:write("\n"):wait_for '{"n": 101}'.rows))
  end)
end)

describe("a SUB source whose pipeline waits", function()
  local function flood(count, size, ...)
    local input, output = support.endpoint(), support.endpoint()
    local publisher = peers.zmq(input, ("out = publisher()\n"
      .. "for n in range(1, %d): out.send(pack({'n': n, 'pad': 'x' * %d}))\n"
      .. "sys.stdin.readline()\nout.send(pack({'n': 0}))"):format(count + 1, size))
    local run = support.start(peers.copy(("weir.zmq.sub { connect = %q }"):format(input),
      ("weir.zmq.push { connect = %q }"):format(output), 'when_full = "wait"'), { args = { ... } })
    run:wait_for("is waiting for"):wait_rest()
    local reader = peers.zmq(output, "show_rows(socket(zmq.PULL, True))")
    reader:wait_rows(1)
    run:wait_rest()
    publisher:write("go\n")
    return reader:wait_for '{"n": 0}'.rows, run:stop().rejected
  end

  it("queues in memory, and counts what has no room", function()
    local rows, rejected = flood(8000, 1000)
    assert.is_true(#rows > 1000 and rejected.overflow > 1000)
    assert.equal(8001, #rows + rejected.overflow)
  end)

  it("queues in the journal, up to its size", function()
    local rows, rejected = flood(8000, 1000, "--state", "state")
    assert.same({ 8001, {} }, { #rows, rejected })
    rows, rejected = flood(8000, 1000, "--state", "state", "--journal-size", "4M")
    assert.is_true(#rows > 3000)
    assert.equal(8001, #rows + rejected.overflow)
  end)
end)
