-- State through edits. A script that is edited halfway must write what the old one would have written until then, and
-- what the new one would have written from then on.
local live = require "spec.engine.live"
local script = require "spec.row.script"
local support = require "spec.support"

local STATE = { "--state", "state" }

-- In these, $KEYS and $ROWS are bounds, and $AGG is a list of aggregates.
local STEPS = {
  ':tumble { size = 40, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':tumble { rows = 7, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':hop { size = 60, slide = 20, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':session { gap = 15, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':group { by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':over { rows = 9, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':over { rows = 4, following = 2, by = "k", max_keys = $KEYS, agg = { $AGG } }',
  ':over { range = 50, following = 10, by = "k", max_keys = $KEYS, max_rows = $ROWS, agg = { $AGG } }',
  [[:scan({ by = "k", max_keys = $KEYS, state = { total = "int" }, initial = { total = 0 } },
      function(s, r) s.total = s.total + r.x end)]],
  ':throttle { every = 25, by = "k", max_keys = $KEYS }',
  ':sort { by = { "-x", "k" }, max_rows = $ROWS }',
  ':top { n = 3, order = "-x", by = "k", max_keys = $KEYS, early = 50 }',
  ':alarm { when = function(r) return r.x > 3 end, hold = 12, by = "k", max_keys = $KEYS }',
  [[:match { within = 30, by = "k", max_keys = $KEYS, keep = { "x", "s" }, steps = {
      { "a", function(r) return r.x > 6 end }, { "b", function(r) return r.x < 2 end, absent = true } } }]],
  [[:interpolate { every = 9, gap = 40, by = "k", max_keys = $KEYS, max_rows = $ROWS,
      fill = { y = "linear", s = "previous" } }]],
  ':asof(other, { on = "k", max_keys = $KEYS, max_rows = $ROWS })',
  ':join(other, { on = "k", within = 20, how = "left", max_rows = $ROWS })',
  ':join(other:table { by = "k", max_keys = $KEYS }, { on = "k" })',
}

local ORIGINAL = {
  KEY = "string(4)", TEXT = "string(4)", MORE = 'gone = "int?"', ABOVE = "", OTHER = "", KEYS = 30,
  ROWS = 900, AGG = 'total = weir.sum "x", low = weir.min "s", n = weir.count(), spare = weir.max "y"',
}

local EDITS = {
  { MORE = 'gone = "int?", a_new = "string?"' }, { MORE = "" }, { KEY = "string(40)" }, { TEXT = "string(20)" },
  { KEY = "string(4)?" }, { KEYS = 8 }, { KEYS = 500 }, { ROWS = 400 }, { ROWS = 5000 },
  { ABOVE = ':derive("w", "int", function(r) return r.x * 2 end)' }, { ABOVE = ':drop "gone"' },
  { ABOVE = ':number "position":filter(function() return true end)' },
  { OTHER = ':derive("v", "float?", function() end)' },
  { AGG = 'first = weir.first "y", total = weir.sum "x", low = weir.min "s", n = weir.count()' },
  { AGG = 'renamed = weir.sum "x", low = weir.min "s", n = weir.count()' },
}

-- What must be the same. An edit may add fields, and results that start only then.
local COMPARED = { "t", "k", "x", "y", "s", "at", "low", "n", "rank", "final", "active", "a_x", "a_s", "z",
                   "window_end" }

local function text_of(from, steps, values)
  local lines = { ([[local source = weir.source("s", { from = %s, format = "json", time = "t", lateness = 10,
      fields = { t = "int", k = "$KEY", x = "int", y = "float?", s = "$TEXT", $MORE } })
    local other = source:filter(function(r) return r.x %% 3 == 0 end):select { "k", z = "x" }$OTHER
    source:sink "seen"]]):format(from) }
  for i, step in ipairs(steps) do
    lines[i + 1] = ('source$ABOVE%s:sink("out%d", { to = weir.file "%d.jsonl" })'):format(step, i, i)
  end
  return (table.concat(lines, "\n"):gsub("%$(%u+)", values))
end

local function output_of(folder, number)
  local rows = {}
  for i, row in ipairs(folder:rows(number .. ".jsonl")) do
    rows[i] = { total = row.total or row.renamed }
    for _, name in ipairs(COMPARED) do rows[i][name] = row[name] end
  end
  return rows
end

local function random_case(random)
  local rows = script.random_rows(random, 240, function(row)
    row.k, row.x, row.s = "k" .. random:int(1, 6), random:int(0, 9), "s" .. random:int(1, 99)
    row.y, row.gone = random:chance(0.7) and random:int(0, 40) / 4 or nil, random:int(1, 9)
  end)
  local before, after = setmetatable({}, { __index = ORIGINAL }), setmetatable({}, { __index = ORIGINAL })
  for _ = 1, 6 do
    for name, value in pairs(random:pick(EDITS)) do after[name] = value end
  end
  if after.MORE == "" and after.ABOVE:find "gone" then after.ABOVE = nil end
  return rows, before, after, random:int(60, 180)
end

-- Each gives the folder and stderr of a run that was edited after `count` rows.
local WAYS = {
  restart = function(rows, before, after, count)
    local from = 'weir.file "in.jsonl"'
    local first = support.run(text_of(from, STEPS, before),
      { files = { ["in.jsonl"] = rows }, args = { "--count", count, table.unpack(STATE) } })
    return support.run(text_of(from, STEPS, after), { folder = first.folder, args = STATE })
  end,
  reload = function(rows, before, after, count)
    local run = support.start(text_of("weir.stdin()", STEPS, before), { stdin = true })
    run:write(table.move(rows, 1, count, 1, {})):wait_rows(count // 2)
    live.reload(run, text_of("weir.stdin()", STEPS, after))
    return run:write(table.move(rows, count + 1, #rows, 1, {})):close_stdin():wait()
  end,
}

describe("an edit", function()
  for way, edited_run in pairs(WAYS) do
    it("of any kind that keeps state changes no result, at a " .. way, function()
      local random = support.random(#way)
      for _ = 1, 6 do
        local rows, before, after, count = random_case(random)
        local whole = support.run(text_of('weir.file "in.jsonl"', STEPS, before), { files = { ["in.jsonl"] = rows } })
        local run = edited_run(rows, before, after, count)
        assert.same({ 0, 0 }, { whole.status, run.status }, run.stderr)
        assert.not_contains(run.stderr:gsub("number[^\n]*afresh", ""), "afresh")
        for i, step in ipairs(STEPS) do
          local expected = output_of(whole.folder, i)
          assert.is_true(#expected > 0, step)
          assert.same(expected, output_of(run.folder, i), step .. " after " .. support.json.encode(after))
        end
      end
    end)
  end

  local function counting(steps)
    return ([[local s = weir.source("s", { from = weir.stdin(), format = "json", fields = { t = "int", k = "int" },
        time = "t", lateness = 0 })
      s:sink("seen", { to = weir.file "seen.jsonl" })
      s%s:sink "out"]]):format(steps)
  end

  local function reloaded(before, after, first, second)
    local run = support.start(counting(before), { stdin = true })
    run:write(first):wait_until(function() return #(run.folder:read "seen.jsonl" or "") > 0 end, "the first rows")
    live.reload(run, counting(after))
    return run:write(second):close_stdin():wait()
  end

  local function rows_at(first, last, keys)
    local rows = {}
    for t = first, last do rows[#rows + 1] = { t = t, k = t % (keys or 1) } end
    return rows
  end

  it("of a window's size emits the open windows first, in step with the kept window below", function()
    local steps = ':tumble { size = %d, agg = { n = weir.count() } }:tumble { size = 20, agg = { n = weir.sum "n" } }'
    local run = reloaded(steps:format(1000), steps:format(5), rows_at(0, 16), rows_at(17, 59))
    assert.same({ { 20, 20, 20 }, {} }, { script.column(run.rows, "n"), run.rejected })
    assert.contains(run.stderr, "tumble has changed or gone, so it has ended as at the end of input")
  end)

  it("to a bound that no longer holds the state emits it, and says why", function()
    local steps = ':group { by = "k", max_keys = %d, agg = { n = weir.count() } }'
    local run = reloaded(steps:format(20), steps:format(2), rows_at(0, 19, 20), rows_at(20, 23, 2))
    local total = 0
    for _, row in ipairs(run.rows) do total = total + row.n end
    assert.equal(24, total + (run.rejected.max_keys or 0))
    assert.contains(run.stderr, "starts afresh: it now has room for 2 in `keys`")
  end)

  for cause, case in pairs {
    ["a sink cannot be opened"] = { sink = ':sink("more", { to = weir.file "no/such/folder.jsonl" }); s' },
    ["the state cannot be written"] = { sink = "", env = { TMPDIR = "no/such/folder" } },
  } do
    it("that fails because " .. cause .. " leaves the open windows open", function()
      local steps = "%s:tumble { size = %d, agg = { n = weir.count() } }"
      local run = support.start(counting(steps:format("", 100)), { stdin = true, env = case.env })
      run:write(rows_at(0, 9)):wait_until(function() return #(run.folder:read "seen.jsonl" or "") > 0 end, "rows")
      live.reload(run, counting(steps:format(case.sink, 50)))
      assert.contains(run.stderr, "the reload failed")
      assert.same({ 20 }, script.column(run:write(rows_at(10, 19)):close_stdin():wait().rows, "n"))
    end)
  end

  it("of a :scan's state keeps the fields that remain, and starts new ones from `initial`", function()
    local steps = ":scan({ state = { %s }, initial = { a = 0, %s } }, function(s) s.a = s.a + 1 end)"
    local before, after = steps:format('a = "int", b = "int"', "b = 0"), steps:format('a = "float", c = "int"', "c = 7")
    local run = reloaded(before, after, rows_at(0, 19), rows_at(20, 20))
    assert.same({ t = 20, k = 0, a = 21.0, c = 7 }, run.rows[21])
  end)

  it("that shortens the `within` of an absent step emits what is overdue, at the time of the edit", function()
    local steps = [[:match { within = %d, steps = { { "a", function(r) return r.t == 0 end },
      { "b", function() return false end, absent = true } } }]]
    local run = reloaded(steps:format(90), steps:format(5), rows_at(0, 19), rows_at(20, 30))
    assert.same({ { at = 19, a_t = 0 } }, run.rows)
  end)

  it("of an alarm's hold counts from the same first row", function()
    local steps = ":alarm { when = function() return true end, hold = %d }"
    local run = reloaded(steps:format(90), steps:format(30), rows_at(0, 19), rows_at(20, 99))
    assert.same({ 30 }, script.column(run.rows, "at"))
  end)
end)

describe("weir check --state", function()
  local function text(fields, size, agg)
    return ([[local s = weir.source("s", { from = weir.file "in.jsonl", fields = { t = "int", x = "int"%s }, time = "t",
        lateness = 0 })
      s:tumble { size = 100, agg = { weir.sum "x"%s } }:sink("a", { to = weir.discard() })
      s:sort { by = "x", limit = %d }:sink("b", { to = weir.discard() })
      s:top { order = "x", n = 5 }:sink("c", { to = weir.discard() })]]):format(fields, agg, size)
  end

  it("says what an edit keeps, and changes nothing", function()
    local rows = {}
    for t = 1, 30 do rows[t] = { t = t, x = t, y = t } end
    local folder = support.run(text("", 3, ""), { files = { ["in.jsonl"] = rows }, args = STATE }).folder
    local saved, edited = folder:read "state/checkpoint", text(', y = "int"', 4, ', high = weir.max "x"')
    local said = support.check(edited, { folder = folder, args = STATE })
    assert.equal(0, said.status)
    for _, line in ipairs {
      "tumble (script.lua:3) keeps its state", "`high` of tumble (script.lua:3) starts at the edit",
      "sort (script.lua:4) starts afresh", "sort has changed or gone", "top (script.lua:5) holds rows from before",
    } do
      assert.contains(said.stdout, line)
    end
    local fates, json = {}, support.check(edited, { folder = folder, args = { "--json", table.unpack(STATE) } }).rows[1]
    for _, entry in ipairs(json.state) do fates[entry.step] = entry.fate end
    assert.same({ s = "kept", tumble = "kept in part", sort = "afresh", top = "kept in part" }, fates)
    assert.equal(saved, folder:read "state/checkpoint")
  end)

  it("states the disk that a run may take", function()
    local live_text = ([[weir.source("s", { from = weir.zmq.pull { bind = %q }, fields = { n = "int" } })
      :sort { by = "n", max_rows = 1000000 }:sink "out"]]):format(support.endpoint())
    local function disk(size)
      return support.check(live_text, { args = { "--json", "--journal-size", size, table.unpack(STATE) } }).rows[1].disk
    end
    assert.equal(99 << 20, disk "100M" - disk "1M")
    assert.is_true(disk "1M" > 2 * 16 * 1000000)
    assert.contains(support.check(live_text, { args = STATE }).stdout, "the journal")
  end)

  it("creates no directory, and names a damaged checkpoint", function()
    local said = support.check(text("", 3, ""), { args = STATE })
    assert.same({ 0, false }, { said.status, require("pl.path").isdir(said.folder:path "state") })
    said = support.check(text("", 3, ""), { args = STATE, files = { ["state/checkpoint"] = "rubbish" } })
    assert.equal(1, said.status)
    assert.contains(said.stderr, "state/checkpoint is damaged")
  end)
end)
