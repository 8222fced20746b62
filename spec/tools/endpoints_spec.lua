local devices = require "spec.connector.devices"
local helpers = require "spec.tools.helpers"
local peers = require "spec.connector.peers"
local support = require "spec.support"
local web = require "spec.connector.web"

local lines, numbers = peers.lines, peers.numbers

describe("the tools", function()
  local folder, port, udp
  before_each(function()
    folder, port = support.folder(), support.port()
    udp = "udp://127.0.0.1:" .. port
    folder:write("in.jsonl", lines(1, 3))
  end)

  local function start(...) return helpers.start({ ... }, { folder = folder, env = { no_proxy = "*" } }) end

  local function with_datagrams(listener)
    devices.wait_udp_bound(listener, port)
    helpers.expect(0, start("send", "in.jsonl", udp))
    return helpers.expect(0, listener)
  end

  it("record UDP, and the recording is read as its socket was", function()
    with_datagrams(start("record", udp, "a.rec", "--count", "3"))
    assert.rows(numbers(1, 3), support.rows(peers.copy 'weir.udp { bind = "127.0.0.1:1" }',
      { folder = folder, args = { "--in", "in=a.rec" } }))
  end)

  it("peek at UDP, and the script reads other senders too", function()
    folder:write("peeked.lua", with_datagrams(start("peek", udp, "--count", "3")).stdout)
    local rows = with_datagrams(start("run", "peeked.lua", "--count", "3")).rows
    assert.same({ 1, 2, 3 }, { rows[1].n, rows[2].n, rows[3].n })
  end)

  it("peek at a serial port, with its options", function()
    local sending = [[opened()
while True: send(b'{"heat":21.5}\r\n'); time.sleep(0.01)]]
    devices.serial(folder, sending)
    local peek = helpers.expect(0, start("peek", "serial://port", "--with", "baud = 115200", "--count", "3"))
    assert.contains(peek.stdout, 'weir.serial { baud = 115200, path = "port" }')
    assert.rows({ { heat = 21.5 } }, support.rows(peek.stdout, { folder = folder, args = { "--count", 1 } }))
  end)

  it("send lines to a serial port", function()
    local device = devices.serial(folder, "while True: os.write(1, os.read(device, 99))")
    helpers.expect(0, start("send", "in.jsonl", "serial://port"))
    assert.rows(numbers(1, 3), device:wait_rows(3))
  end)

  it("send to HTTP, and name what the server refuses", function()
    local server = web.serve(port, [[return reply(400 if "2" in request.body else 200)]])
    assert.contains(helpers.expect(3, start("send", "in.jsonl", "http://127.0.0.1:" .. port)).stderr,
      "sent 2 messages, and left out 1")
    assert.rows({ { n = 1 }, { n = 3 } }, web.delivered(server))
    assert.equal("application/json", server.rows[1].headers["Content-Type"])
  end)

  it("refuse what an endpoint cannot do", function()
    assert.contains(helpers.expect(2, start("peek", "http://127.0.0.1:" .. port)).stderr, "only sends to HTTP")
    assert.contains(helpers.expect(2, start("peek", udp, "--topic", "a")).stderr, "--topic is for")
    assert.contains(helpers.expect(2, start("send", "in.jsonl", "serial://port", "--format", "msgpack")).stderr,
      "lines of text")
  end)
end)
