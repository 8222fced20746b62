-- A random window, edited at random in the ways that keep its state, against brute force.
local aggregates = require "spec.window.aggregates_by_definition"
local definition = require "spec.window.by_definition"
local kinds = require "spec.window.random_windows"
local support = require "spec.support"

local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 2

local function copy(from)
  local to = {}
  for key, value in pairs(from) do to[key] = value end
  return to
end

-- Each changes the case as it was before the edit. `case.chosen` is what the script has after it.
local EDITS = {
  function(before) before.fields.s, before.fields.k = "string(12)?", "string(2)?" end,
  function(before) before.fields.v = "float" end,
  function(before) before.fields.extra = "string(30)?" end,
  function(before) before.fields.c, before.fields.b = before.options.dims and "int" or nil, "int" end,
  function(before) before.above = ':derive("aa", "int", function(r) return r.a end)' end,
  function(before) before.options.max_keys, before.options.max_rows = 50, 900 end,
}

-- Before the edit some aggregates are absent, some have other names, and there are others. Returns the names of the
-- absent ones, and the old name of each of the rest.
local function edit_aggregates(case, before)
  local random, old_names, is_chosen = case.random, {}, {}
  before.chosen = {}
  for _, aggregate in ipairs(case.chosen) do
    local is_needed = aggregate.name == "rows" or aggregate.name == "first_id"
      or aggregate.carries or aggregate.is_inclusive
    is_chosen[aggregate] = true
    if is_needed or random:chance(0.7) then
      old_names[aggregate.name] = not is_needed and random:chance(0.3) and "old_" .. aggregate.name or aggregate.name
      table.insert(before.chosen, { name = old_names[aggregate.name], text = aggregate.text })
    end
  end
  for _, aggregate in ipairs(aggregates) do
    local is_plain = not (aggregate.needs_time or aggregate.needs_over or aggregate.carries or aggregate.is_inclusive)
    if is_plain and not is_chosen[aggregate] and random:chance(0.05) then table.insert(before.chosen, aggregate) end
  end
  return old_names
end

local function make_edit(kind, seed)
  local case = kind.make(seed + 1)
  case.arriving, case.source = case.ordered, { lateness = 0 }
  local before = copy(case)
  case.fields = copy(case.fields)
  case.fields.s, case.fields.k, case.fields.v = "string(40)?", "string(9)?", "float?"
  before.fields, before.options = copy(case.fields), copy(case.options)
  for _, edit in ipairs(EDITS) do
    if case.random:chance(0.6) then edit(before) end
  end
  return case, before, edit_aggregates(case, before)
end

-- The window as an aggregate sees it that starts after the first `taken` rows.
local function since(window, taken)
  local seen = { last_time = #window > 0 and window[#window].t }
  for _, name in ipairs { "full", "start", "stop", "has_end", "reached" } do seen[name] = window[name] end
  for _, row in ipairs(window) do
    if row.position > taken then seen[#seen + 1] = row end
  end
  seen.own = window.own and window.own - (#window - #seen)
  return seen
end

-- A new aggregate is exact, unless weir says that it starts at the edit.
local function expected_rows(case, taken, said)
  local rows = {}
  for i, window in ipairs((definition.windows(case))) do
    rows[i] = window.output
    for _, aggregate in ipairs(case.chosen) do
      local starts_late = said:find("`" .. aggregate.name .. "` of [^\n]* starts at the edit")
      rows[i][aggregate.name] = aggregate.of(starts_late and since(window, taken) or window)
    end
  end
  return definition.sorted(rows)
end

-- Rows from before the edit are held to the aggregates that they had.
local function compare(case, old_names, earlier, later, expected, said)
  local is_earlier, actual = {}, table.move(later, 1, #later, 1, {})
  for _, row in ipairs(earlier) do is_earlier[row], actual[#actual + 1] = true, row end
  assert.equal(#expected, #actual, case.context .. said)
  for i, row in ipairs(definition.sorted(actual)) do
    local wanted, got = {}, {}
    for _, aggregate in ipairs(case.chosen) do
      local name = aggregate.name
      assert(not (old_names[name] and said:find("`" .. name .. "` of")), case.context .. said)
      if old_names[name] or not is_earlier[row] then
        wanted[name], got[name] = expected[i][name], row[is_earlier[row] and old_names[name] or name]
      end
    end
    assert.rows({ wanted }, { got }, { tolerance = 1e-9, context = ("%s, row %d\n%s"):format(case.context, i, said) })
  end
end

local function piped(case) return (case:to_script():gsub('plain.file "in.jsonl"', "plain.stdin()")) end

-- Returns the rows from before the edit, those from after it, and what weir said.
local function run_with_edit(case, before, taken, restarts)
  local MARK = ':filter(function(r) if r.id == %d then io.stderr:write "taken\\n" end return true end)'
  before.above = MARK:format(case.arriving[taken].id) .. (before.above or "")
  before.below = ':derive("is_old", "bool", function() return true end)'
  local options = { stdin = true, folder = support.folder(), args = restarts and { "--state", "state" } or {} }
  local run, earlier, later = support.start(piped(before), options), {}, {}
  run:write(table.move(case.arriving, 1, taken, 1, {}))
  run:wait_for "taken"
  if restarts then
    earlier = run:stop().rows
    run = support.start(piped(case), options)
  else
    options.folder:write("script.lua", 'local weir = require "weir"; ' .. piped(case))
    run:signal "hup":wait_for "reloaded"
  end
  run:write(table.move(case.arriving, taken + 1, #case.arriving, 1, {}))
  run:close_stdin()
  for _, row in ipairs(run:wait().rows) do table.insert(row.is_old and earlier or later, row) end
  return earlier, later, run.stderr
end

describe("a random edit keeps the state", function()
  for _, kind in ipairs(kinds) do
    if not kind.is_tight then
      it("of " .. kind.name, function()
        for seed = 1, SEEDS do
          local case, before, old_names = make_edit(kind, seed)
          local taken = case.random:int(20, #case.arriving - 20)
          local earlier, later, said = run_with_edit(case, before, taken, seed % 2 == 1)
          compare(case, old_names, earlier, later, expected_rows(case, taken, said), said)
        end
      end)
    end
  end
end)

describe("a key with no row since an edit added aggregates", function()
  local SCRIPT = [[local weir = require "weir"
    local rows = weir.source("s", { from = weir.stdin(), time = "t", lateness = 0,
      fields = { t = "int", k = "int", x = "float", y = "float", s = "string(8)" } })
      :filter(function(r) io.stderr:write("at ", r.t, "\n") return true end)
    local function totals(options)
      options.by, options.max_keys, options.agg = "k", 4, { total = weir.sum "x", %s }
      return options
    end
    %s:sink "out"]]
  local ADDED = [[peak = weir.max "y", low = weir.min "y", mean = weir.avg "y", oldest = weir.first "y",
    label = weir.last "s"]]
  local TUMBLE = "rows:tumble(totals { size = 100 })"

  local function row_at(t, k) return { t = t, k = k, x = t, y = 10 * t, s = "s" .. t } end

  -- Keys 1 and 2 have a row before the edit, and only key 2 has one after it. `ways` lists the reloads and restarts.
  local function edited(ways, steps, steps_after)
    local options = { stdin = true, folder = support.folder(), args = ways[1] == "restart" and { "--state", "state" } }
    local run, after = support.start(SCRIPT:format("", steps), options), SCRIPT:format(ADDED, steps_after or steps)
    run:write { row_at(1, 1), row_at(2, 2) }
    run:wait_for "at 2"
    for i, way in ipairs(ways) do
      if way == "restart" then
        run:stop()
        run = support.start(after, options)
      else
        options.folder:write("script.lua", after)
        local _, reloads = run.stderr:gsub("reloaded", "")
        run:signal "hup":wait_until(function() return select(2, run.stderr:gsub("reloaded", "")) > reloads end)
      end
      run:write { row_at(2 + i, 2) }
      run:wait_for("at " .. 2 + i)
    end
    run:close_stdin()
    run:wait()
    assert.same({}, run.rejected)
    assert.falsy(run.stderr:find "afresh", run.stderr)
    local rows = run.rows
    table.sort(rows, function(a, b) return (a.k or 0) < (b.k or 0) end)
    for _, row in ipairs(rows) do row.window_start, row.window_end = nil, nil end
    return rows
  end

  for _, way in ipairs { "reload", "restart" } do
    it("reaches the sink without them, after a " .. way, function()
      for _, steps in ipairs {
        TUMBLE, "rows:hop(totals { size = 100, slide = 100 })", "rows:session(totals { gap = 100 })",
        "rows:group(totals {})", TUMBLE .. ':sort { by = "k", max_rows = 9 }',
      } do
        assert.same({ { k = 1, total = 1 },
                      { k = 2, total = 5, peak = 30, low = 30, mean = 30, oldest = 30, label = "s3" } },
          edited({ way }, steps), steps)
      end
    end)

    it("has them missing in the steps below, after a " .. way, function()
      local renamed = TUMBLE .. ':select { "k", top = "peak" }'
      assert.same({ { k = 1 }, { k = 2, top = 30, twice = 60 } },
        edited({ way }, TUMBLE, renamed .. ':derive("twice", "float?", function(r) return r.top and r.top * 2 end)'))
      local overall = TUMBLE .. ':group { agg = { total = weir.sum "total", %s } }'
      assert.same({ { total = 6, low = 30 } },
        edited({ way }, overall:format "", overall:format 'low = weir.min "low"'))
    end)
  end

  it("reaches the sink after a further restart or reload", function()
    for _, ways in ipairs { { "restart", "restart" }, { "restart", "reload" }, { "reload", "reload" } } do
      assert.same({ k = 1, total = 1 }, edited(ways, TUMBLE)[1])
    end
  end)

  it("costs no memory at the reload of a script that has not changed", function()
    local script = SCRIPT:format(ADDED, TUMBLE .. ':sort { by = "k", max_rows = 100000 }')
    -- The margin is for the files of rejects and stats. Room for missing values would take 4 MB.
    local limit = ("%d"):format(support.check(script, { args = { "--json" } }).rows[1].memory + 1000000)
    local run = support.start(script, { stdin = true, args = { "--max-memory", limit } })
    run:write { row_at(1, 1) }
    run:wait_for "at 1"
    assert.contains(run:signal "hup":wait_for "reload".stderr, "reloaded")
    run:stop()
  end)
end)

describe("an edit that keeps the names of aggregates", function()
  local function edit(before, after)
    local options = { folder = support.folder(), args = { "--state", "state" } }
    local script = [[local function f(r) return r.x > 0 end
      local function same(r) return r.x > 0 end
      local function g(r) return r.x >= 1 end
      weir.source("s", { from = weir.file "in.jsonl", fields = { x = %q, s = %q } }):%s:sink "out"]]
    local last
    for _, parts in ipairs { before, after } do
      options.folder:append("in.jsonl", '{"x":1,"s":"a"}\n')
      last = support.run(script:format(table.unpack(parts)), options)
    end
    return last
  end
  local COUNTS = 'group { agg = { a = weir.count { where = %s }, b = weir.sum("x", { where = %s }) } }'

  it("keeps them when two like `where` functions become one", function()
    assert.rows({ { a = 2, b = 2 } },
      edit({ "int", "string", COUNTS:format("f", "same") }, { "int", "string", COUNTS:format("f", "f") }).rows)
  end)

  it("says which starts afresh because a `where` that it shared now differs", function()
    local run = edit({ "int", "string", COUNTS:format("f", "f") }, { "int", "string", COUNTS:format("g", "f") })
    assert.rows({ { a = 1, b = 2 } }, run.rows)
    assert.contains(run.stderr, "`a` starts at the edit")
  end)

  it("says which starts afresh because its field has become narrower", function()
    local over, first = 'over { rows = 9, agg = { weir.sum "x" } }', 'group { agg = { weir.first "s" } }'
    assert.contains(edit({ "int?", "string", over }, { "int", "string", over }).stderr, "`x_sum` starts at the edit")
    assert.contains(edit({ "int", "string(20)", first }, { "int", "string(4)", first }).stderr,
      "`s_first` starts at the edit")
  end)
end)
