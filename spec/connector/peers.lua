-- The other parties of the connector specs: pyzmq, Debian's mosquitto, and librdkafka's mock cluster with kcat.
local support = require "spec.support"

local peers = {}

local PRELUDE = [[
import json, msgpack, os, struct, sys, time, zlib, zmq
context = zmq.Context()
endpoint = sys.argv[1]
pack = msgpack.packb

def socket(kind, bind=False, **options):
    made = context.socket(kind)
    for name, value in options.items():
        setattr(made, name, value)
    (made.bind if bind else made.connect)(endpoint)
    return made

def publisher(bind=True, topics=1):
    made = socket(zmq.XPUB, bind, sndhwm=0)
    for _ in range(topics):
        made.recv()
    return made

def show(value):
    print(json.dumps(value))

def show_rows(source):
    while True:
        show(msgpack.unpackb(source.recv_multipart()[-1]))
]]

-- Runs pyzmq code with the helpers above. Its sockets stay open until its stdin closes or the test ends.
function peers.zmq(endpoint, source, options)
  options = options or {}
  return support.python(PRELUDE .. source .. "\nsys.stdin.read()",
    { args = { endpoint }, stdin = true, folder = options.folder })
end

-- Rows { n = first } to { n = last }.
function peers.numbers(first, last)
  local rows = {}
  for n = first, last do rows[#rows + 1] = { n = n } end
  return rows
end

-- The same as JSON Lines, taking every `step`th.
function peers.lines(first, last, step)
  local lines = {}
  for n = first, last, step or 1 do lines[#lines + 1] = ('{"n":%d}\n'):format(n) end
  return table.concat(lines)
end

-- The first row for each value of `n`, for output that may repeat.
function peers.without_repeats(rows)
  local seen, firsts = {}, {}
  for _, row in ipairs(rows) do
    if not seen[row.n] then firsts[#firsts + 1] = row end
    seen[row.n] = true
  end
  return firsts
end

-- A script that copies rows with a field `n` between two connectors, given as Lua text.
function peers.copy(from, to, sink_options)
  return ([[weir.source("in", { from = %s, fields = { n = "int" } }):sink("out", { to = %s, %s })]])
    :format(from, to or "weir.stdout()", sink_options or "")
end

function peers.mode(path) return ("%o"):format(require("luv").fs_stat(path).mode & tonumber("777", 8)) end

-- MQTT ----------------------------------------------------------------------------------------------------------------

local Broker = {}
Broker.__index = Broker

-- A broker that is not started yet. It keeps its sessions through a restart.
function peers.mosquitto(settings)
  local broker = setmetatable({ port = support.port(), folder = support.folder() }, Broker)
  broker.url = "mqtt://127.0.0.1:" .. broker.port
  broker.folder:write("mosquitto.conf", ([[
user root
persistence true
persistence_location ./
max_queued_messages 0
log_type all
listener %d 127.0.0.1
%s
]]):format(broker.port, settings or "allow_anonymous true"))
  return broker
end

function Broker:start()
  self.process = support.spawn({ "/usr/sbin/mosquitto", "-c", "mosquitto.conf" }, { folder = self.folder })
  self.process:wait_for(" running")
  return self
end

function Broker:stop() self.process:stop() end

function Broker:wait_subscribed() self.process:wait_for("Sending SUBACK") end

-- Each line, or each record, is one message.
function Broker:publish(topic, lines, ...)
  local command = { "mosquitto_pub", "-h", "127.0.0.1", "-p", tostring(self.port), "-q", "1", "-t", topic, "-l", ... }
  assert(support.execute(command, { stdin = lines }).status == 0)
end

function Broker:subscribe(topic, ...)
  local subscriber = support.spawn({ "mosquitto_sub", "-h", "127.0.0.1", "-p", tostring(self.port), "-q", "1",
    "-c", "-i", "reader", "-t", topic, ... })
  self.process:wait_for("Sending SUBACK to reader")
  return subscriber
end

-- Kafka ---------------------------------------------------------------------------------------------------------------

local MOCK_CLUSTER = [[
import ctypes, socket, struct, sys, threading
kafka = ctypes.CDLL("librdkafka.so.1")
kafka.rd_kafka_new.restype = kafka.rd_kafka_mock_cluster_new.restype = ctypes.c_void_p
kafka.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
handle = ctypes.c_void_p(kafka.rd_kafka_new(0, None, None, 0))
cluster = ctypes.c_void_p(kafka.rd_kafka_mock_cluster_new(handle, 2))
for named in sys.argv[1:]:
    topic, _, count = named.partition(":")
    kafka.rd_kafka_mock_topic_create(cluster, topic.encode(), int(count or 4), 1)
    for partition in range(int(count or 4)):
        kafka.rd_kafka_mock_partition_set_leader(cluster, topic.encode(), partition, 1 + partition % 2)
brokers = kafka.rd_kafka_mock_cluster_bootstraps(cluster).decode()
print(brokers)

PRODUCE, METADATA, MESSAGE_TOO_LARGE = 0, 3, 10
relays = {}  # by the port of the broker behind each

def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()

def read_frame(peer):
    size = peer.recv(4, socket.MSG_WAITALL)
    return size + peer.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL) if size else b""

def relay(client, port, text):
    broker = socket.create_connection(("127.0.0.1", port))
    while request := read_frame(client):
        kind = int.from_bytes(request[4:6], "big")
        if kind == PRODUCE and text in request:
            kafka.rd_kafka_mock_push_request_errors(cluster, PRODUCE, ctypes.c_size_t(1), MESSAGE_TOO_LARGE)
        broker.sendall(request)
        answer = read_frame(broker)
        for behind, server in relays.items() if kind == METADATA else ():
            answer = answer.replace(*(b"127.0.0.1" + struct.pack(">i", p) for p in (behind, server.getsockname()[1])))
        client.sendall(answer)

def accept(port, text):
    while True:
        in_background(relay, relays[port].accept()[0], port, text)

def start_relays(text):
    for address in brokers.split(","):
        relays[int(address.split(":")[1])] = socket.create_server(("127.0.0.1", 0))
    for port in relays:
        in_background(accept, port, text.encode())
    print("relays:", ",".join("127.0.0.1:%d" % server.getsockname()[1] for server in relays.values()))

for line in sys.stdin:
    call, *arguments = line.split()
    if call == "start_relays":
        start_relays(*arguments)
    else:
        getattr(kafka, "rd_kafka_mock_" + call)(cluster, *map(int, arguments))
    print("done:", line.strip())
]]

local Cluster = {}
Cluster.__index = Cluster

-- Two brokers, and topics of four partitions, or as many as "NAME:COUNT" says.
-- Broker 1 leads the even ones, and broker 2 the odd ones.
function peers.kafka(...)
  local process = support.python(MOCK_CLUSTER, { args = { ... }, stdin = true })
  local brokers = process:wait_until(function() return process.stdout:match "^(%S+)\n" end, "the brokers")
  return setmetatable({ process = process, brokers = brokers }, Cluster)
end

-- Such as "broker_set_down 2".
function Cluster:order(call) self.process:write(call .. "\n"):wait_for("done: " .. call) end

-- From now on, clients reach the brokers through relays, which have them refuse each batch that contains `text`.
function Cluster:refuse_batches_with(text)
  self:order("start_relays " .. text)
  self.brokers = self.process.stdout:match "relays: (%S+)"
end

function Cluster:produce(topic, partition, records)
  local kcat = support.execute({ "kcat", "-P", "-b", self.brokers, "-t", topic, "-p", tostring(partition) },
    { stdin = records })
  assert(kcat.status == 0, kcat.stderr)
end

-- All that the topic holds, as rows { partition, key, value }.
function Cluster:consume(topic)
  return support.execute({ "kcat", "-C", "-e", "-q", "-b", self.brokers, "-t", topic, "-X", "fetch.wait.max.ms=10",
    "-f", '{"partition":%p,"key":"%k","value":%s}\n' }).rows
end

-- A connector, as Lua text.
function Cluster:connector(topic, options)
  return ("weir.kafka { brokers = %q, topic = %q, %s }"):format(self.brokers, topic, options or "")
end

return peers
