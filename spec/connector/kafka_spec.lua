local support = require "spec.support"
local peers = require "spec.connector.peers"
local lines, numbers = peers.lines, peers.numbers

local function reader(connector, options)
  return ([[weir.source("in", { from = %s, format = "json", fields = { n = "int" }, %s }):sink("out", {})]])
    :format(connector, options or "")
end

local function writer(connector, options)
  return ([[
    weir.source("in", { from = weir.stdin(), format = "json", fields = { n = "int" } })
      :sink("out", { to = %s, format = "json", %s })]]):format(connector, options or "")
end

local PRODUCE, FETCH = 0, 1
local REQUEST_TIMED_OUT, MESSAGE_TOO_LARGE, TOPIC_AUTHORIZATION_FAILED = 7, 10, 29

-- Makes the brokers answer the next `count` requests of one kind with an error.
local function refuse(cluster, request, count, code)
  cluster:order(("push_request_errors %d %d"):format(request, count) .. (" " .. code):rep(count))
end

-- Deals rows 0 to `last` out to the four partitions in turn.
local function deal(cluster, topic, last)
  for partition = 0, 3 do cluster:produce(topic, partition, lines(partition, last, 4)) end
end

describe("a Kafka source", function()
  it("merges the backlogs of its partitions in time order, also when one broker is slow", function()
    local cluster = peers.kafka("in")
    deal(cluster, "in", 19999)
    cluster:order("broker_set_rtt 2 100")
    local weir = support.run(reader(cluster:connector("in"), 'time = "n", lateness = 0, idle = false, buffer = 1000'),
      { args = { "--count", 20000 } })
    assert.same({}, weir.rejected)
    assert.rows(numbers(0, 19999), weir.rows)
  end)

  it("reads the listed partitions only, and goes on with what is written later", function()
    local cluster = peers.kafka("in")
    deal(cluster, "in", 3)
    local weir = support.start(reader(cluster:connector("in", "partitions = { 3, 1 }")))
    weir:wait_rows(2)
    cluster:produce("in", 1, lines(9, 9))
    assert.rows({ { n = 1 }, { n = 3 }, { n = 9 } }, weir:wait_rows(3), { any_order = true })
    assert.equal(0, weir:stop().status)
  end)

  it("waits for brokers that come up late", function()
    local cluster = peers.kafka("in")
    deal(cluster, "in", 3)
    for broker = 1, 2 do cluster:order("broker_set_down " .. broker) end
    local weir = support.start(reader(cluster:connector("in"))):wait_for("Kafka topic in: ")
    for broker = 1, 2 do cluster:order("broker_set_up " .. broker) end
    assert.rows(numbers(0, 3), weir:wait_rows(4), { any_order = true })
  end)

  it("goes on after a fetch that failed, and skips tombstones", function()
    local cluster = peers.kafka("in")
    cluster:produce("in", 0, lines(1, 1))
    local weir = support.start(reader(cluster:connector("in", "partitions = 0")))
    weir:wait_rows(1)
    refuse(cluster, FETCH, 1, REQUEST_TIMED_OUT)
    weir:wait_for "; trying again"
    support.execute({ "kcat", "-P", "-b", cluster.brokers, "-t", "in", "-p", "0", "-K", ":", "-Z" },
      { stdin = "gone:\n" })
    cluster:produce("in", 0, lines(2, 2))
    assert.rows(numbers(1, 2), weir:wait_rows(2))
    assert.same({ 0, {} }, { weir:stop().status, weir.rejected })
  end)

  -- The mock cluster cannot change a topic, so a relay at one address stands for each of two clusters in turn.
  describe("that resumes on a topic which has changed", function()
    local RELAY = [[
import socket, sys, threading
def pump(a, b):
    while data := a.recv(65536):
        b.sendall(data)
server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("ready")
while True:
    near, far = server.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    for ends in (near, far), (far, near):
        threading.Thread(target=pump, args=ends, daemon=True).start()]]

    local function behind(port, cluster)
      return support.python(RELAY, { args = { tostring(port), cluster.brokers:match ":(%d+)" } }):wait_for "ready"
    end

    local function script(port, options)
      return reader(('weir.kafka { brokers = "127.0.0.1:%d", topic = "in", %s }'):format(port, options or ""))
    end

    it("fails if a partition ends before its saved offset, unless it is told where to go on", function()
      local old, new, port = peers.kafka("in"), peers.kafka("in"), support.port()
      old:produce("in", 0, lines(1, 5))
      new:produce("in", 0, lines(6, 7))
      local relay = behind(port, old)
      local folder = support.run(script(port), { args = { "--state", "state", "--count", 5 } }).folder
      relay:stop()
      behind(port, new)
      local options = { folder = folder, args = { "--state", "state", "--count", 2 } }
      local refused = support.run(script(port), options)
      assert.same({ 1, {} }, { refused.status, refused.rows })
      assert.contains(refused.stderr, "partition 0 of Kafka topic in ends at offset 2, but was read up to 5")
      local told = script(port, 'properties = { ["auto.offset.reset"] = "earliest" }')
      assert.rows(numbers(6, 7), support.rows(told, options))
    end)

    it('reads a new partition whole, though `start = "latest"`', function()
      local old, new, port = peers.kafka("in:2"), peers.kafka("in"), support.port()
      local relay = behind(port, old)
      local first = support.start(script(port, 'start = "latest"'), { args = { "--state", "state" } })
      first:wait_until(function()
        old:produce("in", 0, lines(0, 0))
        return first.rows[1]
      end)
      first:stop()
      relay:stop()
      new:produce("in", 0, lines(0, 0):rep(#old:consume "in"))
      new:produce("in", 3, lines(3, 3))
      behind(port, new)
      support.start(script(port, 'start = "latest"'), { folder = first.folder, args = { "--state", "state" } })
        :wait_for '{"n":3}'
    end)
  end)

  it("counts a message over the limit", function()
    local cluster = peers.kafka("in")
    cluster:produce("in", 0, ("x"):rep(2000) .. '\n{"n":1}\n')
    local weir = support.run('weir.limits { message = "1K" }\n' .. reader(cluster:connector("in")),
      { args = { "--count", 2 } })
    assert.rows(numbers(1, 1), weir.rows)
    assert.same({ malformed = 1 }, weir.rejected)
  end)

  it("fails on partitions that it cannot cover, and on a bad property, whose value it does not show", function()
    local cluster = peers.kafka("in")
    for options, message in pairs {
      ["partitions = 4"] = "Kafka topic in has no partition 4: it has 0 to 3",
      ["max_partitions = 2"] = "Kafka topic in has 4 partitions; raise `max_partitions`",
      ['properties = { ["sasl.pasword"] = "sesame" }'] = "the Kafka property `sasl.pasword` is unknown",
      ['properties = { ["security.protocol"] = "sesame" }'] = "`security.protocol` has a value that librdkafka refuses",
    } do
      local weir = support.run(reader(cluster:connector("in", options)))
      assert.equal(1, weir.status)
      assert.contains(weir.stderr, message)
      assert.not_contains(weir.stderr, "sesame")
    end
  end)

  it("shows the bounds of its queues in weir check", function()
    local run = support.check(reader [[
      weir.kafka { brokers = "127.0.0.1:9", topic = "in", properties = { ["queued.max.messages.kbytes"] = 512 } }]])
    assert.contains(run.stdout, "512 KiB")
  end)
end)

describe("a Kafka sink", function()
  it("keeps each key in one partition, in order, through a small queue", function()
    local cluster = peers.kafka("out")
    local connector = cluster:connector("out", 'properties = { ["queue.buffering.max.messages"] = 100 }')
    local weir = support.run(writer(connector, 'key = function(row) return "k" .. row.n % 10 end'),
      { stdin = lines(10, 2009) })
    assert.equal(0, weir.status)
    local messages, last = cluster:consume("out"), {}
    assert.equal(2000, #messages)
    for _, message in ipairs(messages) do
      local before = last[message.key]
        or { partition = message.partition, value = { n = tonumber(message.key:sub(2)) } }
      assert.same({ before.partition, before.value.n + 10 }, { message.partition, message.value.n })
      last[message.key] = message
    end
  end)

  it("says what was not delivered when it is stopped with no broker", function()
    local connector = ('weir.kafka { brokers = "127.0.0.1:%d", topic = "out" }'):format(support.port())
    local weir = support.start(writer(connector), { stdin = lines(1, 3) }):wait_for("is waiting for"):stop()
    assert.same({ undelivered = 3 }, weir.rejected)
  end)

  it("fails if the broker refuses a write", function()
    local cluster = peers.kafka("out")
    refuse(cluster, PRODUCE, 1, TOPIC_AUTHORIZATION_FAILED)
    local weir = support.run(writer(cluster:connector("out")), { stdin = lines(1, 1) })
    assert.equal(1, weir.status)
    assert.contains(weir.stderr, "cannot write to Kafka topic out: Broker: Topic authorization failed")
  end)

  local function values_in(cluster)
    local values = {}
    for i, message in ipairs(cluster:consume "out") do values[i] = message.value end
    return values
  end

  -- So that no second batch is on its way when one is refused, however the rows fall into batches.
  local ONE_BATCH_AT_A_TIME = 'partitions = 0, properties = { ["max.in.flight"] = 1 }'

  it("loses nothing of a batch that is refused once", function()
    local cluster = peers.kafka("out")
    refuse(cluster, PRODUCE, 1, MESSAGE_TOO_LARGE)
    local weir = support.run(writer(cluster:connector("out", ONE_BATCH_AT_A_TIME)), { stdin = lines(1, 8) })
    assert.rows(numbers(1, 8), values_in(cluster))
    assert.same({}, weir.rejected)
  end)

  it("sends a refused batch again in halves, and rejects only a message that is refused alone", function()
    local cluster = peers.kafka("out")
    cluster:refuse_batches_with '{"n":3}'
    local weir = support.run(writer(cluster:connector("out", ONE_BATCH_AT_A_TIME)), { stdin = lines(1, 8) })
    assert.rows({ { n = 1 }, { n = 2 }, table.unpack(numbers(4, 8)) }, values_in(cluster))
    assert.same({ undelivered = 1 }, weir.rejected)
  end)

  it("with a spool keeps its rows and keys for the next run", function()
    local cluster = peers.kafka("out")
    local script = writer(cluster:connector("out"), 'key = "k", spool = { dir = "queue", size = "1M" }')
    for broker = 1, 2 do cluster:order("broker_set_down " .. broker) end
    local first = support.run(script, { stdin = lines(1, 100) })
    assert.equal(0, first.status)
    for broker = 1, 2 do cluster:order("broker_set_up " .. broker) end
    support.start(script, { stdin = true, folder = first.folder })
    local messages = support.wait_until(function()
      local found = cluster:consume("out")
      return #found >= 100 and found
    end, "100 messages")
    for n, message in ipairs(messages) do assert.same({ "k", n }, { message.key, message.value.n }) end
  end)
end)
