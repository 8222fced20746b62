-- A scripted MQTT broker, for what Mosquitto cannot be made to do.
local support = require "spec.support"

local PRELUDE = [[
import json, socket, struct, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening", file=sys.stderr)

def packet(kind, body=b""):
    size, length = len(body), b""
    while True:
        size, digit = divmod(size, 128)
        length += bytes([digit | (128 if size else 0)])
        if not size:
            return bytes([kind]) + length + body

def message(id, row, dup=False, properties=b"\0"):
    return packet(0x3A if dup else 0x32, b"\0\1t" + struct.pack(">H", id) + properties + json.dumps(row).encode())

class Client:
    """Takes the next connection that speaks `version`, and turns the others away. Sends `along` with the answer."""
    def __init__(self, version=5, has_session=False, tls=None, along=b""):
        while True:
            self.socket = listener.accept()[0]
            if tls:
                self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.connect = self.read()[1]
            self.version = self.connect[6]
            if self.version == version:
                break
            self.socket.sendall(packet(0x20, b"\0\1"))
            self.socket.close()
        self.properties = b"\0" if version == 5 else b""
        self.socket.sendall(packet(0x20, bytes([has_session, 0]) + self.properties) + along)

    def take(self, size):
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise EOFError
            data += more
        return data

    def read(self):
        kind, size, shift = self.take(1)[0], 0, 0
        while True:
            digit = self.take(1)[0]
            size, shift = size | (digit & 127) << shift, shift + 7
            if digit < 128:
                return kind, self.take(size)

    def expect(self, wanted):
        while True:
            kind, body = self.read()
            if kind >> 4 == wanted:
                return body
            if kind == 0xC0:
                self.socket.sendall(packet(0xD0))

    def grant(self):
        self.socket.sendall(packet(0x90, self.expect(8)[:2] + self.properties + b"\1"))

    def publish(self, id, n, dup=False):
        self.socket.sendall(message(id, {"n": n}, dup, self.properties))

    def published(self):
        """The packet id and the payload of the next message."""
        body = self.expect(3)
        at = 2 + struct.unpack(">H", body[:2])[0]
        return body[at:at + 2], body[at + 2 + len(self.properties):].decode()

    def acknowledge(self, id, reason=b""):
        self.socket.sendall(packet(0x40, id + reason))
]]

-- Runs Python with the helpers above. The result has `url`.
return function(source)
  local port = support.port()
  local broker = support.python(PRELUDE .. source .. "\nsys.stdin.read()", { args = { tostring(port) }, stdin = true })
  broker.url = "mqtt://127.0.0.1:" .. port
  return broker:wait_for("listening")
end
