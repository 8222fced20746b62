-- The other parties of the UDP and serial specs.
local support = require "spec.support"

local devices = {}

-- A UDP socket shows no sign of being bound but its line in the kernel's table.
function devices.wait_udp_bound(process, port)
  process:wait_until(function()
    local table <close> = assert(io.open "/proc/net/udp")
    return table:read("a"):find((": 0100007F:%04X "):format(port), 1, true)
  end, "its socket")
end

-- Sends `count` datagrams from a new socket: the Python expression `text`, for i from 0. Returns the socket's address.
function devices.send_udp(port, text, count)
  return support.python(([[
import socket
sender = socket.socket(type=socket.SOCK_DGRAM)
sender.bind(("127.0.0.1", 0))
for i in range(%d): sender.sendto((%s).encode(), ("127.0.0.1", %d))
print("%%s:%%d" %% sender.getsockname(), end="")]]):format(count, text, port)):wait().stdout
end

local SERIAL_DEVICE = [[
import os, sys, termios, time
device, port = os.openpty()

def opened():
    while termios.tcgetattr(port)[3] & termios.ICANON: time.sleep(0.005)
    return termios.tcgetattr(port)

# weir skips a line that begins just as it opens the port, so the first is an empty one.
def send(data):
    global is_first
    data, is_first = b"\n" * is_first + data, False
    while data: data = data[os.write(device, data):]

is_first = True
if os.path.lexists("port"): os.remove("port")
os.symlink(os.ttyname(port), "port")
print("plugged in", file=sys.stderr)
]]

-- A pseudo-terminal named `port` in the folder, driven by Python with the helpers above. Stopping it unplugs it.
function devices.serial(folder, source)
  return support.python(SERIAL_DEVICE .. source .. "\nsys.stdin.read()", { folder = folder, stdin = true })
    :wait_for("plugged in")
end

return devices
