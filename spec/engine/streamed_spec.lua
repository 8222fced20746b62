-- A state that takes many turns to save, while rows keep changing it.
local support = require "spec.support"
local uv = require "luv"

local ROWS, KEYS = 50000, 5000

-- `pad` makes the state large, and is left out of the output.
local STEPS = {
  [[:scan({ $BY, expire = 9000, state = { n = "int", room = "string(400)?" }, initial = { n = 0 } },
      function(s, r) s.n = s.n + r.x; return r.x == 0 end):select { "k", "n" }]],
  ':throttle { every = 3000, by = "k", max_keys = 1500, evict = true }:select { "t", "k" }',
  ':top { $BY, n = 2, order = "-x", expire = 6000, early = 15000 }:select { "t", "k", "rank" }',
  ':alarm { $BY, when = function(r) return r.x > 6 end, hold = 2000 }:select { "t", "k", "at" }',
  [[:match { $BY, within = 4000, keep = { "t", "pad" }, steps = { { "a", function(r) return r.x > 6 end },
      { "b", function(r) return r.x < 5 end, absent = true } } }:select { "at", "k" }]],
  [[:interpolate { $BY, every = 9000, gap = 6000, only = true, max_rows = 19000, fill = { x = "previous" } }
      :select { "t", "k", "x" }]],
  ':tumble { $BY, size = 7000, agg = { weir.sum "x", weir.last "pad" } }:select { "k", "x_sum" }',
  ':hop { $BY, size = 24000, slide = 12000, agg = { weir.sum "x", weir.last "pad" } }:select { "k", "x_sum" }',
  ':session { $BY, gap = 4000, agg = { weir.sum "x", weir.last "pad" } }:select { "k", "x_sum" }',
  ':over { $BY, rows = 3, agg = { weir.sum "x", weir.min "pad" } }:filter(rare):select { "k", "x_sum" }',
  [[:over { $BY, range = 6000, max_rows = 19000, agg = { weir.sum "x", weir.min "pad" } }
      :filter(rare):select { "k", "x_sum" }]],
}
local ON_ONE_LINE = {
  ':join(s:filter(rare), { on = "k", within = 5000, how = "left", max_rows = 9000 }):select { "t", "t_right" }',
  ':filter(rare):asof(s, { on = "k", max_keys = 5000, within = 8000, max_rows = 9000 }):select { "t", "t_right" }',
  ':sort { by = { "x", "-t" }, limit = 4000 }:select { "t" }',
}

local function text_of(steps, source_options)
  local lines = { ([[local function rare(r) return r.x == 0 end
    local s = weir.source("s", { from = weir.file "in.csv", time = "t", lateness = 300, %s
      fields = { t = "int", k = "int", site = "int", x = "int", pad = "string(200)" } })]]):format(source_options) }
  for i, step in ipairs(steps) do
    lines[i + 1] = ('s%s:sink("out%d", { to = weir.file "%d.csv" })'):format(step, i, i)
  end
  return (table.concat(lines, "\n"):gsub("%$BY", 'by = { "k", "site" }, max_keys = 5000'))
end

local function input()
  local random, lines = support.random(5), { "t,k,site,x,pad" }
  for t = 1, ROWS do
    local key = random:int(1, KEYS)
    lines[t + 1] = ("%d,%d,%d,%d,p"):format(t - random:int(0, 200), key, key % 500, random:int(0, 9))
  end
  return table.concat(lines, "\n") .. "\n"
end

-- Keeps each checkpoint that it sees, under a name of its own.
local function run_and_collect(text)
  local run = support.start(text, { files = { ["in.csv"] = input() },
    args = { "--state", "state", "--save-every", "1ms" } })
  local kept, last = {}, nil
  support.wait_until(function()
    local inode = (uv.fs_stat(run.folder:path "state/checkpoint") or {}).ino
    local name = run.folder:path("kept" .. #kept)
    if inode ~= last and uv.fs_link(run.folder:path "state/checkpoint", name) then
      kept[#kept + 1], last = name, inode
    end
    return run.status
  end, "the end of the run")
  assert.equal(0, run:wait().status, run.stderr)
  return run.folder, kept
end

describe("a checkpoint that is written in passing", function()
  local all = table.move(ON_ONE_LINE, 1, #ON_ONE_LINE, #STEPS + 1, { table.unpack(STEPS) })
  local by_sender = { STEPS[1], (STEPS[2]:gsub('by = "k"', 'by = { "k", "site" }')), table.unpack(STEPS, 3) }
  local cases = { ["one clock"] = { all, "" }, clock_by = { by_sender, 'clock_by = "site", max_keys = 500,' } }
  for name, case in pairs(cases) do
    it("holds the state of one instant, with " .. name, function()
      local steps, text = case[1], text_of(table.unpack(case))
      local folder, kept = run_and_collect(text)
      local expected = {}
      for i in ipairs(steps) do expected[i] = folder:read(i .. ".csv") end
      -- The first and the last are from the start and the end of the input.
      assert.is_true(#kept > 2)
      for _, checkpoint in ipairs { kept[(#kept + 1) // 2], kept[#kept - 1] } do
        assert(uv.fs_copyfile(checkpoint, folder:path "state/checkpoint"))
        local run = support.run(text, { folder = folder, args = { "--state", "state" } })
        assert.equal(0, run.status, run.stderr)
        for i, step in ipairs(steps) do
          assert(#expected[i] > 1000 and expected[i] == folder:read(i .. ".csv"), step)
        end
      end
    end)
  end
end)
