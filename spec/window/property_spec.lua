local definition = require "spec.window.by_definition"
local kinds = require "spec.window.random_windows"
local support = require "spec.support"

-- WEIR_TEST_SEEDS=500 searches longer.
local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 4

local function check_against_definition(case)
  local run = support.run(case.script, { files = { ["in.jsonl"] = case.arriving } })
  local actual, context = run.rows, case.context .. "\n" .. run.stderr
  local expected, rejected = definition.rows(case)
  assert.equal(next(rejected) and 3 or 0, run.status, context)
  assert.same(rejected, run.rejected, context)
  local last_end = math.mininteger
  for _, row in ipairs(actual) do
    if row.window_end and row.final ~= false then
      assert(last_end <= row.window_end, context)
      last_end = row.window_end
    end
  end
  if case.step ~= "over" or case.options.rows and case.options.following then
    definition.sorted(expected)
    definition.sorted(actual)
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
