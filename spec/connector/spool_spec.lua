local support = require "spec.support"
local peers = require "spec.connector.peers"
local lines, numbers = peers.lines, peers.numbers

local READ_ALL = "show_rows(socket(zmq.PULL, True))"

describe("a spool", function()
  local endpoint, folder
  before_each(function() endpoint, folder = support.endpoint(), support.folder() end)

  -- Rows from stdin go to the spool, and then to stdout.
  local function script(options)
    return ([[
      local rows = weir.source("in", { from = weir.stdin(), format = "json", fields = { n = "int" } })
      rows:sink("out", { to = weir.zmq.%s, spool = { dir = "queue/a", size = %q }, when_full = %q, %s })
      rows:sink("seen", {})]])
      :format((options.to or "push { connect = %q }"):format(endpoint), options.size or "16M",
        options.when_full or "wait", options.sink or "")
  end
  local function start(stdin, options)
    return support.start(script(options or {}), { folder = folder, stdin = stdin })
  end

  local function stored() return support.execute({ "bash", "-c", "cat queue/a/*.log" }, { folder = folder }).stdout end
  local function first_segment()
    return support.execute({ "bash", "-c", "ls queue/a/*.log" }, { folder = folder }).stdout:match "[^\n]+"
  end

  it("keeps rows through restarts, and sends them once and in order before new ones", function()
    assert.contains(start(lines(1, 20000)):wait().stderr, "for the next run to send")
    local reader = peers.zmq(endpoint, READ_ALL)
    for _, last in ipairs { 20010, 20020 } do
      local weir = start(true):write(lines(last - 9, last))
      reader:wait_for(('{"n": %d}'):format(last))
      assert.equal(0, weir:close_stdin():wait().status)
    end
    assert.rows(numbers(1, 20020), reader.rows)
  end)

  it("survives kill -9", function()
    local weir = start(true):write(lines(1, 50))
    weir:wait_until(function() return stored():find "\x81\xa1n\x32" end)
    weir:stop("kill")
    start(true)
    assert.rows(numbers(1, 50), peers.zmq(endpoint, READ_ALL):wait_rows(50))
  end)

  it("holds a whole run of rows from the first, wherever a kill falls while it writes", function()
    local random, first = support.random(7), 1
    for _ = 1, 5 do
      start(true):write(lines(first, first + 9999)):wait_until(function(weir)
        return #weir.stdout > random:int(0, 90000) and weir:stop("kill")
      end)
      first = first + 10000
    end
    start(true):write(lines(0, 0))
    local reader = peers.zmq(endpoint, READ_ALL):wait_for('{"n": 0}')
    local rows = reader.rows
    assert.is_true(#rows > 1, "no row was kept")
    for i = 1, #rows - 1 do assert(rows[i].n % 10000 == 1 or rows[i].n == rows[i - 1].n + 1, "a gap or a repeat") end
  end)

  it("holds nothing on disk once its peer has taken all", function()
    local weir = start(true):write(lines(1, 500))
    weir:wait_until(first_segment)
    peers.zmq(endpoint, READ_ALL):wait_rows(500)
    weir:wait_until(function() return not first_segment() end)
  end)

  it("stays within its size, and then rejects or waits", function()
    local weir = start(lines(1, 30000), { size = "128K", when_full = "reject" }):wait()
    local kept = weir.stats.sinks.out.written
    assert.same({ undelivered = 30000 - kept }, weir.rejected)
    assert.is_true(kept > 5000)
    weir = start(true, { size = "128K" }):write(lines(kept + 1, 30000)):wait_for("is waiting for")
    assert.is_true(#stored() <= 128 << 10)
    assert.rows(numbers(1, 30000), peers.zmq(endpoint, READ_ALL):wait_rows(30000))
    assert.equal(0, weir:close_stdin():wait().status)
  end)

  it("sends again what a bound PUSH had queued for a peer that died", function()
    local stalled = peers.zmq(endpoint, 'pull = socket(zmq.PULL, rcvhwm=1, rcvbuf=4096)\npull.poll()\nprint("fed")')
    local weir = start(true, { to = "push { bind = %q }", size = "64M",
      sink = 'format = function(row) return (" "):rep(200000) .. row.n end' }):write(lines(1, 1))
    stalled:wait_for("fed")
    weir:write(lines(2, 100)):wait_rows(100)
    stalled:stop("kill")
    local rows = peers.zmq(endpoint, 'pull = socket(zmq.PULL)\nwhile True: show({"n": int(pull.recv())})')
      :wait_for('{"n": 100}').rows
    assert.is_true(rows[1].n < 50, "only what was sent later has come")
    assert.rows(numbers(rows[1].n, 100), rows)
  end)

  it("keeps what a PUB has no subscriber for, with its topics", function()
    start(true, { to = "pub { bind = %q }", sink = 'topic = "t"' }):write(lines(1, 3)):wait_rows(3)
    assert.rows(numbers(1, 3), peers.zmq(endpoint, 'show_rows(socket(zmq.SUB, subscribe=b"t"))'):wait_rows(3))
  end)

  it("is private to its owner and to one run", function()
    start(true):write(lines(1, 1)):wait_until(first_segment)
    assert.same({ "700", "600" }, { peers.mode(folder:path("queue/a")), peers.mode(folder:path(first_segment())) })
    local second = start(""):wait()
    assert.equal(1, second.status)
    assert.contains(second.stderr, "cannot use queue/a: another sink or run has it open")
  end)

  it("is full while its disk is, and loses nothing", function()
    start(""):wait()
    folder:write("in.jsonl", lines(1, 90000))
    local line = 'ulimit -f 300; exec "$0" run script.lua < in.jsonl > /dev/null'
    local weir = support.spawn({ "bash", "-c", line, support.binary }, { folder = folder })
    weir:wait_for("the spool in queue/a counts as full"):wait_for("is waiting for")
    assert.rows(numbers(1, 90000), peers.zmq(endpoint, READ_ALL):wait_rows(90000))
    assert.equal(0, weir:wait().status)
  end)

  it("loses only its damaged messages, and counts them", function()
    start(lines(1000, 9999)):wait()
    local bytes = folder:read(first_segment())
    local flipped = assert(bytes:find("\xcd\x04\x00", 1, true))
    folder:write(first_segment(),
      bytes:sub(1, flipped) .. "\x05" .. bytes:sub(flipped + 2, 8192) .. ("\0"):rep(4096) .. bytes:sub(12289))
    local weir = start(true)
    local rows = peers.zmq(endpoint, READ_ALL):wait_for('{"n": 9999}').rows
    local damaged = weir:close_stdin():wait().rejected.undelivered
    assert.equal(9000, #rows + damaged)
    assert.is_true(damaged <= 1 + 4096 // 15 + 2, damaged)
    assert.same({ { n = 1023 }, { n = 1025 } }, { rows[24], rows[25] })
  end)

  it("takes no lack of descriptors for damage", function()
    start(lines(1, 20000)):wait()
    local weir = start(true):wait_for("to be sent first")
    local function limit(count) support.execute { "prlimit", "--nofile=" .. count .. ":", "--pid=" .. weir.pid } end
    local reader = peers.zmq(endpoint, "socket = socket(zmq.PULL, True, rcvhwm=1, rcvbuf=4096)\nsocket.poll()\n"
      .. "print('{}')\nsys.stdin.readline()\nshow_rows(socket)")
    reader:wait_rows(1)
    limit(16)
    reader:write("go\n"):wait_rows(2)
    reader:wait_rest()
    limit(1024)
    assert.rows(numbers(1, 20000), { table.unpack(reader:wait_rows(20001), 2) })
    assert.same({}, weir:close_stdin():wait().rejected)
  end)

  it("of version 1 that is damaged is named, and kept", function()
    folder:write("queue/a/spool.db", ("junk"):rep(999))
    assert.contains(start(""):wait().stderr, "queue/a/spool.db is damaged")
    assert.equal(("junk"):rep(999), folder:read("queue/a/spool.db.damaged"))
  end)

  it("of version 1 is still read", function()
    folder:write("queue/a/spool.db", assert(require("pl.utils").readfile("spec/connector/samples/spool-1.db", true)))
    start(true)
    local reader = peers.zmq(endpoint, [[
pull = socket(zmq.PULL, True)
while True: show([frame.decode() for frame in pull.recv_multipart()])]])
    assert.same({ { "odd", '{"n":1}' }, { "even", '{"n":2}' }, { "odd", '{"n":3}' } }, reader:wait_rows(3))
  end)

  it("is a mistake in front of a file, or without a bound", function()
    assert.contains(support.mistake(peers.copy("weir.rows {}", nil, 'spool = { dir = "q", size = "1M" }')),
      "`spool` is for a socket or a broker, not for stdout")
    assert.contains(support.mistake(peers.copy("weir.rows {}", nil, 'spool = { dir = "q" }')), "`spool` needs `size`")
  end)
end)
