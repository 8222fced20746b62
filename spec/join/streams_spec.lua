local script = require "spec.row.script"
local support = require "spec.support"

local SOURCES = ("local left = %s\nlocal right = %s\n"):format(
  script.source("left", 'k = "int"'),
  script.source("right", 'k = "int"')
)

local function run(lefts, rights, text, verb)
  return (verb or support.run)(
    SOURCES .. text .. ':sink "out"',
    { files = { ["left.jsonl"] = lefts, ["right.jsonl"] = rights } }
  )
end

local function mistake(text) return run("", "", text, support.mistake) end

-- Rows at the times from `first` to `last`, keyed by their time unless a key is given.
local function span(first, last, key)
  local lines = {}
  for t = first, last do
    lines[#lines + 1] = ('{"t":%d,"k":%d}\n'):format(t, key or t)
  end
  return table.concat(lines)
end

local COUNT = ":group { agg = { weir.count() } }"

-- Both sides come from one pipe, so the test decides when each row arrives.
local function start_live(text)
  return support.start([[
    local s = weir.source("s", { from = weir.stdin(), format = "json", time = "t", lateness = 0,
                                 fields = { t = "int", side = "string(1)", k = "int" } })
    local function side(name) return s:filter(function(r) return r.side == name end):select { "t", "k" } end
    local left, right = side "l", side "r"
  ]] .. text .. ':sink "out"', { stdin = true })
end

describe("a join of two streams", function()
  it("emits a pair at once, and a row without a match only when its last instant has passed", function()
    local process = start_live 'left:join(right, { on = "k", within = 5, how = "left", max_rows = 9 })'
    process:write {
      { t = 0, side = "l", k = 1 },
      { t = 0, side = "l", k = 2 },
      { t = 0, side = "l", k = 3 },
      { t = 2, side = "r", k = 1 },
    }
    assert.rows({ { t = 0, k = 1, t_right = 2 } }, process:wait_rows(1))
    process:write { { t = 5, side = "-", k = 0 }, { t = 5, side = "r", k = 2 } }
    assert.rows({ { t = 0, k = 2, t_right = 5 } }, { process:wait_rows(2)[2] })
    process:write { { t = 6, side = "-", k = 0 } }
    assert.rows({ { t = 0, k = 3 } }, { process:wait_rows(3)[3] })
  end)

  it("passes any number of keys through little room", function()
    local joined =
      run(span(1, 200000), span(1, 200000), 'left:join(right, { on = "k", within = 100, max_rows = 101 })' .. COUNT)
    assert.rows({ { count = 200000 } }, joined.rows)
    assert.same({}, joined.rejected)
  end)

  -- Either would take ten billion steps if a row looked at all the held rows of its key.
  it("spends on a hot key only what its matches cost", function()
    local hot = span(1, 200000, 1)
    assert.rows(
      { { count = 100000 } },
      run(hot, hot, 'left:join(right, { on = "k", within = { 100000, 100000 }, max_rows = 100001 })' .. COUNT).rows
    )
    assert.rows(
      {},
      run(hot, hot, 'left:join(right, { on = "k", within = 100000, how = "anti", max_rows = 100001 })').rows
    )
  end)

  it("rejects the same rows of a full side whichever file is declared first", function()
    local files = { ["left.jsonl"] = span(1, 3000), ["right.jsonl"] = span(1, 3000) }
    local swapped = SOURCES:gsub("(.-\n)(.-\n)", "%2%1")
    local text = 'left:join(right, { on = "k", within = { 0, 9 }, max_rows = 7 }):sink "out"'
    local joined = support.run(SOURCES .. text, { files = files })
    assert.same({ max_rows = 900 }, joined.rejected)
    assert.contains(joined.rejects[1].detail, "the left side is full: raise `max_rows` (now 7)")
    assert.same(joined.rows, support.run(swapped .. text, { files = files }).rows)
  end)

  it("holds no rows for an input that has ended", function()
    local joined = run(span(1, 5000), span(3, 3), "left:join(right, { within = 4000, max_rows = 3 })" .. COUNT)
    assert.rows({ { count = 4003 } }, joined.rows)
    assert.same({}, joined.rejected)
  end)

  it("keeps to its interval at both ends of time", function()
    local least, most = math.mininteger, math.maxinteger
    local rows = { { t = least, k = 1 }, { t = least + 1, k = 1 }, { t = most - 1, k = 1 }, { t = most, k = 1 } }
    local joined = run(rows, rows, 'left:join(right, { on = "k", within = { 1, 1 }, max_rows = 4 })')
    assert.rows({ { t = least, k = 1, t_right = least + 1 }, { t = most - 1, k = 1, t_right = most } }, joined.rows)
  end)

  it("pauses a side that is full, names the silent one, and loses nothing", function()
    local endpoint = support.endpoint()
    local process = support.start(
      ([[
      local right = weir.source("right", { from = weir.zmq.pull { bind = "%s" }, fields = { t = "int", k = "int" },
                                           format = "json", time = "t", lateness = 0, idle = false })
      %s:join(right, { on = "k", within = 0, how = "left", max_rows = 5 }):sink "out"]]):format(
        endpoint,
        script.source("left", 'k = "int"')
      ),
      { files = { ["left.jsonl"] = span(1, 2000) } }
    )
    process:wait_for "left is paused"
    process:wait_for "waits for right"
    support.python(
      [[
import sys, zmq
context = zmq.Context()
socket = context.socket(zmq.PUSH)
socket.connect(sys.argv[1])
socket.send(b'{"t":7,"k":7} {"t":2001,"k":0}')
context.destroy(linger=-1)]],
      { args = { endpoint } }
    )
    assert.rows({ { t = 7, k = 7, t_right = 7 } }, { process:wait_rows(2000)[7] })
    assert.same({}, process:stop().rejected)
  end)

  it("joins a stream with its own windows", function()
    local joined = run(span(0, 999), "", [[
      left:join(left:tumble { size = 100, agg = { weir.sum "k" } }, { within = { 0, 99 }, max_rows = 101 })
        :filter(function(r) return r.window_start == r.t // 100 * 100 end)]] .. COUNT)
    assert.rows({ { count = 1000 } }, joined.rows)
    assert.same({}, joined.rejected)
  end)

  it("takes the key from the right side where there is no left, and makes room for it", function()
    local rows = support.rows [[
      local function one(name, type, key)
        return weir.source(name, { from = weir.rows { { t = 0, [name] = key } }, fields = { t = "int", [name] = type },
                                   time = "t", lateness = 0 })
      end
      one("a", "string(1)", "x")
        :join(one("b", "string", "a longer key"), { on = { a = "b" }, within = 0, how = "right", max_rows = 1 })
        :sink "out"]]
    assert.rows({ { a = "a longer key", t_right = 0 } }, rows)
  end)

  it("names its mistakes", function()
    assert.contains(mistake "left:join(right, { max_rows = 1 })", "needs `within`")
    assert.contains(mistake "left:join(right, { within = 1 })", "needs `max_rows`")
    assert.contains(mistake "left:join(right, { within = { 2, 1 }, max_rows = 1 })", "2 is after 1")
    assert.contains(mistake 'left:join(right, { within = "1s", max_rows = 1 })', "must be a plain integer")
    assert.contains(mistake "left:join({ { k = 1 } })", "a stream or a weir table")
    assert.contains(mistake 'left:join(right:sort { by = "k", limit = 1 }, {})', "needs time on its right side")
    local timed = 'weir.source("u", { from = weir.rows {}, fields = { t = "time(s)" }, time = "t", lateness = "0s" })'
    assert.contains(mistake(("left:join(%s, {})"):format(timed)), "cannot compare an `int` time with a real one")
  end)
end)

describe(":asof", function()
  it("waits until no right row can come at a left row's own time", function()
    local process = start_live "left:asof(right)"
    process:write {
      { t = 1, side = "r", k = 1 },
      { t = 4, side = "l", k = 0 },
      { t = 4, side = "r", k = 2 },
      { t = 5, side = "r", k = 3 },
    }
    assert.rows({ { t = 4, k = 0, t_right = 4, k_right = 2 } }, process:wait_rows(1))
  end)

  it("rejects a right key with no room, and frees keys that `within` has passed", function()
    local joined =
      run(span(1, 1000), span(1, 1000), 'left:asof(right, { on = "k", within = 3, max_keys = 3 })' .. COUNT)
    assert.rows({ { count = 750 } }, joined.rows)
    assert.same({ max_keys = 250 }, joined.rejected)
  end)

  it("rejects a row when the side that lags depends on the same source", function()
    local joined = run(('{"t":1,"k":1}\n'):rep(3), "", "left:asof(left, { max_rows = 2 })")
    assert.equal(2, #joined.rows)
    assert.contains(joined.rejects[1].detail, "the other side lags and this one could not be paused")
  end)

  it(
    "needs `max_keys` with `on`",
    function() assert.contains(mistake 'left:asof(right, { on = "k" })', "needs `max_keys`") end
  )
end)

describe(":union", function()
  it("merges files of any sizes through one row of room, the left first at equal times", function()
    local joined = run(span(1000, 1002, 1), span(1, 3000, 2), "left:union(right, { max_rows = 1 }):slice(999, 1002)")
    assert.rows({ { t = 999, k = 2 }, { t = 1000, k = 1 }, { t = 1000, k = 2 }, { t = 1001, k = 1 } }, joined.rows)
    assert.same({}, joined.rejected)
  end)

  it("does not let a file run ahead when the steps above it make many rows of each", function()
    local sparse = {}
    for i = 1, 400 do
      sparse[i] = { t = 50 * i, k = 1 }
    end
    local fives = 'weir.table("fives", { from = weir.columns { k = { 1, 1, 1, 1, 1 } }, fields = { k = "int" } })'
    for steps, count in pairs {
      [":interpolate { every = 1, gap = 50 }"] = 19951,
      [':hop { size = 100, slide = 2, agg = { t = weir.count(), k = weir.count() } }:select { "t", "k" }'] = 10025,
      [(':join(%s, { on = "k" })'):format(fives)] = 2000,
    } do
      local joined = run(sparse, span(1, 20000), ("left%s:union(right, { max_rows = 60 })%s"):format(steps, COUNT))
      assert.same({}, joined.rejected, steps)
      assert.rows({ { count = 20000 + count } }, joined.rows)
    end
  end)

  it("does not hold back a live row for others of its time", function()
    local process = start_live "left:union(right)"
    process:write { { t = 1, side = "r", k = 1 } }
    assert.rows({ { t = 1, k = 1 } }, process:wait_rows(1))
  end)

  it("puts lists without time one after the other, whatever the order and sizes of their fields", function()
    local joined = support.run [[
      local a = weir.source("a", { from = weir.rows { { n = 1, s = "x" } }, fields = { n = "int", s = "string(1)" } })
      local b = weir.source("b", { from = weir.rows { { s = "much longer" }, { n = 3 } },
                                   fields = { n = "int?", s = "string?" } })
      a:union(b:select { "s", "n" }, { max_rows = 1 }):sink "out"]]
    assert.equal('{"n":1,"s":"x"}\n{"n":null,"s":"much longer"}\n{"n":3,"s":null}\n', joined.stdout)
  end)

  it("names its mistakes", function()
    assert.contains(mistake "left:union(right, right)", "takes one stream")
    assert.contains(mistake 'left:union(right:number "n")', "only the right has `n`")
    assert.contains(mistake 'left:union(right:derive("k", "float", print))', "`k` is int and float")
    assert.contains(mistake 'left:union(right:sort { by = "k", limit = 1 })', "needs time on its right side")
  end)
end)
