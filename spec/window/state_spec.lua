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
