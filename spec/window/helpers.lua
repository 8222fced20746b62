-- Short ways to run a window over a few columns.
local support = require "spec.support"

local helpers = {}

---A script that sends `columns` through `steps`. A field `t` is its time.
function helpers.script(columns, fields, steps)
  local lateness = fields:find 't = "int"' and "0" or fields:find 't = "time' and '"0s"'
  local time = lateness and ('time = "t", max_ahead = false, lateness = ' .. lateness) or ""
  return ('weir.source("s", { from = weir.columns { %s }, fields = { %s }, %s })\n%s\n:sink "out"')
    :format(columns, fields, time, steps)
end

function helpers.run(...) return support.run(helpers.script(...)) end

function helpers.rows(...) return support.rows(helpers.script(...)) end

---Runs a script that reads in.jsonl, stopping after each of `counts` messages and resuming from its saved state, and
---returns what it wrote. Its argument counts the stops so far if `grows`.
function helpers.output_with_stops(script, input, counts, grows)
  local folder = support.folder()
  for stop = 0, #counts do
    local args = { "--state", "state", "--out", "out=out.jsonl", "--count", tostring(counts[stop + 1] or 1 << 40),
                   "--", tostring(grows and stop or 0) }
    local files = stop == 0 and { ["in.jsonl"] = input } or nil
    local run = support.run(script, { folder = folder, files = files, args = args })
    assert(run.status == 0 or run.status == 3, run.stderr)
  end
  return folder:read "out.jsonl"
end

---One field of every row; false where it is missing.
function helpers.column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[name] or false end
  return values
end

return helpers
