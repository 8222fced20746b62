-- Clean stops at bad moments: while the pipeline waits for a peer, during a replay, and with input queued.
local peers = require "spec.connector.peers"
local support = require "spec.support"
local numbers = peers.numbers

-- Sends the numbers that each line of its input asks for, such as "1 100", and then says "sent 100".
local SENDER = [[
for line in sys.stdin:
    first, last = map(int, line.split())
    if first == 1 and out.type == zmq.XPUB: out.recv()
    for n in range(first, last + 1): out.send(pack({"n": n}))
    print("sent", last)]]

describe("a stop with --state", function()
  local folder, input, output
  before_each(function() folder, input, output = support.folder(), support.endpoint(), support.endpoint() end)

  local function start(from, steps, sink)
    return support.start(('weir.source("in", { from = %s, fields = { n = "int" } })%s:sink("out", { %s })')
      :format(from, steps, sink), { folder = folder, args = { "--state", "state" } })
  end
  -- The spool has room for about 16 of these rows.
  local function start_waiting(kind)
    return start(("weir.zmq.%s { bind = %q }"):format(kind, input),
      ':derive("pad", "string(4000)", function(row) return ("x"):rep(row.n <= 60 and 4000 or 0) end)',
      ('to = weir.zmq.push { bind = %q }, spool = { dir = "spool", size = "64K" }'):format(output))
      :wait_for "is waiting for"
  end
  local function read_all(kind, count)
    start_waiting(kind)
    local reader = peers.zmq(output, [[
source = socket(zmq.PULL)
while True: show({"n": msgpack.unpackb(source.recv())["n"]})]])
    assert.rows(numbers(1, count), reader:wait_rows(count))
  end
  local function log_bytes(name)
    return #support.execute({ "sh", "-c", ("cat state/%s/*.log"):format(name) }, { folder = folder }).stdout
  end

  it("keeps what a publisher sends while the replay after an earlier stop waits", function()
    local sender = peers.zmq(input, "out = socket(zmq.XPUB, sndhwm=0)\n" .. SENDER):write "1 60\n"
    start_waiting "sub":stop()
    local run, before = start_waiting "sub":wait_rest(), log_bytes "journal"
    sender:write "61 160\n"
    run:wait_until(function() return log_bytes "journal" > before + 100 * 8 end, "a longer journal")
    run:wait_rest():stop()
    read_all("sub", 160)
  end)

  it("keeps all that a PUSH peer has sent, when it comes during a replay", function()
    local sender = peers.zmq(input, "out = socket(zmq.PUSH, sndhwm=0)\n" .. SENDER):write "1 60\n"
    start_waiting "pull":stop()
    local run = start_waiting "pull"
    sender:write "61 3000\n":wait_for "sent 3000":wait_rest()
    run:stop()
    read_all("pull", 3000)
  end)

  it("keeps what a PUSH peer has sent that a slow pipeline has not come to", function()
    local from, to = ("weir.zmq.pull { bind = %q }"):format(input), 'to = weir.file "out.jsonl"'
    local run = start(from, ':filter(function() return os.execute "sleep 0.002" end)', to)
    peers.zmq(input, "out = socket(zmq.PUSH, sndhwm=0)\n" .. SENDER):write "1 5000\n":wait_for "sent 5000"
    run:wait_until(function() return #folder:rows "out.jsonl" > 0 end, "a row")
    run:stop()
    start(from, "", to):wait_until(function() return folder:read "out.jsonl":find ":5000}" end, "the last row")
    assert.rows(numbers(1, 5000), peers.without_repeats(folder:rows "out.jsonl"))
  end)

  it("lets no PUSH peer back in while it waits for a sink's peer", function()
    local run = start(("weir.zmq.pull { bind = %q }"):format(input), "",
      ('to = weir.zmq.push { connect = %q }'):format(output))
    local sender = peers.zmq(input, [[
from zmq.utils.monitor import recv_monitor_message
out = socket(zmq.PUSH, reconnect_ivl=200)
events = out.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CONNECTED | zmq.EVENT_CLOSED)
out.send(pack({"n": 1}))
while recv_monitor_message(events)["event"] != zmq.EVENT_DISCONNECTED: pass
print("refused" if recv_monitor_message(events)["event"] == zmq.EVENT_CLOSED else "let in")]])
    run:wait_until(function() return log_bytes "spool*/*" > 0 end, "a spooled row")
    run:stop()
    assert.equal("refused\n", sender:wait_for "\n".stdout)
  end)
end)
