local support = require "spec.support"

local ROWS = 100000

-- The right side has one row, and then waits to the end of the input for its next. So every left row has to wait.
local function lagging(step)
  return ([[local s = weir.source("s", { from = weir.file "in.csv", fields = { t = "int" }, time = "t", lateness = 0 })
    local slow = s:filter(function(r) return r.t == 1 end):interpolate { every = 5, gap = 1000000 }
    s:%s:select { "t" }:sink("out", { to = weir.file "out.csv" })]]):format(step)
end

local function numbers(first, last)
  local lines = {}
  for t = first, last do lines[#lines + 1] = t .. "\n" end
  return table.concat(lines)
end

local FILES = { ["in.csv"] = "t\n" .. numbers(1, ROWS) }

local function written(run) return (run.folder:read("out.csv"):gsub("\r", "")) end

describe("a side that is full and cannot be paused", function()
  for step, first_lines in pairs { ["union(slow)"] = "t\n1\n", ["asof(slow)"] = "t\n" } do
    it("keeps its rows in a file, in order and through a restart, in :" .. step, function()
      local first = support.run(lagging(step), { files = FILES, args = { "--state", "state", "--count", 90000 } })
      local run = support.run(lagging(step), { folder = first.folder, args = { "--state", "state" } })
      assert.same({ 0, 0 }, { first.status, run.status }, run.stderr)
      assert.not_contains(run.stderr, "afresh")
      assert(written(run) == first_lines .. numbers(1, ROWS), "rows are missing or out of order")
    end)
  end

  it("rejects them if the script stated the bound", function()
    local run = support.run(lagging "union(slow, { max_rows = 99990 })", { files = FILES })
    assert.is_true(run.rejected.max_rows > 0 and run.rejected.max_rows <= 10)
  end)

  it("rejects them, and says why, if there is nowhere to put the file", function()
    local run = support.run(lagging "union(slow)", { files = FILES, env = { TMPDIR = "no/such/folder" } })
    assert.contains(run.rejects[1].detail, "its file has no room")
    assert.equal(ROWS + 1, run.rejected.max_rows + run.stats.sinks.out.written)
  end)
end)
