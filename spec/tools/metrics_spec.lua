local helpers = require "spec.tools.helpers"
local support = require "spec.support"
local web = require "spec.connector.web"

local SCRIPT = [[
  weir.source(%q, { from = weir.stdin(), fields = { ts = "time(s)", k = "int" }, time = "ts", lateness = "0s",
                    max_ahead = false })
    :over { by = "k", max_keys = 4, rows = 2, agg = { weir.count() } }:sink("out", {})]]

local ROWS = { { ts = 10, k = 1 }, { ts = 20, k = 2 }, { ts = 5, k = 3 } }

local function fetch(address, path)
  return support.execute({ "curl", "-s", "--noproxy", "*", "http://" .. address .. (path or "/metrics") }).stdout
end

local function await_page(run, address, part)
  return run:wait_until(function()
    local page = fetch(address)
    return page:find(part, 1, true) and page
  end, part)
end

local function start(name, given)
  local port = support.port()
  local run = support.start(SCRIPT:format(name or "s"), { stdin = true, args = { "--metrics", (given or "") .. port } })
  await_page(run, "127.0.0.1:" .. port, "weir_info")
  return run, "127.0.0.1:" .. port, port
end

local function start_with_rows(name)
  local run, address, port = start(name)
  await_page(run:write(ROWS), address, 'weir_rejects_total{reason="late"} 1')
  return run, address, port
end

describe("--metrics", function()
  it("shows current figures once the pipeline has gone quiet", function()
    local page = fetch((select(2, start_with_rows())))
    for _, line in ipairs { 'weir_step_events_total{step="s",event="received"} 3',
      'weir_step_rows_out_total{step="s"} 2',
      'weir_step_rejected_total{step="s"} 1', 'weir_step_rows_in_total{step="out"} 2', 'resource="keys"} 2',
      'resource="keys"} 4', 'weir_step_watermark_seconds{step="s"} 20.000', "# TYPE weir_rejects_total counter" } do
      assert.contains(page, line .. "\n")
    end
  end)

  it("shows the watermark of a stream that gets its time from :retime", function()
    local port = support.port()
    local run = support.start([[weir.source("s", { from = weir.stdin(), fields = { ts = "time(s)", k = "int" },
                                                   time = "k", lateness = 0, max_ahead = false })
      :retime { time = "ts", lateness = "0s", max_ahead = false }:sink "out"]],
      { stdin = true, args = { "--metrics", port } })
    run:write { { ts = 10, k = 1 }, { ts = 20, k = 2 } }
    local page = await_page(run, "127.0.0.1:" .. port, 'weir_step_watermark_seconds{step="retime"} 20.000\n')
    assert.contains(page, 'weir_step_watermark_position{step="s"} 2\n')
  end)

  it("states the memory that --stats does", function()
    local run, address = start()
    assert.contains(fetch(address), ("\nweir_memory_bytes %d\n"):format(run:stop().stats.memory))
  end)

  it("escapes names", function()
    assert.contains(fetch((select(2, start('a"\\\nb')))), '{step="a\\"\\\\\\nb",kind="source"} 1\n')
  end)

  it("listens on loopback unless told otherwise", function()
    for _, given in ipairs { "", ":", "127.0.0.1:" } do
      local _, _, port = start("s", given)
      local sockets <close> = assert(io.open "/proc/net/tcp")
      assert.contains(sockets:read "a", ("0100007F:%04X 00000000:0000 0A"):format(port))
    end
  end)

  it("refuses a wrong address, and a taken one before it empties an output", function()
    for _, address in ipairs { "0", "65536", "host", "::1:9100", "1:" } do
      local run = helpers.expect(2, support.run(SCRIPT:format "s", { args = { "--metrics", address } }))
      assert.contains(run.stderr, "is no address such as 9100")
    end
    local second = support.run(SCRIPT:format "s",
      { args = { "--metrics", select(3, start()), "--out", "out=a.jsonl" }, files = { ["a.jsonl"] = "kept" } })
    assert.contains(helpers.expect(1, second).stderr, "Address already in use")
    assert.equal("kept", second.folder:read "a.jsonl")
  end)

  it("goes on, answers and ends while clients are stuck", function()
    local run, address, port = start()
    helpers.python([[
clients = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(8)]
clients[0].send(b"GET /metr")
clients[1].send(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 2000)
print("stuck")
sys.stdin.read()]], tostring(port)):wait_for "stuck"
    run:write(ROWS):wait_rows(2)
    assert.equal("see /metrics\n", fetch(address, "/"))
    helpers.expect(0, run:stop())
  end)

  it("answers while a sink is blocked", function()
    local address = "127.0.0.1:" .. support.port()
    local run = support.start(([[weir.source("s", { from = weir.rows { { v = 1 } }, fields = { v = "int" } })
      :sink("out", { to = weir.zmq.push { bind = %q } })]]):format(support.endpoint()),
      { args = { "--metrics", address } })
    assert.contains(await_page(run, address, "\nweir_waiting 1"), 'weir_step_rows_in_total{step="out"} 1')
  end)

  it("shows whether each connector reaches its peer, as does weir top", function()
    local address, port = "127.0.0.1:" .. support.port(), support.port()
    local run = support.start(([[weir.source("s", { from = weir.stdin(), fields = { n = "int" } })
      :sink("out", { to = weir.http { url = "http://127.0.0.1:%d" } })]]):format(port),
      { stdin = true, args = { "--metrics", address }, env = { no_proxy = "*" } }):write { { n = 1 } }
    assert.not_contains(await_page(run, address, 'weir_step_connected{step="out"} 0\n'), 'connected{step="s"}')
    assert.matches("PEER.*down", support.weir { "top", address, "--every", "100ms" }.stdout)
    web.serve(port)
    assert.contains(await_page(run, address, 'weir_step_connected{step="out"} 1\n'),
      'connections_total{step="out"} 1\n')
  end)

  it("shows a spool's depth, the journal's size and the checkpoint's age, as does weir top", function()
    local address, port = "127.0.0.1:" .. support.port(), support.port()
    local run = support.start(([[
      weir.source("s", { from = weir.file("in.jsonl", { follow = true }), fields = { n = "int" } })
        :sink("out", { to = weir.http { url = "http://127.0.0.1:%d" } })]]):format(port), {
      args = { "--metrics", address, "--state", "state" }, env = { no_proxy = "*" },
      files = { ["in.jsonl"] = { { n = 1 }, { n = 2 }, { n = 3 } } },
    })
    local page = await_page(run, address, 'weir_step_spool_messages{step="out"} 3\n')
    assert.contains(page, ('weir_step_spool_limit_bytes{step="out"} %d\n'):format(64 << 20))
    assert.matches('\nweir_checkpoint_age_seconds %d.*\nweir_step_spool_bytes{step="out"} [1-9]', page)
    assert.matches("\nweir_journal_bytes [1-9].*\nweir_journal_gap 0\n", page)
    assert.matches("journal .* of 256.0 MiB.*checkpoint .* ago.*SPOOL",
      support.weir { "top", address, "--every", "100ms" }.stdout)
    web.serve(port)
    await_page(run, address, 'weir_step_spool_messages{step="out"} 0\n')
  end)

  it("lets no counter fall when a server refuses a row that was written", function()
    local address, port = "127.0.0.1:" .. support.port(), support.port()
    local run = support.start(([[weir.source("s", { from = weir.stdin(), fields = { n = "int" } })
      :sink("out", { to = weir.http { url = "http://127.0.0.1:%d" } })]]):format(port),
      { stdin = true, args = { "--metrics", address }, env = { no_proxy = "*" } }):write { { n = 1 } }
    await_page(run, address, 'event="written"} 1\n')
    web.serve(port, "return reply(400)")
    assert.contains(await_page(run, address, 'reason="undelivered"} 1\n'), 'event="written"} 1\n')
  end)

  it("follows a reload, and keeps its counts", function()
    local run, address = start_with_rows()
    run.folder:write("script.lua", 'local weir = require "weir"' .. SCRIPT:format "s":gsub('"out"', '"other"'))
    assert.contains(await_page(run:signal "hup", address, 'step="other"'), '{step="s",event="received"} 3')
  end)

  -- Prometheus takes a counter that falls for a restart, and then counts all of it again.
  it("shows whole figures at every moment of a reload", function()
    local run, address = start_with_rows()
    local scraper = helpers.python([[
import http.client, re, select
client = http.client.HTTPConnection(sys.argv[1])
wanted = [r'event="received"} 3\n', r'reason="late"} 1\n', r'\nweir_lua_heap_bytes [1-9]']
print("scraping")
while not select.select([sys.stdin], [], [], 0)[0]:
    client.request("GET", "/metrics")
    page = client.getresponse().read().decode()
    assert all(re.search(part, page) for part in wanted), page]], address):wait_for "scraping"
    for count = 1, 20 do
      run:signal "hup":wait_until(function() return select(2, run.stderr:gsub("reloaded", "")) == count end, "a reload")
    end
    helpers.expect(0, scraper:write "stop\n")
  end)
end)

describe("weir top", function()
  it("prints one plain frame when stdout is no terminal", function()
    local _, address = start_with_rows "a\27[2J"
    local top = helpers.expect(0, support.weir { "top", "http://" .. address .. "/metrics", "--every", "100ms" })
    for _, part in ipairs { "STEP", "a\\x1b[2J", "50%", "keys 2/4", "1970-01-01 00:00:20", "rejects  late 1\n" } do
      assert.contains(top.stdout, part)
    end
    assert.is_nil(top.stdout:find "\27")
  end)

  it("says so when there is no run", function()
    assert.contains(helpers.expect(1, support.weir { "top", tostring(support.port()) }).stderr, "Connection refused")
  end)

  it("follows a resize, outlives the run, and gives the terminal back", function()
    local run, address = start_with_rows()
    local top = helpers.on_terminal('"$WEIR" top --every 100ms ' .. address, 10, 100):wait_for "▁▁"
    top:write "resize(12, 30)\n":wait_until(function() return top.stdout:find "\27%[12H" end)
    for line in top.stdout:match ".*(\27%[1H.-\27%[12H)":gsub("\27%[[%d;]*[mK]", ""):gmatch "\27%[%d+H([^\27]*)" do
      assert(utf8.len(line) <= 30, line)
    end
    run:stop()
    helpers.expect(0, top:wait_for "Connection refused":write 'key(b"q")\n')
    assert.contains(top.stdout:sub(-30), "\27[?25h\27[?1049l")
    assert.contains(top.stderr, "settings kept")
  end)
end)
