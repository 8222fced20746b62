-- Pieces of scripts for the tests of steps and joins.
local support = require "spec.support"

local script = {}

-- A source that reads NAME.jsonl, with the `int` time `t` and the given fields.
function script.source(name, fields)
  local form = 'weir.source("%s", { from = weir.file"%s.jsonl", fields = { t = "int", %s }, time = "t", lateness = 0 })'
  return form:format(name, name, fields or "")
end

-- Runs `steps` on one such source.
function script.run(rows, fields, steps, options)
  options = setmetatable({ files = { ["s.jsonl"] = rows } }, { __index = options })
  return support.run(script.source("s", fields) .. steps .. ':sink "out"', options)
end

-- The rows of such a run, which must reject nothing.
function script.rows(rows, fields, steps)
  return support.rows(script.source("s", fields) .. steps .. ':sink "out"', { files = { ["s.jsonl"] = rows } })
end

function script.mistake(fields, steps)
  return support.mistake(script.source("s", fields) .. steps .. ':sink "out"', { files = { ["s.jsonl"] = "" } })
end

-- Runs a script on `total` records, stopping after every `piece` of them and resuming from its saved state.
function script.run_in_pieces(text, files, total, piece)
  local folder = support.run(text, { files = files, args = { "--state", "state", "--count", piece } }).folder
  for _ = 2, total // piece do
    local run = support.run(text, { folder = folder, args = { "--state", "state", "--count", piece } })
    assert(run.status == 0, run.stderr)
  end
  return support.run(text, { folder = folder, args = { "--state", "state" } })
end

-- One field of every row.
function script.column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do
    values[i] = row[name]
  end
  return values
end

-- Rows in time order, many at equal times. `fill(row)` adds the other fields.
function script.random_rows(random, count, fill)
  local rows, time = {}, random:int(-30, 0)
  for i = 1, count do
    time = time + random:pick { 0, 0, 1, 1, 2, 3, 5, 13 }
    rows[i] = { t = time }
    fill(rows[i], i)
  end
  return rows
end

-- A stable sort into a new list.
function script.sorted(rows, precedes)
  local positions, sorted = {}, table.move(rows, 1, #rows, 1, {})
  for i, row in ipairs(rows) do
    positions[row] = i
  end
  table.sort(sorted, function(a, b) return precedes(a, b) or not precedes(b, a) and positions[a] < positions[b] end)
  return sorted
end

return script
