-- `weir.state`: tables that outlive reloads and restarts.
local check = require "weir.check"
local native = require "weir.native"

local state = {}

---@type table<string, table>
state.tables = {}

---@param name string
---@return table
function state.get(name)
  check.name(name, "the argument of weir.state")
  state.tables[name] = state.tables[name] or {}
  return state.tables[name]
end

---Takes over saved tables. Those that the script already holds are filled in place.
---@param packed string
function state.restore(packed)
  for name, saved in pairs(native.unpack(packed, "saved")) do
    local current = state.tables[name] or saved
    for key, value in pairs(saved) do current[key] = value end
    state.tables[name] = current
  end
end

return state
