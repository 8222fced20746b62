local by_definition = require "spec.row.patterns_by_definition"
local script = require "spec.row.script"
local support = require "spec.support"

local FIELDS, KEYS = 'k = "int", x = "int", y = "float?"', 4

local function maybe(random, low, high) return random:chance(0.6) and random:int(low, high) or "nil" end

local function test_of(random)
  return ("function(r) return r.x %s %d end"):format(random:pick { ">", "<", "~=" }, random:int(1, 4))
end

-- The text of random options. The same text is given to weir and to the definition.
local OPTIONS = {
  alarm = function(random)
    if random:chance(0.3) then return ("silent = %d, expire = %s"):format(random:int(1, 20), maybe(random, 20, 40)) end
    return ("when = %s, clear = %s, hold = %s, clear_hold = %s, expire = %s"):format(test_of(random),
      random:chance(0.5) and test_of(random) or "nil", maybe(random, 1, 15), maybe(random, 1, 15), maybe(random, 5, 40))
  end,
  match = function(random)
    local steps, count = {}, random:int(1, 4)
    for i = 1, count do
      steps[i] = ('{ "s%d", %s, absent = %s }'):format(i, test_of(random), i > 1 and i == count and random:chance(0.5))
    end
    return ('steps = { %s }, within = %d, keep = { "t", "x" }'):format(table.concat(steps, ", "), random:int(0, 50))
  end,
  top = function(random)
    return ('n = %d, order = { "-x", "y" }, expire = %s, early = %s'):format(random:pick { 1, 2, 5, 40 },
      maybe(random, 5, 40), random:pick { "nil", 0, 7, 30 })
  end,
}

local function precedes(a, b)
  if a.x ~= b.x then return a.x > b.x end
  return (a.y or math.huge) < (b.y or math.huge)
end

local function of_key(rows, key)
  local own = {}
  for _, row in ipairs(rows) do own[#own + 1] = row.k == key and row or nil end
  return own
end

local function random_rows(random)
  return script.random_rows(random, 300, function(row)
    row.k, row.x, row.y = random:int(1, KEYS), random:int(0, 5), random:chance(0.7) and random:int(0, 2) + 0.5 or nil
  end)
end

for method, options_text in pairs(OPTIONS) do
  describe(":" .. method, function()
    it("agrees with its definition, in time order, and resumes as if it had never stopped", function()
      local random, lines, texts = support.random(#method), { "local s = " .. script.source("s", FIELDS) }, {}
      for i = 1, 60 do
        texts[i] = options_text(random)
        lines[i + 1] = ('s:%s { by = "k", max_keys = %d, %s }:sink("out%d", { to = weir.file "%d.jsonl" })')
          :format(method, KEYS, texts[i], i, i)
      end
      local text, rows, total = table.concat(lines, "\n"), random_rows(random), 0
      local whole = support.run(text, { files = { ["s.jsonl"] = rows } })
      assert.equal(0, whole.status, whole.stderr)
      local resumed = script.run_in_pieces(text, { ["s.jsonl"] = rows }, #rows, 70)
      for i, options in ipairs(texts) do
        local output, given = whole.folder:rows(i .. ".jsonl"), load("return { " .. options .. " }")()
        given.precedes, total = precedes, total + #output
        for key = 1, KEYS do
          assert.same(by_definition[method](of_key(rows, key), given, rows[#rows].t), of_key(output, key), options)
        end
        for n = 2, method == "top" and 0 or #output do assert.is_true(output[n - 1].at <= output[n].at, options) end
        assert.equal(whole.folder:read(i .. ".jsonl"), resumed.folder:read(i .. ".jsonl"), options)
      end
      assert.is_true(total > 1000)
    end)
  end)
end

describe(":alarm", function()
  local HOT = ":alarm { when = function(r) return r.x > 5 end, hold = 10 }"

  it("lets a row at the end of the hold come first, and gives nothing after the newest time", function()
    assert.same({}, script.rows({ { t = 0, x = 9 }, { t = 10, x = 1 } }, 'x = "int"', HOT))
    assert.same({}, script.rows({ { t = 0, x = 9 }, { t = 9, x = 9 } }, 'x = "int"', HOT))
    assert.same({ { t = 10, x = 8, active = true, at = 10 } },
      script.rows({ { t = 0, x = 9 }, { t = 10, x = 8 } }, 'x = "int"', HOT))
  end)

  it("replaces fields named `at` and `active`", function()
    assert.same({ { t = 1, at = 1, active = true } }, script.rows({ { t = 1, at = "here", active = 2.5 } },
      'at = "string", active = "float"', ":alarm { when = function() return true end }"))
  end)

  it("rejects a row only if the function that it needs fails", function()
    local run = script.run({ { t = 1 }, { t = 2, x = 9 }, { t = 3 }, { t = 4, y = 1 } }, 'x = "int?", y = "int?"',
      ":alarm { when = function(r) return r.x > 5 end, clear = function(r) return r.y > 0 end }")
    assert.same({ { 2, 4 }, { error = 2 } }, { script.column(run.rows, "at"), run.rejected })
  end)

  it("works without time if it has no hold", function()
    assert.same({ { x = 9, active = true }, { x = 1, active = false } }, support.rows [[
      weir.source("s", { from = weir.columns { x = { 1, 9, 8, 1 } }, fields = { x = "int" } })
        :alarm { when = function(r) return r.x > 5 end }:sink "out"]])
  end)
end)

describe(":match", function()
  it("holds a key only while it has an attempt", function()
    local rows = {}
    for i = 1, 60 do rows[i] = { t = i * 10, k = i, x = i % 2 } end
    assert.equal(29, #script.rows(rows, 'k = "int", x = "int"', [[:match { by = "k", max_keys = 1, within = 15,
      steps = { { "a", function(r) return r.x == 1 end }, { "b", function() return true end, absent = true } } }]]))
  end)
end)

describe("a mistake", function()
  for steps, message in pairs {
    [":alarm {}"] = "needs one of `when`",
    [":alarm { silent = 5, hold = 1 }"] = "`hold` of :alarm goes with `when`",
    [":alarm { silent = 5, expire = 4 }"] = "less than `silent`",
    [":match { steps = {}, within = 1 }"] = "from 1 to 64 steps",
    [':match { steps = { "a", next }, within = 1 }'] = "a name and a function",
    [':match { steps = { { "a", next, absent = true } }, within = 1 }'] = "only the last step can",
    [':match { steps = { { "a", next, absnt = true } }, within = 1 }'] = "absent",
    [':match { steps = { { "a", next }, { "a", next } }, within = 1 }'] = "two steps of :match are called `a`",
    [':match { steps = { { "a", next } } }'] = "needs `within`",
    [":top { n = 1 }"] = "needs `order`",
    [':top { n = 1, order = "v" }'] = "have no order",
    [':top { n = 1, order = "t" }:throttle { every = 1 }'] = "emits only at the end of input",
    [':drop { "t", "v" }'] = "would leave no field",
    [':drop "w"'] = "`w`",
  } do
    it("is named in " .. steps, function() assert.contains(script.mistake('v = "any"', steps), message) end)
  end
end)

describe(":drop", function()
  it("keeps the other fields, and the rows' time", function()
    assert.same({ { b = 2 }, { b = 6 } }, script.rows({ { t = 1, a = 1, b = 2 }, { t = 2, a = 3, b = 4 },
      { t = 9, a = 5, b = 6 } }, 'a = "int", b = "int"', ':drop { "t", "a" }:throttle { every = 5 }'))
  end)
end)

describe("a step that emits only at the end of input", function()
  local function said(from, steps)
    local text = ('weir.source("s", { from = %s, fields = { x = "int" } })%s:sink "out"'):format(from, steps)
    return support.check(text).stderr
  end

  it("is named if its source is live", function()
    local live = ("weir.zmq.pull { bind = %q }"):format(support.endpoint())
    assert.contains(said(live, ':top { n = 1, order = "x" }'), "top (script.lua:1): it emits only at the end of input")
    assert.contains(said(live, ':sort { limit = 1, by = "x" }'), "use :top with `early`")
    assert.equal("", said(live, ':top { n = 1, order = "x", early = "1s" }'))
    assert.equal("", said("weir.rows {}", ':top { n = 1, order = "x" }'))
  end)
end)
