local support = require "spec.support"
local devices = require "spec.connector.devices"
local peers = require "spec.connector.peers"
local numbers = peers.numbers

local function reader(options, source_options)
  return ([[weir.source("in", { from = weir.serial { path = "port", %s }, fields = { n = "int" }, %s }):sink "out"]])
    :format(options or "", source_options or "")
end

describe("weir.serial", function()
  local folder
  before_each(function() folder = support.folder() end)

  local function start(script, stdin) return support.start(script, { folder = folder, stdin = stdin }) end

  it("sets the port raw as it is told, and reads lines with any ending, past noise", function()
    local device = devices.serial(folder, [[
settings = opened()
print(settings[4] == termios.B115200, bool(settings[2] & termios.CSTOPB), settings[3] & termios.ECHO)
send(b'\xff\x00boot\r\n{"n":1}\r\n{"n":2}\r{"n"')
send(b':3}\n')]])
    local run = start(reader "baud = 115200, stop_bits = 2")
    assert.rows(numbers(1, 3), run:wait_rows(3))
    assert.contains(device.stdout, "True True 0")
    assert.same({ malformed = 1 }, run:stop().rejected)
  end)

  it("waits for the port, opens it again after it is unplugged, and rejects the line that was cut", function()
    local run = start(reader("", 'format = "csv", columns = { "n" }')):wait_for("cannot open port")
    local device = devices.serial(folder, [[opened(); send(b"1\n2\n9")]])
    run:wait_rows(2)
    device:stop()
    run:wait_for("port was unplugged")
    devices.serial(folder, [[opened(); send(b"3\n")]])
    assert.rows(numbers(1, 3), run:wait_rows(3))
    assert.same({ malformed = 1 }, run:stop().rejected)
  end)

  it("rejects a line that is over the limit once, and reads the next", function()
    devices.serial(folder, [[opened(); send(b"1" * 5000 + b'\n{"n":1}\n')]])
    local run = start('weir.limits { message = "1K" } ' .. reader())
    assert.rows(numbers(1, 1), run:wait_rows(1))
    assert.same({ malformed = 1 }, run:stop().rejected)
  end)

  it("writes lines unchanged, and keeps them until the port is there", function()
    local run = start(peers.copy("weir.stdin()", 'weir.serial { path = "port" }',
      'format = function(r) return r.n == 1 and "AT\\r" or "SET " .. r.n end'), true)
    run:write(peers.lines(1, 2)):wait_for("cannot open port")
    local device = devices.serial(folder, [[
opened()
got = b""
while len(got) < 9: got += os.read(device, 99)
print(got)]])
    assert.contains(device:wait_for("b'").stdout, [[b'AT\rSET 2\n']])
  end)

  it("rejects a CSV row whose text would start a line of its own", function()
    local run = start([[weir.source("in", { from = weir.stdin(), fields = { label = "string" } })
      :sink("out", { to = weir.serial { path = "port" }, format = "csv" })]], true)
    run:write { { label = "a\nRESET" }, { label = "b" } }:wait_for "has a line end"
    local device = devices.serial(folder, [[
opened()
got = b""
while not got.endswith(b"b\n"): got += os.read(device, 99)
print(got)]])
    assert.contains(device:wait_for("b'").stdout, [[b'label\nb\n']])
  end)

  it("fails the run on a path that is no port", function()
    folder:write("port", "")
    assert.contains(start(reader()):wait().stderr, "port is no serial port")
  end)

  it("refuses what a port cannot do", function()
    assert.contains(support.mistake(reader "baud = 9601"), "a standard rate")
    assert.contains(support.mistake(reader "bauds = 9600"), "did you mean `baud`?")
    assert.contains(support.mistake(reader("", 'format = "msgpack"')), "lines of text")
    assert.contains(support.mistake(reader("", 'format = "csv"')), "needs `columns`")
  end)
end)
