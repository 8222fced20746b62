local live = require "spec.engine.live"
local mock = require "spec.connector.mqtt_mock"
local peers = require "spec.connector.peers"
local support = require "spec.support"
local lines, numbers = peers.lines, peers.numbers

local function connector(broker, options) return ("weir.mqtt { url = %q, %s }"):format(broker.url, options or "") end

local function reader(broker, options, sink)
  return ([[weir.source("in", { from = %s, format = "json", fields = { n = "int" } }):sink("out", { %s })]])
    :format(connector(broker, options), sink or "")
end

local function writer(broker, options, sink_options)
  return ([[weir.source("in", { from = weir.stdin(), format = "json", fields = { n = "int", s = "string(3000)?" } })
    :sink("out", { to = %s, format = "json", %s })]])
    :format(connector(broker, 'topic = "t", ' .. (options or "")), sink_options or "")
end

local function count(text, part) return select(2, text:gsub(part, "")) end

describe("an MQTT source with --state", function()
  local folder
  before_each(function() folder = support.folder() end)
  local function start(script) return support.start(script, { folder = folder, args = { "--state", "state" } }) end
  local TO_FILE = 'to = weir.file "out.jsonl"'
  local function wait_written(run, rows)
    run:wait_until(function() return #folder:rows "out.jsonl" >= rows end, rows .. " rows in the file")
    return run
  end

  it("has a session of its own, and takes no retained message twice", function()
    local broker = peers.mosquitto():start()
    broker:publish("t", lines(1, 1), "-r")
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 1):stop()
    broker:publish("t", lines(2, 3))
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 3):stop("kill")
    broker:publish("t", lines(4, 4))
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 4):stop()
    assert.rows(numbers(1, 4), folder:rows "out.jsonl")
  end)

  it("gets the retained messages again for a live table that starts afresh", function()
    local broker = peers.mosquitto():start()
    broker:publish("limits", '{"k":1,"j":1,"limit":7}\n', "-r")
    for _, key in ipairs { "k", "j" } do
      local run = start(([[
        local from = %s
        local limits = weir.source("limits", { from = from, topic = "limits", format = "json",
          fields = { k = "int", j = "int", limit = "int" } })
        limits:each(function() io.stderr:write "filled\n" end)
        weir.source("in", { from = from, topic = "in", format = "json", fields = { k = "int", j = "int" } })
          :select { %q }
          :join(limits:select { %q, "limit" }:table { by = %q, max_keys = 4 }, { on = %q }):sink "out"]])
        :format(connector(broker, 'topic = { "limits", "in" }'), key, key, key, key)):wait_for("filled")
      broker:publish("in", '{"k":1,"j":1}\n')
      assert.equal(7, run:wait_rows(1)[1].limit)
      run:stop()
    end
  end)

  it("gives up a topic that the script no longer names", function()
    local broker = peers.mosquitto():start()
    local first = start(reader(broker, 'topic = "old"'))
    broker:wait_subscribed()
    first:wait_rest()
    first:stop()
    broker:publish("old", lines(1, 1))
    local run = start(reader(broker, 'topic = "new"'))
    broker.process:wait_for("Sending UNSUBACK")
    broker:publish("new", lines(2, 2))
    assert.rows(numbers(2, 2), run:wait_rows(1))
  end)

  it("asks again for a topic that it was giving up when it stopped", function()
    local broker = mock [[
client = Client()
client.grant()
client.publish(1, 1)
client = Client(has_session=True)
client.expect(10)
print("giving up")
client = Client(has_session=True)
client.grant()
client.publish(2, 2)]]
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 1):stop()
    local edited = start(reader(broker, 'topic = "u"', TO_FILE))
    broker:wait_for "giving up"
    edited:stop()
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 2)
    assert.rows(numbers(1, 2), folder:rows "out.jsonl")
  end)

  it("takes a message that is like the one which waited for its old filter", function()
    local broker = peers.mosquitto():start()
    local first = start(reader(broker, 'topic = "a/x"', TO_FILE))
    broker:wait_subscribed()
    first:wait_rest():stop()
    broker:publish("a/x", lines(1, 1))
    local run = start(reader(broker, 'topic = "a/+"', TO_FILE))
    broker.process:wait_for "Sending UNSUBACK"
    broker:publish("a/x", lines(1, 1) .. lines(2, 2))
    run:wait_until(function() return (folder:read "out.jsonl" or ""):find "2" end, "the last row")
    assert.same({ 1, 1, 2 }, live.column(folder:rows "out.jsonl", "n"))
  end)

  it("takes a message once that comes while a filter is replaced by one that overlaps it", function()
    local broker = peers.mosquitto():start()
    local run = start(reader(broker, 'topic = "a/x"', TO_FILE))
    broker:wait_subscribed()
    local publisher = support.spawn({ "bash", "-c", [[
      for ((n = 1; ; n++)); do echo "{\"n\":$n}"; read -rt 0.0005 && break; done |
        mosquitto_pub -h 127.0.0.1 -p "$0" -q 1 -t a/x -l]], tostring(broker.port) }, { stdin = true })
    for edit = 1, 20 do
      live.reload(run, reader(broker, ('topic = "a/%s"'):format(edit % 2 == 1 and "+" or "x"), TO_FILE))
      support.wait_until(function() return count(broker.process.stderr, "Sending UNSUBACK") >= edit end)
    end
    publisher:write("end\n"):wait()
    run:stop()
    local rows = folder:rows "out.jsonl"
    assert.rows(numbers(1, math.max(#rows, 1)), rows)
  end)

  it("acknowledges only what is in its journal, and drops what a resumed session sends again", function()
    local broker = mock [[
client = Client()
client.grant()
for id in 1, 2: client.publish(id, id)
for id in 1, 2: client.expect(4)
print("acknowledged")
client = Client(has_session=True)
client.publish(1, 1, dup=True)
client.publish(2, 20, dup=True)
client.publish(3, 3, dup=True)
client.publish(3, 3)
sys.stdin.readline()
client.socket.close()
client = Client()
client.grant()
client.publish(3, 3, dup=True)]]
    local run = start(reader(broker, 'topic = "t"', TO_FILE))
    broker:wait_for("acknowledged")
    run:stop("kill")
    run = wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 5)
    broker:write("go\n")
    wait_written(run, 6)
    assert.same({ 1, 2, 20, 3, 3, 3 }, live.column(folder:rows "out.jsonl", "n"))
  end)

  it("keeps its session when it is renamed, and leaves the other sources theirs", function()
    local broker = peers.mosquitto():start()
    local function run_until(rows, sources)
      local script = {}
      for i, source in ipairs(sources) do
        script[i] = ([[weir.source(%q, { from = %s, format = "json", fields = { n = "int" } }):sink(%q, { %s })]])
          :format(source[1], connector(broker, "topic = " .. source[2]), "out" .. i, TO_FILE)
      end
      local run = wait_written(start(table.concat(script, "\n")), rows)
      run:wait_rest()
      run:stop()
    end
    broker:publish("t", lines(1, 1), "-r")
    run_until(1, { { "a", '"t"' } })
    broker:publish("t", lines(2, 2))
    run_until(2, { { "b", '"t/#"' } }) -- the new filter brings the retained message again
    broker:publish("t/x", lines(3, 3))
    broker:publish("u", lines(4, 4), "-r")
    run_until(5, { { "new", '"u"' }, { "c", '"t/#"' } })
    broker:publish("u", lines(5, 5))
    broker:publish("t/x", lines(6, 6))
    run_until(7, { { "d", '"t/#"' }, { "new", '"u"' } })
    local got = live.column(folder:rows "out.jsonl", "n")
    table.sort(got)
    assert.same({ 1, 1, 2, 3, 4, 5, 6 }, got)
  end)

  it("still drops what is sent again after an edit of its topics or its name", function()
    local broker = mock [[
client = Client()
client.grant()
client.publish(1, 1)
for n in 2, 3:
    client = Client(has_session=True)
    client.publish(n - 1, n - 1, dup=True)
    client.publish(n, n)]]
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 1):stop()
    local edited = reader(broker, 'topic = { "t", "u" }', TO_FILE)
    wait_written(start(edited), 2):stop()
    wait_written(start((edited:gsub('"in"', '"renamed"'))), 3):stop()
    assert.rows(numbers(1, 3), folder:rows "out.jsonl")
  end)

  it("still drops what is sent again after a second source of the same broker is added", function()
    local broker = mock [[
first = Client()
first.grant()
first.publish(1, 1)
clients = [Client(has_session=True), Client(has_session=True)]
for client in clients:
    if client.connect == first.connect:
        client.publish(1, 1, dup=True)
        client.publish(2, 2)]]
    local script = reader(broker, 'topic = "t"', TO_FILE)
    wait_written(start(script), 1):stop()
    local added = reader(broker, 'topic = "u"'):gsub('"in"', '"added"'):gsub('"out"', '"more"')
    wait_written(start(added .. script), 2):stop()
    assert.rows(numbers(1, 2), folder:rows "out.jsonl")
  end)

  it("drops a repeat that comes in the same TLS record as the broker's answer", function()
    support.execute({ "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
      "-subj", "/CN=broker", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key", "-out", "pem" },
      { folder = folder })
    local broker = mock(([[
import ssl
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(%q, %q)
client = Client(tls=tls)
client.grant()
client.publish(1, 1)
client.expect(4)
client.socket.close()
client = Client(has_session=True, tls=tls, along=message(1, {"n": 1}, dup=True))
client.publish(2, 2)]]):format(folder:path "pem", folder:path "key"))
    wait_written(start(reader({ url = broker.url:gsub("mqtt", "mqtts") }, 'ca_file = "pem"', TO_FILE)), 2):stop()
    assert.rows(numbers(1, 2), folder:rows "out.jsonl")
  end)

  it("takes again the message for which its journal had no room when it stopped", function()
    local broker = mock [[
def send(n, dup=False): client.socket.sendall(message(n, {"n": n, "s": "x" * 200}, dup, b""))
client = Client(4)
client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
client.grant()
for n in range(1, 21): send(n)
acknowledged = 0
while client.read()[0] != 0xC0:
    acknowledged += 1
    send(acknowledged + 20)
sent = acknowledged + 20
print("held back")
try:
    while True: acknowledged += client.read()[0] == 0x40
except (EOFError, OSError): pass
client = Client(4, has_session=True)
for n in range(acknowledged + 1, sent + 1): send(n, dup=True)
send(sent + 1)
print("last", sent + 1)]]
    local script = reader(broker, 'topic = "t"'):gsub('n = "int"', '%0, s = "string(200)"')
    -- So slow that the stop cannot work off the queue, which would make room.
    local slow = script:gsub(":sink", [[:filter(function()
      local began = os.clock()
      repeat until os.clock() > began + 0.0005
      return true
    end):sink]])
    local function start_to(path, text)
      local args = { "--state", "state", "--journal-size", "1M", "--out", "out=" .. path }
      return support.start(text, { folder = folder, args = args })
    end
    support.execute({ "mkfifo", "held.jsonl" }, { folder = folder })
    local drain = support.spawn({ "bash", "-c", "exec 3<held.jsonl; read -r; cat <&3 >first.jsonl" },
      { folder = folder, stdin = true })
    local run = start_to("held.jsonl", slow)
    broker:wait_for("held back")
    run:signal("term")
    drain:write("go\n"):wait()
    run:wait()
    run = start_to("out.jsonl", script)
    local last = broker:wait_until(function() return tonumber(broker.stdout:match "last (%d+)\n") end, "the last")
    run:wait_until(function() return (folder:read "out.jsonl" or ""):find(('"n":%d,.*\n'):format(last)) end)
    local written = folder:read "first.jsonl" .. folder:read "out.jsonl"
    assert.equal(last, count(written, "\n"))
    assert.is_true(written:gsub(',"s":"x+"', "") == lines(1, last))
  end)

  it("keeps up with a broker that waits after every message", function()
    local broker = mock [[
client = Client()
client.grant()
for n in range(1, 301):
    client.publish(n, n)
    client.expect(4)]]
    wait_written(start(reader(broker, 'topic = "t"', TO_FILE)), 300)
  end)
end)

describe("an MQTT source on a steady feed", function()
  -- Each connection ends in the middle of a message. The next starts with all that the broker has no answer for.
  local STEADY_BROKER = [[
import select, time
unanswered, n = [], 0
def row(n): return {"n": n, "pad": "x" * (60000 if n % 50 == 0 else 0)}
for connection in range(4):
    client = Client(has_session=connection > 0)
    if connection == 0: client.grant()
    client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for id in unanswered: client.socket.sendall(message(id, row(id), dup=True))
    for _ in range(150):
        n += 1
        whole = message(n, row(n))
        for part in whole[:7], whole[7:]:
            client.socket.sendall(part)
            time.sleep(0.001)
        unanswered.append(n)
        while select.select([client.socket], [], [], 0)[0]:
            kind, body = client.read()
            if kind == 0x40: unanswered.remove(struct.unpack(">H", body[:2])[0])
    if connection < 3:
        client.socket.sendall(message(n + 1, {"n": 0})[:9])
        client.socket.close()
while unanswered: unanswered.remove(struct.unpack(">H", client.expect(4)[:2])[0])
print("all acknowledged")]]

  for name, case in pairs {
    ["with --state"] = { args = { "--state", "state" }, options = "" },
    ["with a `client_id`"] = { options = 'client_id = "gateway"' },
    ["with neither"] = { options = "" },
  } do
    it(name .. " takes and acknowledges each message once, through broken connections", function()
      local broker, folder = mock(STEADY_BROKER), support.folder()
      local script = reader(broker, 'topic = "t", ' .. case.options, 'to = weir.file "out.jsonl"')
      local run = support.start('weir.limits { message = "64K" }' .. script, { folder = folder, args = case.args })
      broker:wait_for("all acknowledged")
      run:wait_until(function() return #folder:rows "out.jsonl" >= 600 end, "600 rows in the file")
      local wanted = {}
      for n = 1, 600 do wanted[n] = n end
      assert.same(wanted, live.column(folder:rows "out.jsonl", "n"))
    end)
  end

  it("reads and acknowledges on while a function stalls the pipeline", function()
    local folder = support.folder()
    local broker = mock [[
client = Client()
client.grant()
for n in range(1, 601):
    client.publish(n, n)
    client.expect(4)
print("all acknowledged")]]
    local run = support.start(([[weir.source("in", { from = %s, format = "json", fields = { n = "int" } })
      :filter(function(r)
        return r.n ~= 300 or os.execute "until [ -e go ]; do sleep 0.01; done"
      end):sink "out"]]):format(connector(broker, 'topic = "t"')), { folder = folder })
    broker:wait_for("all acknowledged")
    folder:write("go", "")
    assert.equal(600, #run:wait_rows(600))
  end)
end)

describe("an MQTT source", function()
  it("keeps its connection when a reload renames it, and says so when a reload closes it", function()
    local broker = peers.mosquitto():start()
    local run = support.start(reader(broker, 'topic = "t"'))
    broker:wait_subscribed()
    live.reload(run, (reader(broker, 'topic = "t"'):gsub('"in"', '"renamed"')))
    broker:publish("t", lines(1, 1))
    run:wait_rows(1)
    assert.equal(1, count(broker.process.stderr, "Sending SUBACK"))
    live.reload(run, reader(broker, 'topic = "u"'))
    assert.contains(run.stderr, "is closed by the reload")
  end)

  it("takes a message once where filters overlap, and twice if it is published twice", function()
    local broker = peers.mosquitto():start()
    broker:publish("a/b", lines(1, 1), "-r")
    local run = support.start(reader(broker, 'topic = { "a/+", "+/b" }'))
    support.wait_until(function() return count(broker.process.stderr, "Sending SUBACK") == 2 end)
    broker:publish("a/b", lines(2, 2) .. lines(2, 3))
    assert.same({ 1, 2, 2, 3 }, live.column(run:wait_for '{"n":3}':stop().rows, "n"))
  end)

  it("tells retained messages apart or skips them, and takes no deletion for a reject", function()
    local broker = peers.mosquitto():start()
    broker:publish("t", lines(1, 1), "-r")
    local run = support.start(([[
      weir.source("in", { from = %s, format = "json", fields = { n = "int", old = { "bool", meta = "retained" } } })
        :sink "out"
      weir.source("new", { from = %s, format = "json", fields = { n = "int" } })
        :sink("file", { to = weir.file "new.jsonl" })]])
      :format(connector(broker), connector(broker, "retained = false")))
    support.wait_until(function() return count(broker.process.stderr, "Sending SUBACK") == 2 end)
    support.execute { "mosquitto_pub", "-h", "127.0.0.1", "-p", tostring(broker.port),
      "-q", "1", "-t", "t", "-r", "-n" }
    broker:publish("t", lines(2, 2))
    run:wait_until(function() return #run.rows == 2 and #run.folder:rows "new.jsonl" > 0 end)
    assert.rows({ { n = 1, old = true }, { n = 2, old = false } }, run:stop().rows)
    assert.rows(numbers(2, 2), run.folder:rows "new.jsonl")
    assert.same({}, run.rejected)
  end)

  it("speaks 3.1.1 to a broker that has nothing newer", function()
    local broker = mock [[
client = Client(4)
client.grant()
client.publish(1, 7)
print("clean", client.connect[7] & 2)]]
    assert.rows(numbers(7, 7), support.start(reader(broker)):wait_rows(1))
    broker:wait_for("clean 2")
  end)

  it("pings, and acknowledges no more, while it is held back", function()
    local broker = mock [[
import threading
client = Client()
client.grant()
def flood():
    for n in range(1, 60000): client.publish(n, n * 10 ** 12)
threading.Thread(target=flood, daemon=True).start()
acknowledged = 0
while client.read()[0] != 0xC0: acknowledged += 1
print("pinged after", acknowledged)]]
    local sink = ("to = weir.zmq.push { connect = %q }"):format(support.endpoint())
    support.start('weir.limits { message = "1K" }' .. reader(broker, 'client_id = "gateway"', sink))
    assert.is_true(tonumber(broker:wait_for("pinged after ").stdout:match "%d+") < 59000)
  end)

  it("leaves a will, and shares a `client_id` with a sink", function()
    local broker = peers.mosquitto():start()
    local heard = broker:subscribe("out")
    local run = support.start(([[local broker = %s
      weir.source("in", { from = broker, format = "json", fields = { n = "int" } })
        :sink("out", { to = broker, topic = "out", format = "json" })]])
      :format(connector(broker, [[topic = "t", client_id = "gateway", keepalive = "7s",
        will = { topic = "out", payload = '{"n":0}' }]])))
    broker.process:wait_for("Sending SUBACK to gateway"):wait_for("as gateway-out (p5, c1, k7)")
    broker:publish("t", lines(1, 1))
    heard:wait_rows(1)
    assert.not_contains(run:stop("kill").stderr, "lost")
    assert.same({ 1, 0 }, live.column(heard:wait_rows(2), "n"))
  end)

  it("tries again after a reset in the TLS handshake", function()
    local broker = mock [[
for _ in range(6):
    peer = listener.accept()[0]
    peer.recv(1)
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()
print("tried again")]]
    local run = support.start(reader { url = broker.url:gsub("mqtt", "mqtts") })
    broker:wait_for("tried again")
    assert.equal(0, run:stop().status)
  end)
end)

describe("an MQTT sink", function()
  it("has `hwm` messages on their way, and sends again just those whose acknowledgement is missing", function()
    local broker = mock [[
client = Client()
messages = [client.published() for _ in range(100)]
for id, _ in reversed(messages[1:50] + messages[51:]): client.acknowledge(id)
client.socket.shutdown(socket.SHUT_WR)
client = Client()
for _ in range(2):
    id, payload = client.published()
    client.acknowledge(id)
    print(payload)]]
    assert.equal(0, support.run(writer(broker), { stdin = lines(1, 100) }).status)
    assert.same({ 1, 51 }, live.column(broker.rows, "n"))
  end)

  it("rejects what the broker denies, with the row", function()
    local broker = peers.mosquitto("allow_anonymous true\nacl_file acl")
    broker.folder:write("acl", "topic readwrite t1\ntopic readwrite t3\n")
    local run = support.run(writer(broker:start(), "", 'topic = function(r) return "t" .. r.n end'),
      { stdin = lines(1, 3) })
    assert.same({ 2, { undelivered = 1 }, 2 }, { run.stats.sinks.out.written, run.rejected, run.rejects[1].record.n })
  end)

  local function with_one_large(size)
    local rows = numbers(1, 20)
    rows[7].s = ("x"):rep(size)
    return support.json.encode_lines(rows)
  end

  for _, limit in ipairs { "max_packet_size", "message_size_limit" } do
    it(("halves a batch that is past the broker's %s, and loses only the row that is"):format(limit), function()
      local broker = peers.mosquitto(("allow_anonymous true\n%s 1000"):format(limit)):start()
      local heard = broker:subscribe("t")
      local run = support.run(writer(broker, "", "batch = { rows = 20 }"), { stdin = with_one_large(2000) })
      assert.same({ undelivered = 1 }, run.rejected)
      local got = {}
      for _, batch in ipairs(heard:wait_for '"n":20'.rows) do
        table.move(live.column(batch, "n"), 1, #batch, #got + 1, got)
      end
      assert.same({ 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20 }, got)
    end)
  end

  it("gives up the one message on which a broker hangs up each time", function()
    local broker = mock [[
while True:
    client = Client(4)
    while True:
        try: id, payload = client.published()
        except (EOFError, OSError): break
        if len(payload) > 1000: break
        client.acknowledge(id)
        print(payload)
    client.socket.close()]]
    local run = support.run(writer(broker), { stdin = with_one_large(2000) })
    assert.same({ undelivered = 1 }, run.rejected)
    assert.equal(19, #peers.without_repeats(broker.rows))
  end)
end)
