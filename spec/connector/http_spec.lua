local live = require "spec.engine.live"
local support = require "spec.support"
local peers = require "spec.connector.peers"
local web = require "spec.connector.web"
local lines, numbers = peers.lines, peers.numbers

local function to_server(port, options, sink_options)
  local to = ('weir.http { url = "http://127.0.0.1:%d/in?a=1", %s }'):format(port, options or "")
  return peers.copy("weir.stdin()", to, sink_options)
end

local function start(script, stdin, options)
  options = options or {}
  options.stdin, options.env = stdin, options.env or {}
  options.env.no_proxy = "*" -- a proxy that the machine names must not get these requests
  return support.start(script, options)
end

local function run(...) return start(...):wait() end

describe("weir.http", function()
  local port
  before_each(function() port = support.port() end)

  it("posts each row as JSON, in order", function()
    local server = web.serve(port)
    assert.equal(0, run(to_server(port), lines(1, 300)).status)
    assert.rows(numbers(1, 300), web.delivered(server))
    local first = server.rows[1]
    assert.same({ "POST", "/in?a=1", '{"n":1}', "application/json", "7" },
      { first.method, first.path, first.body, first.headers["Content-Type"], first.headers["Content-Length"] })
  end)

  it("sends batches, compressed, with the script's method and headers", function()
    for compression, encoding in pairs { gzip = "gzip", zlib = "deflate" } do
      port = support.port()
      local server = web.serve(port)
      local script = to_server(port, 'method = "PUT", headers = { ["content-type"] = "text/x", Token = { env = "T" } }',
        ('batch = { rows = 400 }, compression = %q'):format(compression))
      assert.equal(0, run(script, lines(1, 1000), { env = { T = "sesame" } }).status)
      assert.rows(numbers(1, 1000), web.delivered(server))
      local headers = server.rows[1].headers
      assert.same({ 3, "PUT", encoding, "text/x", "sesame" },
        { #server.rows, server.rows[1].method, headers["Content-Encoding"], headers["content-type"], headers.Token })
      assert.is_nil(headers["Content-Type"])
    end
  end)

  it("rejects the one row that gets 400, 413 or 422, also in a batch, and goes on", function()
    for _, sink_options in ipairs { "", "batch = { rows = 8 }" } do
      port = support.port()
      local server = web.serve(port, [[
for n, status in (3, 400), (5, 413), (12, 422):
  if '"n":%d}' % n in request.body: return reply(status, text="bad value")
return reply(200)]])
      local finished = run(to_server(port, "", sink_options), lines(1, 16))
      assert.same({ undelivered = 3 }, finished.rejected)
      assert.contains(finished.rejects[1].detail, "the server answered 400: bad value")
      assert.equal(13, finished.stats.sinks.out.written)
      local wanted = numbers(1, 16)
      for _, n in ipairs { 12, 5, 3 } do table.remove(wanted, n) end
      assert.rows(wanted, web.delivered(server))
    end
  end)

  it("tries again after any other answer, follows no redirect, and keeps to Retry-After", function()
    local server = web.serve(port, [[
if request.number == 1: return reply(307, {"Location": "/elsewhere"})
if request.number == 2: return reply(401)
if request.number == 3: return reply(429, {"Retry-After": "2"})
return reply(200)]])
    local finished = run(to_server(port), lines(1, 2))
    assert.equal(0, finished.status)
    assert.contains(finished.stderr, "answered 307, a redirect, which is not followed; trying again")
    assert.contains(finished.stderr, "answered 401")
    assert.rows(numbers(1, 2), web.delivered(server))
    for _, request in ipairs(server.rows) do assert.equal("/in?a=1", request.path) end
    assert.is_true(server.rows[4].at - server.rows[3].at >= 2)
  end)

  it("gives up on a request after `timeout`, and makes it again", function()
    local server = web.serve(port, "if request.number == 1: time.sleep(1000)\nreturn reply(200)")
    local finished = run(to_server(port, 'timeout = "500ms"'), lines(1, 1))
    assert.contains(finished.stderr, "timed out")
    assert.rows(numbers(1, 1), peers.without_repeats(web.delivered(server)))
  end)

  it("stops although a request is under way", function()
    local server = web.serve(port, "print('stuck', file=sys.stderr)\ntime.sleep(1000)")
    local running = start(to_server(port, 'timeout = "1h"'), true):write(lines(1, 1))
    server:wait_for("stuck")
    assert.same({ undelivered = 1 }, running:stop().rejected)
  end)

  it("counts each row of the batches that are still queued when it stops", function()
    local server = web.serve(port, "if request.number == 1: return reply(200)\n"
      .. "print('stuck', file=sys.stderr)\ntime.sleep(1000)")
    local running = start(to_server(port, 'timeout = "1h"', 'batch = { rows = 4, wait = "1h" }'), true)
    running:write(lines(1, 14))
    server:wait_for("stuck")
    local finished = running:stop()
    assert.same({ { undelivered = 10 }, 4 }, { finished.rejected, finished.stats.sinks.out.written })
  end)

  it("counts the rows that a reload cuts off, and keeps its counts through an edit of its fields", function()
    local server = web.serve(port, "return reply(200 if request.number == 1 else 503)")
    local running = start(to_server(port), true):write(lines(1, 5))
    server:wait_rows(2)
    live.reload(running, (to_server(port, 'timeout = "9s"'):gsub('n = "int"', '%0, m = "int?"')))
    local out = running:stop().stats.sinks.out
    assert.same({ { undelivered = 4 }, 5, 1, 4 }, { running.rejected, out["in"], out.written, out.rejected })
  end)

  it("prints no secret of its URL or headers, even if the server repeats it", function()
    local server = web.serve(port, [[
return reply(503 if request.number == 1 else 400, text=request.path + " " + request.headers["X-Key"])]])
    local script = peers.copy("weir.stdin()",
      ('weir.http { url = "http://127.0.0.1:%d/hook/T0PSECRET?p=hunter2", headers = { ["X-Key"] = "k3yk3y" } }')
        :format(port))
    local finished = run(script, lines(1, 1))
    assert.equal(2, #server.rows)
    local said = finished.stderr .. finished.logs:read("rejects.jsonl") .. support.check(script).stdout
      .. support.check(script, { args = { "--json" } }).stdout
      .. support.mistake 'weir.http { url = "htp://me:hunter2@host/" }'
      .. support.mistake 'weir.http "http://me:hunter2@host/"'
      .. support.mistake 'weir.http { url = "http://host", headers = { "X-Key: k3yk3y" } }'
    assert.contains(said, "http://127.0.0.1:" .. port)
    for _, secret in ipairs { "T0PSECRET", "hunter2", "k3yk3y" } do assert.not_contains(said, secret) end
  end)

  it("refuses a header that would be two", function()
    assert.contains(support.mistake 'weir.http { url = "http://h", headers = { A = "1\\r\\nB: 2" } }', "one line")
    local finished = run(to_server(port, 'headers = { A = { env = "A" } }'), "", { env = { A = "1\r\nB: 2" } })
    assert.equal(1, finished.status)
    assert.contains(finished.stderr, "the header A must be one line")
  end)

  it("verifies the server's certificate and its name", function()
    local keys = web.certificate()
    local server = web.serve(port, nil, keys:path("server.pem"), keys:path("server.key"))
    local function script(host, options)
      return peers.copy("weir.stdin()", ('weir.http { url = "https://%s:%d", %s }'):format(host, port, options))
    end
    local trusting = ("ca_file = %q"):format(keys:path("server.pem"))
    start(script("127.0.0.1", ""), lines(1, 1)):wait_for("SSL certificate problem"):stop("kill")
    start(script("localhost", trusting), lines(2, 2)):wait_for("subject name"):stop("kill")
    assert.equal(0, run(script("127.0.0.1", trusting), lines(3, 3)).status)
    assert.rows(numbers(3, 3), web.delivered(server))
  end)

  it("delivers all in order through an outage, a slow server, 503 and kill -9, and no other sink waits", function()
    local folder = support.folder()
    local script = ([[
      local rows = weir.source("in", { from = weir.file("in.jsonl", { follow = true }), fields = { n = "int" } })
      rows:sink("far", { to = weir.http { url = "http://127.0.0.1:%d" } })
      rows:sink("near", { to = weir.file "near.jsonl" })]]):format(port)
    local function begin() return start(script, "", { folder = folder, logs = folder, args = { "--state", "st" } }) end
    local function feed(running, first, last)
      folder:append("in.jsonl", lines(first, last))
      running:wait_until(function() return #folder:rows("near.jsonl") >= last end, "the other sink")
    end
    local running = begin()
    feed(running, 1, 100)
    running:wait_for("trying again"):stop("kill")
    local server = web.serve(port, [[
if request.number <= 3: time.sleep(0.2)
return reply(503 if request.number > 3 and not os.path.exists("well") else 200)]])
    running = begin()
    feed(running, 101, 200)
    running:wait_for("answered 503"):stop("kill")
    running = begin()
    feed(running, 201, 300)
    server.folder:write("well", "")
    running:wait_until(function() return server.stdout:find '300}", "status": 200' end, "the last row")
    assert.rows(numbers(1, 300), peers.without_repeats(web.delivered(server)))
    assert.rows(numbers(1, 300), folder:rows("near.jsonl"))
  end)

  it("refuses what it does not use", function()
    assert.contains(support.mistake 'weir.http { url = "http://h", timout = "1s" }', "did you mean `timeout`?")
    assert.contains(support.mistake 'weir.http { url = "http://h", ca_file = "a" }', "needs an https://")
    assert.contains(support.mistake(to_server(port, "", 'topic = "a"')), "takes no `topic`")
    assert.contains(support.mistake(peers.copy 'weir.http { url = "http://h" }'), "a connector that reads")
  end)
end)
