-- Makes a wrong name in a row a mistake where the bytecode shows it, and an error where it only shows in a call.
-- A missing value stays nil.
local fields = require "weir.fields"
local mistake = require "weir.mistake"

local guard = {}

-- The argument that a function writes its results to, by role, and what its fields are called in messages.
local WRITTEN = {
  scan = { position = 1, noun = "field of the state" },
  fill = { position = 2, noun = "new field of this :derive" },
}

---@param declared weir.Declared
---@return integer? position which argument the function may write to: a scan's state, or `out`
function guard.written_argument(declared) return WRITTEN[declared.role] and WRITTEN[declared.role].position end

---@param declared weir.Declared
---@param position integer?
---@return boolean
function guard.is_written(declared, position)
  return position ~= nil and position == guard.written_argument(declared)
end

---@param name any
---@param declared weir.Declared
---@param position integer which of the function's arguments
---@return string
function guard.message(name, declared, position)
  local list = declared.rows[position]
  local noun = guard.is_written(declared, position) and WRITTEN[declared.role].noun or "field"
  return ("`%s` is no %s; %s"):format(tostring(name), noun, mistake.suggest(name, fields.names(list)))
end

---@param file string
---@param accesses weir.Access[]
---@param declared weir.Declared
---@param position integer which of the function's arguments
function guard.check(file, accesses, declared, position)
  local list, is_added = declared.rows[position], {}
  for _, access in ipairs(accesses) do
    if access.is_write and not guard.is_written(declared, position) then is_added[access.name] = true end
  end
  for _, access in ipairs(accesses) do
    if access.is_certain and not is_added[access.name] and not fields.find(list, access.name) then
      local message = guard.message(access.name, declared, position)
      mistake.at(("%s:%d"):format(file, access.line), mistake.raise, "%s", message)
    end
  end
end

---An argument that is written takes no new names either.
---@param declared weir.Declared
---@param position integer which of the function's arguments
---@return metatable
function guard.metatable(declared, position)
  local error, rawset, type = error, rawset, type
  local is_field = {}
  for _, field in ipairs(declared.rows[position]) do is_field[field.name] = true end

  -- The same mistake tends to come with every row, and the search for the nearest name is slow.
  local last_name, last_message
  local function refuse(name)
    if name ~= last_name or not last_message then
      last_name, last_message = name, guard.message(name, declared, position)
    end
    error(last_message, 3)
  end

  local metatable = {}
  function metatable.__index(_, name)
    if not is_field[name] and type(name) == "string" then refuse(name) end
  end
  if guard.is_written(declared, position) then
    function metatable.__newindex(state, name, value)
      if not is_field[name] then refuse(name) end
      rawset(state, name, value)
    end
  end
  return metatable
end

return guard
