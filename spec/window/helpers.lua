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

---One field of every row; false where it is missing.
function helpers.column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[name] or false end
  return values
end

return helpers
