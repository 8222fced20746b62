-- What happens when a source's `buffer` is full, and what a reject then advises.
local live = require "spec.engine.live"
local peers = require "spec.connector.peers"
local rig = require "spec.time.rig"
local support = require "spec.support"

describe("the default buffer", function()
  -- The second half of the rows is older than the first, so all 150000 are held at once.
  local function input()
    local lines = {}
    for i = 1, 150000 do lines[i] = ("%d,%d\n"):format(i <= 75000 and 2 * i + 150000 or 2 * (i - 75000), i % 3) end
    return { ["in.csv"] = "t,k\n" .. table.concat(lines) }
  end

  local function script(options, by)
    return ([[
      weir.source("s", { from = weir.file "in.csv", fields = { t = "int", k = "int" }, time = "t",
        lateness = 300000, %s })
        :over { rows = 2, %s agg = { before = weir.first "t" } }
        :group { %s agg = { weir.count(), wrong = weir.max "before", weir.last "t" } }:sink "out"]])
      :format(options, by or "", by or "")
  end

  it("costs no row, as the rest wait in a file, also through a checkpoint", function()
    local options = { files = input(), args = { "--state", "state", "--count", 140000 } }
    local first = support.run(script "", options)
    local second = support.run(script "", { folder = first.folder, args = { "--state", "state" } })
    assert.same({}, second.rejected)
    assert.rows({ { count = 150000, wrong = 299998, t_last = 300000 } }, second.rows)
  end)

  it("is shared by senders in the same way", function()
    local rows = support.rows(script('clock_by = "k", max_keys = 3', 'by = "k", max_keys = 3,'), { files = input() })
    assert.same({ 50000, 50000, 50000 }, live.column(rows, "count"))
  end)

  it("lets its oldest rows go early if there is no file to be had, as a stated one does", function()
    for _, case in ipairs { { "", { TMPDIR = "/nonexistent" } }, { "buffer = 65536" } } do
      local run = support.run(script(case[1]), { files = input(), env = case[2] })
      assert.same({ late = 75000 }, run.rejected)
      assert.contains(run.stderr, "which a full `buffer` had moved on; raise that")
    end
  end)
end)

describe("a sender whose clock is fast", function()
  it("costs no other sender a row: a full buffer rejects the row that is furthest ahead", function()
    local run, sender = rig.start('time = "t", lateness = "5m", idle = false, buffer = 20', "",
      { args = { "--count", 40 } })
    local now, minutes = rig.now(), {}
    for i = 1, 30 do minutes[i] = i end
    for _, minute in ipairs(support.random(1):shuffle(minutes)) do
      sender:send { t = now + (minute + 10) * 60000, k = minute }
    end
    for i = 1, 10 do sender:send { t = now - 1000 * i, k = 1 - i } end
    local expected = {}
    for k = -9, 10 do expected[#expected + 1] = k end
    assert.same(expected, live.column(run:wait().rows, "k"))
    assert.same({ future = 20 }, run.rejected)
    assert.contains(run.stderr, "there is no room for it to wait; raise `buffer`")
  end)

  it("keeps rows of one time in their order of arrival, though only the first had to wait for the clock", function()
    local endpoint = support.endpoint()
    local run = support.start(rig.script(("weir.zmq.pull { bind = %q }"):format(endpoint),
      'time = "t", lateness = "1m", idle = false'), { args = { "--count", 60 } })
    peers.zmq(endpoint, [[
out, due = socket(zmq.PUSH), int(time.time() * 1000) + 300
for k in range(60):
    out.send(pack({"t": due, "k": k}))
    time.sleep(0.01)]])
    for i, row in ipairs(run:wait().rows) do assert.equal(i - 1, row.k) end
    assert.equal(60, #run.rows)
  end)
end)

describe("the advice of a late row", function()
  local function advice(options, rows, wait_between)
    local run, sender = rig.start('time = "t", ' .. options, "", { args = { "--count", 2 } })
    sender:send(rows[1])
    if wait_between then run:wait_rows(1) end
    sender:send(rows[2])
    return run:wait().rejects[1].detail
  end

  it("blames the sender's clock, rather than `lateness`, for a row that is years behind", function()
    local detail = advice('lateness = "2s", idle = false', { { t = rig.now() }, { t = 5000 } })
    assert.contains(detail, "its sender's clock may be wrong; `clock_by`")
    assert.not_contains(detail, "lateness")
  end)

  it("names `idle` alone, if silence moved the watermark", function()
    local detail = advice('lateness = "100ms", idle = "50ms"', { { t = 5000 }, { t = 4950 } }, true)
    assert.matches('which silence had moved on; `idle = "%d+%a+"` would have admitted it', detail)
  end)
end)
