-- Usage: lua5.4 compile.lua SOURCE CHUNK_NAME OUTPUT ON|OFF
-- Writes a module's bytecode. With OFF it has no line numbers and no names of variables, which saves a quarter.
local path, chunk_name, output, keeps_lines = arg[1], arg[2], arg[3], arg[4] == "ON"
assert(_VERSION == "Lua 5.4", "weir's modules must be compiled by Lua 5.4")

-- A chunk starts with a header and the number of its upvalues. Then comes its name: one byte for its size plus one,
-- with the top bit set, and then its text.
local NAME_AT, NO_NAME = 33, 0x80

---Stripping removes a chunk's name too. weir tells its own functions from a script's by that name, so it is put back.
---@param stripped string
---@return string
local function with_name(stripped)
  assert(stripped:byte(NAME_AT) == NO_NAME)
  local name = string.char(NO_NAME + #chunk_name + 1) .. chunk_name
  return stripped:sub(1, NAME_AT - 1) .. name .. stripped:sub(NAME_AT + 1)
end

local source <close> = assert(io.open(path))
local module = assert(load(source:read "a", chunk_name))
local file = assert(io.open(output, "wb"))
assert(file:write(keeps_lines and string.dump(module) or with_name(string.dump(module, true))))
assert(file:close())
