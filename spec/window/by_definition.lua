-- What a case of random_windows.lua must give, and a way to compare that with what it gave.
local windows = require "spec.window.windows_by_definition"

local definition = {}

---The case's windows, each with its `output`, and how many rows are rejected for each reason.
function definition.windows(case)
  for position, row in ipairs(case.ordered) do row.position = position end
  local rejected = {}
  local found = windows[case.step](case.ordered, case.options, rejected, case.traits)
  if case.options.early then found = windows.with_early(found, case.options, case.ordered[#case.ordered].t) end
  return found, rejected
end

function definition.rows(case)
  local rows, found, rejected = {}, definition.windows(case)
  for i, window in ipairs(found) do
    rows[i] = window.output
    for _, aggregate in ipairs(case.chosen) do rows[i][aggregate.name] = aggregate.of(window) end
  end
  return rows, rejected
end

---Rows that may come in any order are compared in this one.
function definition.sorted(rows)
  local ranks = {}
  for _, row in ipairs(rows) do
    ranks[row] = ("%09d %09d %s %09d %09d %s"):format((row.window_end or 0) + 10000, row.id or 0, row.k,
      row.first_id or 0, row.rows or 0, row.final)
  end
  table.sort(rows, function(a, b) return ranks[a] < ranks[b] end)
  return rows
end

return definition
