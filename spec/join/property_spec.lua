local brute_force = require "spec.join.brute_force"
local script = require "spec.row.script"
local support = require "spec.support"

local ONS = { {}, { "k" }, { "name" }, { "name", "k" } }

local function list(names) return #names == 0 and "{}" or ('{ "%s" }'):format(table.concat(names, '", "')) end

-- Each kind makes a random join of the streams `left` and `right`: its text, its key, and its results.
local kinds = {}

function kinds.interval(random, lefts, rights, how)
  local options = { on = random:pick(ONS), how = how, low = random:int(-9, 6) }
  options.high = options.low + random:pick { 0, 1, 5, 14 }
  local text = ('left:join(right, { on = %s, how = "%s", within = { %d, %d }, max_rows = 40 })'):format(
    list(options.on),
    how,
    options.low,
    options.high
  )
  return { text = text, on = options.on, any_order = true, results = brute_force.interval(lefts, rights, options) }
end

function kinds.asof(random, lefts, rights, how)
  local options = { on = random:pick(ONS), how = how, within = random:pick { 0, 4, 20, false } or nil }
  local text = ('left:asof(right, { on = %s, how = "%s", within = %s, max_keys = 15, max_rows = 20 })'):format(
    list(options.on),
    how,
    options.within
  )
  return { text = text, on = options.on, results = brute_force.asof(lefts, rights, options) }
end

function kinds.live_table(random, lefts, rights, how)
  local options = { on = random:pick(ONS), how = how, within = random:pick { 0, 4, 20, false } or nil }
  function options.deletes(row) return row.id % 5 == 0 end
  local text = ([[left:join(right:table { by = %s, max_keys = 15, expire = %s,
    delete = function(r) return r.id %% 5 == 0 end },
    { on = %s, how = "%s" })]]):format(list(options.on), options.within, list(options.on), how)
  return { text = text, on = options.on, results = brute_force.asof(lefts, rights, options) }
end

function kinds.static_table(random, lefts, rights, how)
  local options = { on = ONS[random:int(2, #ONS)], how = how }
  local text = ('left:join(static, { on = %s, how = "%s" })'):format(list(options.on), how)
  return { text = text, on = options.on, results = brute_force.table(lefts, table.move(rights, 1, 12, 1, {}), options) }
end

function kinds.union(_, lefts, rights)
  local results = {}
  for _, rows in ipairs { lefts, rights } do
    for _, row in ipairs(rows) do
      table.insert(results, { time = row.t, left = row })
    end
  end
  return { text = "left:union(right, { max_rows = 20 })", on = {}, any_order = true, results = results }
end

local ONE_SIDED = { "inner", "left", "anti" }
local HOWS = { interval = { "inner", "left", "right", "full", "anti" }, union = { "" } }

-- Every `how` of the given kinds, and script text that writes each join's rows and times to files.
local function random_joins(random, names, lefts, rights)
  local joins, lines = {}, {}
  for _, name in ipairs(names) do
    for _, how in ipairs(HOWS[name] or ONE_SIDED) do
      table.insert(joins, kinds[name](random, lefts, rights, how))
    end
  end
  for i, join in ipairs(joins) do
    lines[i] = ([[do local joined = %s
      joined:sink("rows#", { to = weir.file "rows#.jsonl" })
      joined:tumble { size = 1, agg = { weir.count() } }
        :sink("times#", { to = weir.file "times#.jsonl" }) end]]):format(join.text):gsub("#", i)
  end
  return joins, table.concat(lines, "\n")
end

local function by_ids(a, b)
  if a.id ~= b.id then return (a.id or 0) < (b.id or 0) end
  return (a.id_right or 0) < (b.id_right or 0)
end

local function assert_agrees(joins, run, seed)
  assert.equal(0, run.status, run.stderr)
  for i, join in ipairs(joins) do
    local options = { any_order = join.any_order, context = ("seed %d: %s"):format(seed, join.text) }
    local expected, got = brute_force.rows(join.results, join.on), run.folder:rows(("rows%d.jsonl"):format(i))
    if join.any_order then
      expected, got = script.sorted(expected, by_ids), script.sorted(got, by_ids)
    end
    assert.rows(expected, got, options)
    assert.rows(
      brute_force.counts(join.results),
      run.folder:rows(("times%d.jsonl"):format(i)),
      { context = options.context }
    )
  end
end

local function random_sides(random)
  local function count() return random:pick { 0, 3, 120, 120, 300 } end
  return brute_force.random_rows(random, "left", count()), brute_force.random_rows(random, "right", count())
end

-- The right side is declared first, so at equal times a live table has its row before the join asks.
local FILES = ("local right = %s\nlocal left = %s\n"):format(
  script.source("right", brute_force.FIELDS.right),
  script.source("left", brute_force.FIELDS.left)
)

local SOCKETS = ([[
  local function feed(name, endpoint, fields)
    fields.t = "int"
    return weir.source(name, { from = weir.zmq.pull { bind = endpoint }, fields = fields,
                               time = "t", lateness = 0, idle = false })
  end
  local left, right = feed("left", arg[1], { %s }), feed("right", arg[2], { %s })
]]):format(brute_force.FIELDS.left, brute_force.FIELDS.right)

-- Sends each line's `row` to the socket `to`, pausing where that changes so that weir sees the turns.
local SENDER = [=[
import json, sys, time, msgpack, zmq
context = zmq.Context()
sockets = [context.socket(zmq.PUSH) for _ in sys.argv[1:]]
for socket, endpoint in zip(sockets, sys.argv[1:]):
    socket.setsockopt(zmq.IMMEDIATE, 1)
    socket.setsockopt(zmq.RECONNECT_IVL, 5)
    socket.connect(endpoint)
last = None
for message in map(json.loads, sys.stdin):
    if message["to"] != last:
        time.sleep(0.0005)
    last = message["to"]
    sockets[last - 1].send(msgpack.packb(message["row"]))
context.destroy(linger=-1)
]=]

local function interleave(random, sides, chance_of_turn)
  local messages, sent, side = {}, { 0, 0 }, random:int(1, 2)
  while #messages < #sides[1] + #sides[2] do
    if sent[side] == #sides[side] or random:chance(chance_of_turn) then side = 3 - side end
    if sent[side] < #sides[side] then
      sent[side] = sent[side] + 1
      table.insert(messages, { to = side, row = sides[side][sent[side]] })
    end
  end
  return messages
end

-- Neither side is then left paused for good, with messages that `--count` is waiting for.
local function sides_that_end_together(random)
  local lefts, rights = brute_force.random_rows(random, "left", 200), brute_force.random_rows(random, "right", 200)
  local last = math.max(lefts[200].t, rights[200].t) + 1
  lefts[200].t, rights[200].t = last, last
  return lefts, rights
end

local function run_live(text, messages)
  local endpoints = { support.endpoint(), support.endpoint() }
  local run = support.start(SOCKETS .. text, { args = { "--count", #messages, "--", table.unpack(endpoints) } })
  support.python(SENDER, { args = endpoints, stdin = messages })
  return run:wait()
end

describe("against brute force", function()
  it("joins of two files agree", function()
    for seed = 1, 12 do
      local random = support.random(seed)
      local lefts, rights = random_sides(random)
      local joins, text = random_joins(random, { "interval", "asof", "union" }, lefts, rights)
      assert_agrees(
        joins,
        support.run(FILES .. text, { files = { ["left.jsonl"] = lefts, ["right.jsonl"] = rights } }),
        seed
      )
    end
  end)

  it("joins with static and live tables agree", function()
    local static = ([[
      local static = weir.table("static", { from = weir.file "static.jsonl", fields = { t = "int", %s } })
    ]]):format(brute_force.FIELDS.right:gsub("%(20%)", ""))
    for seed = 1, 12 do
      local random = support.random(seed)
      local lefts, rights = random_sides(random)
      local joins, text = random_joins(random, { "static_table", "live_table" }, lefts, rights)
      local files =
        { ["left.jsonl"] = lefts, ["right.jsonl"] = rights, ["static.jsonl"] = table.move(rights, 1, 12, 1, {}) }
      assert_agrees(joins, support.run(FILES .. static .. text, { files = files }), seed)
    end
  end)

  it("joins that stop and resume from saved state agree", function()
    for seed, names in ipairs { { "interval", "asof", "union" }, { "interval", "live_table" } } do
      local random = support.random(seed)
      local lefts, rights = brute_force.random_rows(random, "left", 300), brute_force.random_rows(random, "right", 150)
      local joins, text = random_joins(random, names, lefts, rights)
      local files = { ["left.jsonl"] = lefts, ["right.jsonl"] = rights }
      assert_agrees(joins, script.run_in_pieces(FILES .. text, files, 450, 61), seed)
    end
  end)

  it("joins of a stream with itself agree", function()
    for seed = 1, 8 do
      local random = support.random(seed)
      local rows, copies = brute_force.random_rows(random, "left", 150), {}
      for i, row in ipairs(rows) do
        copies[i] = setmetatable({}, { __index = row, __pairs = function() return pairs(row) end })
      end
      local joins, text = random_joins(random, { "interval", "asof", "union" }, rows, copies)
      text = ("local left = %s\nlocal right = left\n%s"):format(script.source("left", brute_force.FIELDS.left), text)
      assert_agrees(joins, support.run(text, { files = { ["left.jsonl"] = rows } }), seed)
    end
  end)

  it("joins of two live sources agree, however they interleave", function()
    for seed, chance_of_turn in ipairs { 0, 0, 0.02, 0.1, 0.5, 1 } do
      local random = support.random(seed)
      local lefts, rights = sides_that_end_together(random)
      local joins, text = random_joins(random, { "interval", "asof", "union" }, lefts, rights)
      assert_agrees(joins, run_live(text, interleave(random, { lefts, rights }, chance_of_turn)), seed)
    end
  end)
end)

describe("a join with too little room", function()
  local function outcome(run)
    local rejects = {}
    for i, reject in ipairs(run.rejects) do
      rejects[i] = reject.detail:match "%a+ side" .. " " .. reject.record.id
    end
    table.sort(rejects)
    return { rows = script.sorted(run.rows, by_ids), rejects = rejects }
  end

  it("gives the same rows and rejects from files and from live sources in any order", function()
    for seed, within in ipairs { "{ -6, 9 }", "{ 2, 12 }", "{ -9, -1 }" } do
      local random = support.random(seed)
      local lefts, rights = sides_that_end_together(random)
      local text = ('left:join(right, { on = "k", how = "full", within = %s, max_rows = 4 }):sink "out"'):format(within)
      local expected =
        outcome(support.run(FILES .. text, { files = { ["left.jsonl"] = lefts, ["right.jsonl"] = rights } }))
      assert.is_true(#expected.rejects > 10)
      for _, chance_of_turn in ipairs { 0, 0.3 } do
        assert.same(expected, outcome(run_live(text, interleave(random, { lefts, rights }, chance_of_turn))))
      end
    end
  end)
end)
