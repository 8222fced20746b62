local kinds = require "spec.window.random_windows"
local support = require "spec.support"
local windows = require "spec.window.windows_by_definition"

-- WEIR_TEST_SEEDS=500 searches longer.
local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 8

-- Rows that may come in any order are compared in this one.
local function sort_outputs(rows)
  local function rank(row)
    return ("%09d %09d %s %09d"):format((row.window_end or 0) + 1000, row.id or 0, row.k, row.first_id or 0)
  end
  table.sort(rows, function(a, b) return rank(a) < rank(b) end)
end

local function by_definition(case)
  for position, row in ipairs(case.ordered) do row.position = position end
  local rows, rejected = {}, {}
  for i, window in ipairs(windows[case.step](case.ordered, case.options, rejected, case.traits)) do
    rows[i] = window.output
    for _, aggregate in ipairs(case.chosen) do rows[i][aggregate.name] = aggregate.of(window) end
  end
  return rows, rejected
end

local function check_against_definition(case)
  local run = support.run(case.script, { files = { ["in.jsonl"] = case.arriving } })
  local actual, context = run.rows, case.context .. "\n" .. run.stderr
  local expected, rejected = by_definition(case)
  assert.equal(next(rejected) and 3 or 0, run.status, context)
  assert.same(rejected, run.rejected, context)
  for i = 2, #actual do assert((actual[i - 1].window_end or 0) <= (actual[i].window_end or 0), context) end
  if case.step ~= "over" or case.options.rows and case.options.following then
    sort_outputs(expected)
    sort_outputs(actual)
  end
  assert.rows(expected, actual, { tolerance = 1e-9, context = context })
end

describe("every aggregate agrees with brute force", function()
  for _, kind in ipairs(kinds) do
    it("in " .. kind.name, function()
      for seed = 1, SEEDS do check_against_definition(kind.make(seed)) end
    end)
  end
end)
