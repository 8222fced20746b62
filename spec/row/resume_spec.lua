local script = require "spec.row.script"
local support = require "spec.support"

local STEPS = {
  ':number "n":slice(40, 160)',
  [[:scan({ by = "k", max_keys = 3, evict = true, expire = 30, state = { sum = "float", last = "string(9)" } },
      function(s, r) s.sum, s.last = (s.sum or 0) + (r.x or 0), "at " .. r.t end)]],
  ':throttle { every = 20, by = "k", max_keys = 9 }',
  ':sort { by = "-x", max_rows = 200 }',
  ":sort { compare = function(a, b) return a.k < b.k end, limit = 30 }",
  [[:interpolate { every = 3, gap = 25, by = "k", max_keys = 9, max_rows = 99, fill = { x = "linear", s = "previous" },
                   previous = { { t = -40, k = 1, x = 5 } } }]],
}

describe("steps on rows", function()
  it("resume from saved state as if they had never stopped", function()
    local random, lines =
      support.random(1), { "local s = " .. script.source("s", 'k = "int", x = "float?", s = "string?"') }
    local rows = script.random_rows(random, 200, function(row, i)
      row.k, row.x, row.s =
        random:int(1, 5), random:chance(0.6) and random:float() or nil, random:chance(0.3) and "s" .. i or nil
    end)
    for i, step in ipairs(STEPS) do
      lines[i + 1] = ('s%s:sink("out%d", { to = weir.file "%d.jsonl" })'):format(step, i, i)
    end
    local text, files = table.concat(lines, "\n"), { ["s.jsonl"] = rows }
    local whole, resumed = support.run(text, { files = files }), script.run_in_pieces(text, files, 200, 23)
    for i, step in ipairs(STEPS) do
      assert.is_true(#whole.folder:rows(i .. ".jsonl") >= 30, step)
      assert.equal(whole.folder:read(i .. ".jsonl"), resumed.folder:read(i .. ".jsonl"), step)
    end
  end)
end)
