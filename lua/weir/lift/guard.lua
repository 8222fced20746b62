-- Makes a wrong name in a row a mistake where the bytecode shows it, and an error where it only shows in a call.
-- A missing value stays nil.
local fields = require "weir.fields"
local mistake = require "weir.mistake"

local guard = {}

---@param declared weir.Declared
---@param position integer?
---@return boolean
function guard.is_state(declared, position) return declared.role == "scan" and position == 1 end

---@param name any
---@param list weir.Field[]
---@param is_state boolean
---@return string
function guard.message(name, list, is_state)
  local noun = is_state and "field of the state" or "field"
  return ("`%s` is no %s; %s"):format(tostring(name), noun, mistake.suggest(name, fields.names(list)))
end

---@param file string
---@param accesses weir.Access[]
---@param list weir.Field[]
---@param is_state boolean
function guard.check(file, accesses, list, is_state)
  local is_added = {}
  for _, access in ipairs(accesses) do
    if access.is_write and not is_state then is_added[access.name] = true end
  end
  for _, access in ipairs(accesses) do
    if access.is_certain and not is_added[access.name] and not fields.find(list, access.name) then
      mistake.at(("%s:%d"):format(file, access.line), mistake.raise, "%s", guard.message(access.name, list, is_state))
    end
  end
end

---@param list weir.Field[]
---@param is_state boolean a state takes no new names either
---@return metatable
function guard.metatable(list, is_state)
  local error, rawset, type = error, rawset, type
  local is_field = {}
  for _, field in ipairs(list) do is_field[field.name] = true end

  -- The same mistake tends to come with every row, and the search for the nearest name is slow.
  local last_name, last_message
  local function refuse(name)
    if name ~= last_name or not last_message then
      last_name, last_message = name, guard.message(name, list, is_state)
    end
    error(last_message, 3)
  end

  local metatable = {}
  function metatable.__index(_, name)
    if not is_field[name] and type(name) == "string" then refuse(name) end
  end
  if is_state then
    function metatable.__newindex(state, name, value)
      if not is_field[name] then refuse(name) end
      rawset(state, name, value)
    end
  end
  return metatable
end

return guard
