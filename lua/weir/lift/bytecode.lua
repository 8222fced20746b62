-- Reads what `string.dump` makes of a function. The layout and the opcodes are the same in all releases of Lua 5.4.
local bytecode = {}

---@class weir.Instruction
---@field op string
---@field a integer
---@field b integer
---@field c integer
---@field k boolean
---@field bx integer
---@field target integer? where a jump or a loop goes, if not to the next instruction
---@field line integer

---@class weir.Prototype
---@field file string
---@field line integer
---@field parameter_count integer
---@field is_vararg boolean
---@field code weir.Instruction[]
---@field constants table<integer, any> numbered from 0
---Where the enclosing function has each upvalue; `index` counts from 0.
---@field upvalues { is_register: boolean, index: integer }[]
---@field children weir.Prototype[]

local OPCODES = {}
for name in ([[
  MOVE LOADI LOADF LOADK LOADKX LOADFALSE LFALSESKIP LOADTRUE LOADNIL GETUPVAL SETUPVAL GETTABUP GETTABLE GETI GETFIELD
  SETTABUP SETTABLE SETI SETFIELD NEWTABLE SELF ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI
  ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR MMBIN MMBINI MMBINK UNM BNOT NOT LEN CONCAT CLOSE TBC JMP
  EQ LT LE EQK EQI LTI LEI GTI GEI TEST TESTSET CALL TAILCALL RETURN RETURN0 RETURN1
  FORLOOP FORPREP TFORPREP TFORCALL TFORLOOP SETLIST CLOSURE VARARG VARARGPREP EXTRAARG
]]):gmatch "%S+" do
  OPCODES[#OPCODES + 1] = name
end

local HEADER_BYTES = 32
local ABSOLUTE_LINE = -128

-- A signed operand is stored with this much added.
bytecode.BYTE_BIAS, bytecode.BX_BIAS = 0x7f, 0xffff
local JUMP_BIAS = 0xffffff

---@class weir.DumpReader
---@field dump string
---@field at integer
local Reader = {}
Reader.__index = Reader

---@param format string
---@return any
function Reader:take(format)
  local value
  value, self.at = format:unpack(self.dump, self.at)
  return value
end

---Seven bits a byte, the highest first; the last byte has its top bit set.
---@return integer
function Reader:size()
  local size = 0
  repeat
    local byte = self:take "B"
    size = size << 7 | byte & 0x7f
  until byte >= 0x80
  return size
end

---@return string?
function Reader:text()
  local size = self:size()
  return size > 0 and self:take("c" .. size - 1) or nil
end

---@param read fun(reader: weir.DumpReader, position: integer): any
---@param first integer?
---@return table
function Reader:list(read, first)
  local list = {}
  for position = 1, self:size() do list[position - 1 + (first or 1)] = read(self, position) end
  return list
end

---@param pc integer
---@return weir.Instruction
function Reader:instruction(pc)
  local word = self:take "I4"
  local op, bx = OPCODES[(word & 0x7f) + 1], word >> 15
  local jump = op == "JMP" and (word >> 7) - JUMP_BIAS or (op == "FORLOOP" or op == "TFORLOOP") and -bx
  return { op = op, a = word >> 7 & 0xff, k = bx & 1 == 1, b = word >> 16 & 0xff, c = word >> 24, bx = bx, line = 0,
           target = jump and pc + 1 + jump or nil }
end

---@return any
function Reader:constant()
  local tag = self:take "B"
  local lua_type, is_variant = tag & 0xf, tag > 0xf
  if lua_type == 1 then return is_variant end
  if lua_type == 3 then return self:take(is_variant and "n" or "j") end
  return lua_type == 4 and self:text() or nil
end

---@return table
function Reader:upvalue()
  return { is_register = self:take "B" == 1, index = self:take "B", kind = self:take "B" }
end

---@param prototype weir.Prototype
function Reader:debug_information(prototype)
  local steps = self:list(function() return self:take "b" end)
  local absolute = {}
  for _ = 1, self:size() do
    local pc = self:size() + 1
    absolute[pc] = self:size()
  end
  local line = prototype.line
  for pc, step in ipairs(steps) do
    line = step == ABSOLUTE_LINE and absolute[pc] or line + step
    prototype.code[pc].line = line
  end
  self:list(function() return { self:text(), self:size(), self:size() } end) -- locals
  self:list(self.text) -- names of upvalues
end

---@param outer_file string
---@return weir.Prototype
function Reader:prototype(outer_file)
  local source = self:text()
  local prototype = { file = source and source:match "^[@=](.*)" or outer_file, line = self:size() }
  self:size() -- the last line
  prototype.parameter_count, prototype.is_vararg = self:take "B", self:take "B" ~= 0
  self:take "B" -- the size of the frame
  prototype.code = self:list(self.instruction)
  prototype.constants = self:list(self.constant, 0)
  prototype.upvalues = self:list(self.upvalue)
  prototype.children = self:list(function() return self:prototype(prototype.file) end)
  self:debug_information(prototype)
  return prototype
end

-- Which operands are registers, if not just A. An upper-case `C` is a register unless `k` is set.
local REGISTERS = {}
for operands, ops in pairs {
  [""] = "JMP RETURN0 VARARGPREP EXTRAARG",
  ab = "MOVE GETI GETFIELD ADDI ADDK SUBK MULK MODK POWK DIVK IDIVK BANDK BORK BXORK SHRI SHLI UNM BNOT NOT LEN "
    .. "EQ LT LE TESTSET",
  abc = "GETTABLE ADD SUB MUL MOD POW DIV IDIV BAND BOR BXOR SHL SHR",
  abC = "SETTABLE SELF",
  aC = "SETI SETFIELD",
  C = "SETTABUP",
} do
  for op in ops:gmatch "%S+" do REGISTERS[op] = operands end
end

---How many times an instruction names a register.
---@param prototype weir.Prototype
---@param i weir.Instruction
---@param register integer
---@return integer
function bytecode.mentions(prototype, i, register)
  if i.op == "LOADNIL" then return register >= i.a and register <= i.a + i.b and 1 or 0 end
  local count = 0
  for operand in (REGISTERS[i.op] or "a"):gmatch "." do
    if i[operand:lower()] == register and not (operand == "C" and i.k) then count = count + 1 end
  end
  for _, upvalue in ipairs(i.op == "CLOSURE" and prototype.children[i.bx + 1].upvalues or {}) do
    if upvalue.is_register and upvalue.index == register then count = count + 1 end
  end
  return count
end

local dump, getinfo = string.dump, debug.getinfo

---@param fn function
---@return weir.Prototype? # nil for a C function
function bytecode.read(fn)
  local info = getinfo(fn, "S")
  if info.what == "C" then return nil end
  return setmetatable({ dump = dump(fn), at = HEADER_BYTES + 1 }, Reader):prototype(info.short_src)
end

return bytecode
