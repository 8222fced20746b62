local script = require "spec.row.script"
local support = require "spec.support"

-- Rows from text such as "a1 b2": a key, and a time.
local function keyed(text)
  local rows = {}
  for key, time in text:gmatch "(%a)(%d+)" do
    table.insert(rows, { k = key, t = tonumber(time) })
  end
  return rows
end

local KEY = 'k = "string(1)"'

describe(":scan", function()
  local function counting(options, body)
    return ([[:scan({ by = "k", state = { n = "int" }, initial = { n = 0 }, %s },
      function(s, r) s.n = s.n + 1 %s end)]]):format(options, body or "")
  end

  it("starts a field without an initial value as missing", function()
    local rows = script.rows(
      { { t = 1, x = 4 }, { t = 2, x = 8 } },
      'x = "float"',
      [[
      :scan({ state = { mean = "float", unset = "string" } }, function(s, r) s.mean = ((s.mean or r.x) + r.x) / 2 end)]]
    )
    assert.rows({ { t = 1, x = 4.0, mean = 4.0 }, { t = 2, x = 8.0, mean = 6.0 } }, rows)
  end)

  it("keeps the change but drops the row when the function returns false", function()
    local rows = script.rows(keyed "a1 a2 a3 a4", KEY, counting("max_keys = 1", "return s.n % 2 == 0"))
    assert.same({ 2, 4 }, script.column(rows, "n"))
  end)

  it("is unchanged by a rejected row, which takes no key and evicts none", function()
    local failing = 'if r.t == 2 then error "no" elseif r.t == 3 then s.n = "many" end'
    for _, options in ipairs { "max_keys = 2", "max_keys = 1, evict = true" } do
      local run = script.run(keyed "a1 b2 a3 a4 c5", KEY, counting(options, failing))
      assert.same({ 1, 2, 1 }, script.column(run.rows, "n"))
      assert.same({ error = 1, type = 1 }, run.rejected)
    end
  end)

  it("does not call the function for a key that finds no room", function()
    local run = script.run(keyed "a1 b2 a3", KEY, counting("max_keys = 1", 'assert(r.k == "a")'))
    assert.same({ max_keys = 1 }, run.rejected)
  end)

  it("starts a key afresh once more than `expire` has passed", function()
    local rows = script.rows(keyed "a0 a5 a11 b17", KEY, counting "max_keys = 1, expire = 5")
    assert.same({ 1, 2, 1, 1 }, script.column(rows, "n"))
  end)

  it("names its mistakes", function()
    local function mistake(options) return script.mistake(KEY, (":scan({ %s }, print)"):format(options)) end
    assert.contains(mistake 'state = { total = "int" }, initial = { totl = 0 }', "did you mean `total`?")
    assert.contains(mistake 'state = { n = "int" }, initial = { n = 0.5 }', "`initial` of :scan: ")
    assert.contains(mistake 'state = { k = "int" }', "two fields would be called `k`")
    assert.contains(mistake 'state = { n = "int" }, by = "k"', "needs `max_keys`")
    assert.contains(mistake "state = {}", "at least one field")
  end)
end)

describe(":throttle", function()
  it("passes a row once exactly `every` has gone by since the last that passed", function()
    local rows =
      script.rows(keyed "a0 a0 b3 a9 a10 b12 b13 a19", KEY, ':throttle { every = 10, by = "k", max_keys = 2 }')
    assert.rows(keyed "a0 b3 a10 b13", rows)
  end)

  it("needs room only for the keys that passed within `every`", function()
    local run = script.run(keyed "a0 b9 a9 b10", KEY, ':throttle { every = 10, by = "k", max_keys = 1 }')
    assert.rows(keyed "a0 b10", run.rows)
    assert.same({ max_keys = 1 }, run.rejected)
  end)

  it("evicts the key that has been quiet longest, throttled rows included", function()
    local rows =
      script.rows(keyed "a0 b1 a2 c3 a4 b5", KEY, ':throttle { every = 10, by = "k", max_keys = 2, evict = true }')
    assert.rows(keyed "a0 b1 c3 b5", rows)
  end)

  it("agrees with brute force", function()
    local random, passed_at, expected = support.random(1), {}, {}
    local rows = script.random_rows(random, 2000, function(row) row.k = random:pick { "a", "b", "c", "d" } end)
    for _, row in ipairs(rows) do
      if row.t - (passed_at[row.k] or -math.huge) >= 17 then
        passed_at[row.k], expected[#expected + 1] = row.t, row
      end
    end
    assert.rows(expected, script.rows(rows, KEY, ':throttle { every = 17, by = "k", max_keys = 4 }'))
  end)

  it("needs time", function()
    local stderr = support.mistake [[
      weir.source("s", { from = weir.columns { x = { 1 } }, fields = { x = "int" } })
        :throttle { every = "1s" }:sink "out"]]
    assert.contains(stderr, "`every` of :throttle needs time")
  end)
end)
