local interpose = require "spec.engine.interpose"
local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local support = require "spec.support"

local MEGABYTE = 1000000

-- Sanitizers have an allocator and resident memory of their own, so under them only the results are checked.
describe("memory", function()
  it("stays flat, and near what was stated, while a million keys pass", function()
    local endpoint = support.endpoint()
    local script = ([[
      weir.source("s", { from = weir.zmq.pull { bind = %q, hwm = 10 }, fields = { t = "time(ms)", k = "int" },
        time = "t", lateness = "0s" })
        :over { by = "k", max_keys = 1000, range = "10s", max_rows = 1000, agg = { weir.count(), weir.median "k" } }
        :over { by = "k", max_keys = 1000, expire = "10s", rows = 10, agg = { weir.sum "k" } }
        :filter(function(r) return r.k %% 100000 == 0 end):sink "out"]]):format(endpoint)
    local stated = support.json.decode(support.check(script, { args = { "--json" } }).stdout).memory
    local run = support.start(script)
    local sender = peers.zmq(endpoint, [[
out = socket(zmq.PUSH)
for first in range(1, 1000000, 1000):
    out.send(pack([{"t": k * 100, "k": k} for k in range(first, first + 1000)]))
    first == 199001 and sys.stdin.readline()]])
    run:wait_rows(2)
    local early = run:rss()
    sender:write "\n"
    run:wait_rows(10)
    if not support.is_sanitized then
      assert.near(early, run:rss(), 2 * MEGABYTE)
      assert.near(stated + 7 * MEGABYTE, run:rss(), 7 * MEGABYTE)
    end
    assert.same({}, run:stop().rejected)
  end)

  if support.is_sanitized then return end

  it("is under 12 MB for a small pipeline, which does not wake while it is idle", function()
    local sender = live.sender()
    local run = support.start(([[
      weir.source("s", { from = %s, fields = { t = "time(ms)", k = "string(8)", x = "float" }, time = "t",
        lateness = "0s" })
        :over { by = "k", max_keys = 100, rows = 100, agg = { weir.avg "x" } }:sink "out"]]):format(sender.from))
    sender:send { t = 1, k = "a", x = 1 }
    run:wait_rows(1)
    assert.is_true(run:rss() < 12 * MEGABYTE, run:rss() .. " bytes")
    run:wait_rest()
  end)

  for _, format in ipairs { "jsonl", "csv", "msgpack" } do
    it("is not allocated for rows, read and written as " .. format, function()
      local preloaded = interpose.build()
      local function allocations(count)
        local folder, input, output = support.folder(), "in." .. format, "out." .. format
        support.rows([[weir.source("s", { from = weir.stdin(), fields = { t = "int", k = "string(8)" } })
          :sink "out"]], {
          folder = folder, args = { "--out", "out=" .. input },
          stdin = require("pl.tablex").imap(function(r) return { t = r.n - r.n % 3 * 2, k = "k" .. r.n } end,
            peers.numbers(1, count)),
        })
        support.rows([[weir.source("s", { from = weir.stdin(), fields = { t = "int", k = "string(8)" }, time = "t",
          lateness = 5 })
          :over { by = "k", max_keys = 50, evict = true, rows = 5, agg = { weir.median "t" } }
          :hop { size = 20, slide = 5, by = "k", max_keys = 99, agg = { weir.count() } }:sink "out"]],
          { folder = folder, args = { "--in", "s=" .. input, "--out", "out=" .. output },
            env = preloaded { CALL_COUNTS = "counts" } })
        return (interpose.counts(folder))
      end
      -- Loading the script allocates a little differently each time, as Lua seeds its tables at random.
      assert.near(allocations(10), allocations(50000), 100)
    end)
  end
end)
