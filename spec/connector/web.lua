-- The servers of the HTTP specs: one whose answers the test decides, and InfluxDB.
local path = require "pl.path"
local support = require "spec.support"

local web = {}

local SERVER = [[
import http.server, json, os, ssl, sys, time, zlib

%s

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    count = 0

    def serve(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"]:
            body = zlib.decompress(body, {"gzip": 31, "deflate": 15}[self.headers["Content-Encoding"] ])
        Handler.count += 1
        self.body, self.number = body.decode("latin1"), Handler.count
        status, headers, text = answer(self)
        sys.stdout.write(json.dumps({"method": self.command, "path": self.path, "body": self.body, "status": status,
                                     "headers": dict(self.headers), "at": time.monotonic()}) + "\n")
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_PUT = serve
    def log_message(self, *_): pass

server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
if len(sys.argv) > 2:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[2], sys.argv[3])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print("listening", file=sys.stderr)
server.serve_forever()
]]

-- `answer` is the body of a Python function of `request`, which has `body`, `number`, `path` and `headers`. It returns
-- `reply(status, headers, text)`. The server's `rows` are the requests that it has answered.
function web.serve(port, answer, ...)
  local source = "def reply(status, headers={}, text=''): return status, headers, text\ndef answer(request):\n  "
    .. (answer or "return reply(204)"):gsub("\n", "\n  ")
  return support.python(SERVER:format(source), { args = { tostring(port), ... } }):wait_for("listening")
end

-- The records in the JSON bodies that were answered with success.
function web.delivered(server)
  local records = {}
  for _, request in ipairs(server.rows) do
    local body = request.status < 300 and support.json.decode(request.body) or {}
    for _, record in ipairs(next(body) and not body[1] and { body } or body) do records[#records + 1] = record end
  end
  return records
end

-- A folder with server.pem and server.key, self-signed for 127.0.0.1.
function web.certificate()
  return support.execute({ "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
    "-subj", "/CN=server", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "server.key",
    "-out", "server.pem" }).folder
end

local INFLUX_SETTINGS = [[
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:%d"
[meta]
dir = "meta"
[data]
dir = "data"
wal-dir = "wal"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:%d"
]]

-- scripts/test unpacks Debian's package there, as installing it would start a service.
local function influxd()
  local cache = os.getenv "XDG_CACHE_HOME" or os.getenv "HOME" .. "/.cache"
  return path.exists(cache .. "/weir/influxdb/usr/bin/influxd") or "influxd"
end

-- An InfluxDB with the database `plant`: the URL to write to, and a function that gives a query's rows.
function web.influxdb()
  local port = support.port(2)
  local url = "http://127.0.0.1:" .. port
  support.spawn({ influxd(), "-config", "settings" }, { files = { settings = INFLUX_SETTINGS:format(port + 1, port) } })
    :wait_for("Listening for signals")
  local function query(text)
    local curl = support.execute { "curl", "-sS", "--noproxy", "*", url .. "/query?db=plant&epoch=ns",
      "--data-urlencode", "q=" .. text }
    local rows = {}
    for _, series in ipairs(support.json.decode(curl.stdout).results[1].series or {}) do
      for _, values in ipairs(series.values) do
        rows[#rows + 1] = {}
        for i, column in ipairs(series.columns) do rows[#rows][column] = values[i] end
      end
    end
    return rows
  end
  query "CREATE DATABASE plant"
  return url .. "/write?db=plant", query
end

return web
