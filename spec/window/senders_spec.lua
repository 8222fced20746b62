local definition = require "spec.window.by_definition"
local helpers = require "spec.window.helpers"
local kinds = require "spec.window.random_windows"
local support = require "spec.support"

local SEEDS = tonumber(os.getenv "WEIR_TEST_SEEDS") or 1
local CLOCKS = { 0, -5000, 37 }

-- Three senders, each with the rows of another case on a clock of its own, and all of them shuffled together.
local function interleave(kind, seed, random)
  local own, all, sent = {}, {}, { 0, 0, 0 }
  for sender, shift in ipairs(CLOCKS) do
    own[sender] = kind.make(seed * 10 + sender).arriving
    for _, row in ipairs(own[sender]) do row.t, row.sender = row.t + shift, sender end
  end
  while #all < #own[1] + #own[2] + #own[3] do
    local sender = random:int(1, 3)
    for _ = 1, random:pick { 1, 1, 3, 40 } do
      sent[sender] = sent[sender] + 1
      all[#all + 1] = own[sender][sent[sender]]
    end
  end
  return own, all
end

local function rows_of(sender, rows)
  local found = {}
  for _, row in ipairs(rows) do found[#found + 1] = row.sender == sender and row or nil end
  return found
end

local function check_senders(kind, seed)
  local case = kind.make(seed + 1)
  local own, all = interleave(kind, seed, case.random)
  case.fields = { sender = "int" }
  for name, type in pairs(kind.make(seed).fields) do case.fields[name] = type end
  case.options.by, case.options.max_keys, case.options.max_rows = { "sender", "k" }, 24, 600
  local alone = case:to_script()
  case.source = { clock_by = "sender", max_keys = 3 }
  local together = support.json.decode_lines(helpers.output_with_stops(case:to_script(), all, { 60, 71 }))
  for sender, rows in ipairs(own) do
    local expected = support.run(alone, { files = { ["in.jsonl"] = rows } }).rows
    assert(#expected > 0, case.context)
    assert.same(definition.sorted(expected), definition.sorted(rows_of(sender, together)), case.context)
  end
end

describe("with a clock for each sender, and through restarts, each gets exactly what it would alone", function()
  for _, kind in ipairs(kinds) do
    if not kind.is_tight then
      it("in " .. kind.name, function()
        for seed = 1, SEEDS do check_senders(kind, seed) end
      end)
    end
  end
end)
