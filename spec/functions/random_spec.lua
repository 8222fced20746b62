local random_functions = require "spec.functions.random_functions"
local support = require "spec.support"

local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 6
local FUNCTIONS, ROWS = 60, 150

-- A derived value of the wrong type is a reject that quotes it, so an integer cannot pass for a float.
local STEPS = {
  { "row", "C", ':filter(%s):select { "id" }' },
  { "row", "N", ':derive("v", "float?", %s):select { "id", "v" }' },
  { "row", "I", ':derive("v", "int", %s):select { "id", "v" }' },
  { "row", "A", ':derive("v", "string(24)?", %s):select { "id", "v" }' },
  { "row", "N", ':derive("v", "string(24)?", %s):select { "id", "v" }' },
  { "row", "T", ':derive("v", "string(40)?", %s):select { "id", "v" }' },
  { "fill", "A", ':derive({ n = "int?", m = "float?", w = "string(12)?", v = "any(12)?", on = "bool?" }, %s)'
    .. ':select { "id", "n", "m", "w", "v", "on" }' },
  { "scan", "C", ":scan({ " .. random_functions.STATE .. ' }, %s):select { "id", "n", "m", "w", "v", "on" }' },
  { "compare", "C", ':slice(1, 40):sort { max_rows = 40, compare = %s }:select { "id" }' },
}

local function random_script(seed)
  local random = support.random(seed)
  local lines = { random_functions.PRELUDE, "local input = " .. random_functions.source(random, ROWS), [[
    local function wrap(fn) return arg[1] == "lua" and function(...) return fn(...) end or fn end]] }
  local steps = {}
  for number = 1, FUNCTIONS do
    local role, result, step = table.unpack(random:pick(STEPS))
    steps[number] = step:format("wrap(" .. random_functions.make(random, role, result) .. ")")
    lines[#lines + 1] = ('input%s:sink("s%d", { to = weir.file "%d.jsonl" })'):format(steps[number], number, number)
  end
  return table.concat(lines, "\n"), steps
end

local function sorted_rejects(run)
  local lines = {}
  for i, reject in ipairs(run.rejects) do
    lines[i] = ("%s row %d: %s: %s"):format(reject.at, reject.record.id, reject.reason, reject.detail)
  end
  table.sort(lines)
  return lines
end

describe("random functions", function()
  for seed = 1, SEEDS do
    it("give the same rows and rejects natively as in Lua, with seed " .. seed, function()
      local script, steps = random_script(seed)
      local _, native_count = support.check(script).stdout:gsub("native", "")
      assert.is_true(native_count >= FUNCTIONS * 0.8, native_count .. " functions are native")

      local native, in_lua = support.run(script), support.run(script, { args = { "--", "lua" } })
      assert.equal(3, native.status, native.stderr)
      for number, step in ipairs(steps) do
        assert.equal(in_lua.folder:read(number .. ".jsonl"), native.folder:read(number .. ".jsonl"), step)
      end
      local expected, actual = sorted_rejects(in_lua), sorted_rejects(native)
      for i = 1, math.max(#expected, #actual) do assert.equal(expected[i], actual[i]) end
    end)
  end
end)

describe("random patterns", function()
  local CLASSES = { "a", "b", "/", ".", "%a", "%d", "%S", "[^/]", "[^a]", "[ab]", "[%d/-]", "[]a]", "%/", "^", "$" }

  local function random_pattern(random, depth)
    local parts = {}
    for i = 1, random:int(1, 4) do
      parts[i] = depth > 0 and random:chance(0.2) and "(" .. random_pattern(random, depth - 1) .. ")"
        or random:chance(0.08) and random:pick { "()", "%f[ab]", "%f[^a]" }
        or random:pick(CLASSES) .. random:pick { "", "", "*", "*", "+", "-", "?" }
    end
    return table.concat(parts)
  end

  for seed = 1, SEEDS // 3 do
    it("find, capture and replace natively what Lua does, with seed " .. seed, function()
      local random, texts, patterns = support.random(seed), {}, {}
      for i = 1, 100 do
        texts[i] = ""
        for _ = 1, random:int(0, 20) do texts[i] = texts[i] .. random:pick { "a", "a", "b", "/", "1", " " } end
      end
      for i = 1, 60 do patterns[i] = random_pattern(random, 1) end
      local BODY = [[local from, to, first, second = r.s:find(p, #r.s % 5 - 1)
        return ("%s %s %s %s %s %d"):format(from, to, first, second, r.s:gsub(p, "<%0>"))]]
      local script = ([[
        local input = weir.source("in", { fields = { s = "string" }, from = weir.columns { s = { "%s" } } })
        for i, p in ipairs { "%s" } do input = input:derive("v" .. i, "string(200)", function(r) %s end) end
        input:sink "out"]]):format(table.concat(texts, '", "'), table.concat(patterns, '", "'), BODY)
      assert.not_contains(support.check(script).stdout, "runs in Lua")
      local rows, in_lua = support.rows(script), load("local r, p = ...; " .. BODY)
      assert.equal(#texts, #rows)
      for _, row in ipairs(rows) do
        for i, p in ipairs(patterns) do assert.equal(in_lua(row, p), row["v" .. i], ("%q in %q"):format(p, row.s)) end
      end
    end)
  end
end)
