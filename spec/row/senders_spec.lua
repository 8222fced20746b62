local interpose = require "spec.engine.interpose"
local script = require "spec.row.script"
local support = require "spec.support"
local uv = require "luv"

local SOURCE = [[weir.source("s", { from = weir.file "s.jsonl", time = "t", lateness = 6, max_ahead = 5000, %s
  fields = { t = "int", site = "string(4)", k = "int", x = "int", y = "float?" } })]]
local BY_SITE = 'clock_by = "site", max_keys = 9,'

local STEPS = {
  ':scan({ $BY, expire = 12, state = { n = "int" }, initial = { n = 0 } }, function(s, r) s.n = s.n + r.x end)',
  ":throttle { $BY, every = 9 }",
  ':interpolate { $BY, every = 7, gap = 30, max_rows = 900, fill = { y = "linear", x = "previous" } }',
  ":alarm { $BY, when = function(r) return r.x > 1 end, hold = 8, clear_hold = 3 }",
  ":alarm { $BY, silent = 15, expire = 60 }:throttle { $BY, every = 30 }",
  [[:match { $BY, within = 20, steps = { { "a", function(r) return r.x > 2 end },
      { "b", function(r) return r.x == 0 end, absent = true } } }:top { $BY, n = 2, order = "-a_t", early = 40 }]],
  ':top { $BY, n = 2, order = "-x", expire = 25, early = 10 }',
  [[:select { "k", "x", place = "site" }:join(weir.table("names", { from = weir.rows { { k = 1, name = "one" } },
      fields = { k = "int", name = "string" } }), { on = "k" })
      :alarm { by = "place", max_keys = 9, silent = 10 }:select { "at", "active", site = "place" }]],
}

local function text_of(source_options)
  local lines = { "local s = " .. SOURCE:format(source_options) }
  for i, step in ipairs(STEPS) do
    lines[i + 1] = ('s%s:sink("out%d", { to = weir.file "%d.jsonl" })'):format(step, i, i)
  end
  return (table.concat(lines, "\n"):gsub("%$BY", 'by = { "k", "site" }, max_keys = 99'))
end

local function of_site(rows, site)
  local own = {}
  for _, row in ipairs(rows) do own[#own + 1] = row.site == site and row or nil end
  return own
end

describe("below clock_by", function()
  it("each sender's rows give what they would give alone, through restarts too", function()
    local random, clocks, rows = support.random(4), { a = 0, b = 3000, c = -700, d = 5 }, {}
    for i = 1, 700 do
      local site = random:pick { "a", "a", "b", "c", "d" }
      clocks[site] = clocks[site] + random:pick { 0, 1, 2, 5, 19 }
      rows[i] = { t = clocks[site] - random:int(0, 6), site = site, k = random:int(1, 3), x = random:int(0, 5),
                  y = random:chance(0.7) and random:int(0, 9) + 0.5 or nil }
    end
    local together = support.run(text_of(BY_SITE), { files = { ["s.jsonl"] = rows } })
    local resumed = script.run_in_pieces(text_of(BY_SITE), { ["s.jsonl"] = rows }, #rows, 130)
    assert.same({ 0, 0 }, { together.status, resumed.status }, together.stderr)
    for site in pairs(clocks) do
      local alone = support.run(text_of "", { files = { ["s.jsonl"] = of_site(rows, site) } })
      for i, step in ipairs(STEPS) do
        local expected = alone.folder:rows(i .. ".jsonl")
        assert.is_true(#expected > 3, step)
        assert.same(expected, of_site(together.folder:rows(i .. ".jsonl"), site), step)
        assert.same(expected, of_site(resumed.folder:rows(i .. ".jsonl"), site), step)
      end
    end
  end)

  local function rows_of(steps, rows)
    return support.rows(SOURCE:format(BY_SITE) .. steps .. ':sink "out"', { files = { ["s.jsonl"] = rows } })
  end

  it("a sender whose time restarts keeps its :scan state and its active alarm", function()
    local rows = {}
    for i = 1, 60 do rows[i] = { t = i <= 30 and 100000 + i or i, site = "a", k = 1, x = i < 55 and 9 or 0 } end
    local scan = ':scan({ by = "site", max_keys = 1, expire = 50, state = { n = "int" }, initial = { n = 0 } }, '
      .. "function(s) s.n = s.n + 1 end)"
    assert.equal(60, rows_of(scan, rows)[60].n)
    local alarm = ':alarm { by = "site", max_keys = 1, when = function(r) return r.x > 5 end, hold = 10 }'
    assert.same({ 100011, 55 }, script.column(rows_of(alarm, rows), "at"))
  end)

  it("`evict` drops the key that was used longest ago, whichever sender has it", function()
    local rows = {}
    for i, site in ipairs { "a", "b", "a", "c", "a", "b" } do rows[i] = { t = i * 100, site = site, k = 1, x = 1 } end
    local text = SOURCE:format(BY_SITE):gsub("lateness = 6, max_ahead = 5000", "lateness = 0") .. [[:scan(
      { by = "site", max_keys = 2, evict = true, state = { n = "int" }, initial = { n = 0 } },
      function(s) s.n = s.n + 1 end):sink "out"]]
    assert.same({ 1, 1, 2, 1, 3, 1 }, script.column(support.rows(text, { files = { ["s.jsonl"] = rows } }), "n"))
  end)

  for steps, message in pairs {
    [':throttle { every = 1, by = "k", max_keys = 9 }'] = ":throttle must have `site` in its `by`",
    [':drop "site":throttle { every = 1 }'] = "has dropped or replaced one",
    [':derive("site", "string(4)", next):throttle { every = 1, by = "site", max_keys = 9 }'] = "or replaced one",
    [':number "n"'] = ":number needs one time line",
    [':sort { by = "site", max_rows = 9, max_keys = 9 }'] = ":sort needs one time line",
    [":union(s)"] = ":union needs one time line",
    [':join(s:table { by = "site", max_keys = 9, expire = 5 })'] = ":table with `expire` needs one time line",
  } do
    it(steps .. " is a mistake that names :retime", function()
      local said = support.mistake("local s = " .. SOURCE:format(BY_SITE) .. "; s" .. steps .. ':sink "out"')
      assert.contains(said, message)
      assert.contains(said, ":retime")
    end)
  end
end)

describe("on arrival time", function()
  local FEED = [[local s = weir.source("s", { from = weir.exec { "tail", "-F", "-s", "0.01", "-n", "+1", "in.jsonl" },
    format = "json", fields = { n = "int" } });]]

  it("the time for which weir was frozen raises no silent alarm", function()
    local run = support.start(FEED .. 's:sink "seen"; s:alarm { silent = "3s" }:select { "active" }:sink "out"',
      { files = { ["in.jsonl"] = { { n = 1 } } } })
    run:wait_rows(1)
    local thaw_at = uv.hrtime() + 3.5e9
    run:signal "stop"
    support.wait_until(function() return uv.hrtime() > thaw_at end, "longer than `silent`")
    run:signal "cont"
    run:wait_rows(2)
    assert.is_true(uv.hrtime() - thaw_at > 0.3e9)
  end)

  if support.is_sanitized then return end

  it("a restart of time passes through a union once, after both its sides have emitted", function()
    local run = support.start(FEED .. [[s:sink "seen"
      local function side(n)
        return s:filter(function(r) return r.n % 2 == n end):top { n = 9, order = "n", expire = "1h" }
      end
      side(0):union(side(1)):top { n = 9, order = "n", expire = "1h" }:select { "rank" }:sink "out"]],
      { files = { ["in.jsonl"] = { { n = 1 }, { n = 2 } }, shift = "0" },
        env = interpose.build() { CLOCK_SHIFT = "shift" } })
    run:wait_rows(2)
    run.folder:write("shift", "-90000")
    run:wait_rows(4)
    local file = assert(io.open(run.folder:path "in.jsonl", "a"))
    file:write('{"n":3}\n'):close()
    run:wait_rows(5)
    assert.same({ { n = 1 }, { n = 2 }, { rank = 1 }, { rank = 2 }, { n = 3 }, { rank = 1 } }, run:stop().rows)
    assert.same({}, run.rejected)
  end)
end)
