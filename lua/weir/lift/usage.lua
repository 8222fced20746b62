-- What a function does with one of its arguments, as far as its own bytecode shows.
--
-- An argument keeps its register for the whole function, and calls, loops and lists work on copies. So every use of it
-- is an instruction that names that register.
local bytecode = require "weir.lift.bytecode"

local usage = {}

---@class weir.Access
---@field name string
---@field is_write boolean
---@field line integer
---@field is_certain boolean up to this access, nothing can have added names to the table or replaced it

---@class weir.Usage
---@field accesses weir.Access[] the reads and writes whose key is a constant name
---@field escapes boolean the table has other uses too, so the function may keep it or look at any part of it

---The first instruction that can run after the one at `pc`, by way of loops.
---@param code weir.Instruction[]
---@param pc integer
---@return integer
local function earliest_after(code, pc)
  for at = #code, 1, -1 do
    local target = code[at].target
    if at >= pc and target and target < pc then pc = target end
  end
  return pc
end

---@param prototype weir.Prototype? nil for a C function
---@param position integer
---@return weir.Usage
function usage.of(prototype, position)
  if not prototype or position > prototype.parameter_count then
    return { accesses = {}, escapes = not prototype or prototype.is_vararg }
  end
  local register, accesses, escape = position - 1, {}, nil
  for pc, i in ipairs(prototype.code) do
    local key = i.op == "GETFIELD" and i.b == register and i.c or i.op == "SETFIELD" and i.a == register and i.b
    if key then
      table.insert(accesses, { name = prototype.constants[key], is_write = i.op == "SETFIELD", line = i.line, pc = pc })
    end
    if not escape and bytecode.mentions(prototype, i, register) > (key and 1 or 0) then escape = pc end
  end
  local certain_until = escape and earliest_after(prototype.code, escape) or #prototype.code
  for _, access in ipairs(accesses) do access.is_certain = access.pc < certain_until end
  return { accesses = accesses, escapes = escape ~= nil }
end

local WINDOW_PARTS = { start = true, stop = true, first_index = true }

---What a function does with the rows of a window. They escape unless each is used at once, as in `w[i].price`.
---@param prototype weir.Prototype? nil for a C function
---@param position integer
---@return weir.Usage
function usage.of_window_rows(prototype, position)
  if not prototype or position > prototype.parameter_count then return usage.of(prototype, position) end
  local register, accesses = position - 1, {}
  for pc, i in ipairs(prototype.code) do
    local mentions, after = bytecode.mentions(prototype, i, register), prototype.code[pc + 1]
    local is_read = mentions == 1 and i.b == register
    local name = i.op == "GETFIELD" and prototype.constants[i.c]
    local takes_row = is_read and (i.op == "GETTABLE" or i.op == "GETI")
    if takes_row and after.op == "GETFIELD" and after.a == i.a and after.b == i.a then
      table.insert(accesses, { name = prototype.constants[after.c], is_write = false, line = after.line })
    elseif mentions > 0 and not (is_read and (i.op == "LEN" or WINDOW_PARTS[name])) then
      return { accesses = {}, escapes = true }
    end
  end
  return { accesses = accesses, escapes = false }
end

return usage
