-- A state that takes many turns to save, while rows keep changing it.
local support = require "spec.support"
local uv = require "luv"

local ROWS, KEYS = 50000, 5000

-- `pad` makes the state large, and is left out of the output.
local STEPS = {
  [[:scan({ $BY, expire = 9000, state = { n = "int", room = "string(400)?" }, initial = { n = 0 } },
      function(s, r) s.n = s.n + r.x; return r.x == 0 end):select { "k", "n" }]],
  [[:scan({ by = { "k", "site" }, max_keys = 1500, evict = true, state = { seen = "bool?" } },
      function(s) local was = s.seen; s.seen = true; return was == true end):select { "t", "k" }]],
  ':throttle { $BY, every = 9000 }:select { "t", "k" }',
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

local function inode_of(folder) return uv.fs_stat(folder:path "state/checkpoint").ino end

-- Stops halfway through the input, with its keys full, and resumes, which takes one checkpoint while the rest goes by.
-- A live source keeps that run from ending, which would replace the checkpoint. Returns the two checkpoints.
local function two_checkpoints(text, folder)
  local endless = ([[%s
    weir.source("door", { from = weir.zmq.pull { bind = %q }, fields = { n = "int" }, journal = false }):sink "out"]])
    :format(text, support.endpoint())
  support.run(endless, { folder = folder, args = { "--state", "state", "--count", ROWS // 2 } })
  local at_rest, before = folder:read "state/checkpoint", inode_of(folder)
  local run = support.start(endless, { folder = folder, args = { "--state", "state", "--save-every", "1h" } })
  run:wait_until(function() return inode_of(folder) ~= before end, "a checkpoint")
  run:stop "kill"
  return at_rest, folder:read "state/checkpoint"
end

-- What each step writes from a checkpoint on, without its header.
local function output_after(checkpoint, text, folder, count)
  for i = 1, count do os.remove(folder:path(i .. ".csv")) end
  folder:write("state/checkpoint", checkpoint)
  local run, outputs = support.run(text, { folder = folder, args = { "--state", "state" } }), {}
  assert.equal(0, run.status, run.stderr)
  for i = 1, count do outputs[i] = folder:read(i .. ".csv"):match "\n(.*)" end
  return outputs
end

describe("a checkpoint that is written in passing", function()
  local all = table.move(ON_ONE_LINE, 1, #ON_ONE_LINE, #STEPS + 1, { table.unpack(STEPS) })
  local cases = { ["one clock"] = { all, "" }, clock_by = { STEPS, 'clock_by = "site", max_keys = 500,' } }
  for name, case in pairs(cases) do
    it("holds the state of one instant, with " .. name, function()
      local steps, text, folder = case[1], text_of(table.unpack(case)), support.folder()
      folder:write("in.csv", input())
      local at_rest, in_passing = two_checkpoints(text, folder)
      local whole, rest = output_after(at_rest, text, folder, #steps), output_after(in_passing, text, folder, #steps)
      for i, step in ipairs(steps) do
        assert(#rest[i] > #whole[i] / 2 and whole[i]:sub(-#rest[i]) == rest[i], step)
      end
    end)
  end
end)
