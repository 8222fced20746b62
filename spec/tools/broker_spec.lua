local helpers = require "spec.tools.helpers"
local peers = require "spec.connector.peers"
local support = require "spec.support"

local function send_rows(endpoint)
  helpers.expect(0, support.weir({ "send", "-", endpoint, "--format", "json" }, { stdin = "v\n1\n2\n3\n" }))
end

describe("the tools on a broker", function()
  it("send to MQTT, record it, and play the recording under its own topics", function()
    local broker = peers.mosquitto():start()
    local record = helpers.start { "record", broker.url .. "/plant/#", "a.rec", "--count", "3" }
    broker:wait_subscribed()
    send_rows(broker.url .. "/plant/1")
    local subscriber = broker:subscribe("#", "-v", "-C", "3")
    helpers.expect(0, support.weir { "send", record:wait().folder:path "a.rec", broker.url })
    assert.equal('plant/1 {"v":1}\nplant/1 {"v":2}\nplant/1 {"v":3}\n', subscriber:wait().stdout)
  end)

  it("peek at MQTT, and print no password", function()
    local broker = peers.mosquitto():start()
    broker:publish("plant/temp", "21.5\n", "-r")
    local peek = helpers.expect(0, support.weir { "peek", broker.url, "--topic", "plant/+", "--count", "1",
      "--with", 'username = "u", password = "hunter2"' })
    assert.is_nil((peek.stdout .. peek.stderr):find "hunter2")
    assert.rows({ { topic = "plant/temp", value = 21.5 } },
      support.rows(peek.stdout, { args = { "--count", 1 }, env = { PASSWORD = "hunter2" } }))
  end)

  it("send to Kafka, and peek at all its partitions", function()
    local cluster = peers.kafka("ticks")
    local endpoint = ("kafka://%s/ticks"):format(cluster.brokers)
    for partition = 0, 3 do cluster:produce("ticks", partition, { { v = 9 } }) end
    send_rows(endpoint)
    local peek = helpers.expect(0, support.weir { "peek", endpoint, "--count", "7" })
    assert.contains(peek.stdout, "-- 1 to 9")
    assert.equal(7, #support.rows(peek.stdout, { args = { "--count", 7 } }))
  end)
end)
