local helpers = require "spec.window.helpers"
local kinds = require "spec.window.random_windows"
local support = require "spec.support"

local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 2

describe("stopping and resuming changes no byte of the output", function()
  for _, kind in ipairs(kinds) do
    it("of " .. kind.name .. (kind.is_tight and "" or ", while its bounds grow"), function()
      for seed = 1, SEEDS do
        local case = kind.make(seed)
        local whole = support.run(case.script, { files = { ["in.jsonl"] = case.arriving } }).stdout
        local resumed = helpers.output_with_stops(case.script, case.arriving, { 17, 18, 19 }, not kind.is_tight)
        assert(#whole > 0 and whole == resumed, case.context)
      end
    end)
  end
end)

describe("a range window whose keys expire", function()
  it("rounds its floats in the same way wherever a run stops", function()
    local script = [[
      weir.source("s", { from = weir.file "in.jsonl", fields = { t = "int", k = "int", x = "float" },
                         time = "t", lateness = 0 })
        :filter(function(r) return r.k > 0 end)
        :over { by = "k", max_keys = 4, range = 12, expire = 10, max_rows = 99, agg = { weir.variance "x" } }:sink "out"
    ]]
    local rows = {}
    for i, row in ipairs { { 0, 1, 1 }, { 5, 2, 0.1 }, { 6, 2, 0.4 }, { 7, 2, 1.3 }, { 11, 0, 0 }, { 13, 2, 0.3 } } do
      rows[i] = { t = row[1], k = row[2], x = row[3] }
    end
    local whole = support.run(script, { files = { ["in.jsonl"] = rows } }).stdout
    assert.equal(whole, helpers.output_with_stops(script, rows, { 5 }))
  end)
end)
