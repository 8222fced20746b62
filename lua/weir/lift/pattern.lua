-- Takes a Lua pattern apart into the items that runtime/expression/pattern.c matches.
--
-- Which bytes a class such as `[%w_]` has is not worked out here: Lua's own matcher is asked about each byte.
local standard = require "weir.lift.standard"
local term = require "weir.lift.term"

local pattern = {}

-- MAX_CAPTURES is PATTERN_CAPTURES in C. MAX_ITEMS keeps a match far from the depth at which Lua's matcher raises.
local MAX_CAPTURES, MAX_ITEMS = 9, 100

---@class weir.PatternItem
---@field kind "text"|"run"|"through"|"greedy"|"lazy"|"open"|"close"|"frontier"|"at_end"
---@field bytes string? the text to match; or for a set, a flag for each of the 256 bytes
---@field least integer?
---@field most integer?
---@field only_other integer? if the set has every byte but one, that byte
---@field capture integer?

---@class weir.Pattern
---@field items weir.PatternItem[]
---@field capture_count integer
---@field is_anchored boolean

local REPEATS = { ["*"] = { "greedy", 0 }, ["+"] = { "greedy", 1 }, ["?"] = { "greedy", 0, 1 }, ["-"] = { "lazy", 0 } }

local function refuse_malformed() term.refuse "has a malformed pattern" end

---The last position of the class that starts at `at`: a character, an escape, or a set in brackets.
---@param text string
---@param at integer
---@return integer
local function class_end(text, at)
  local last = at + (text:sub(at, at) == "%" and 1 or 0)
  if text:sub(at, at) == "[" then
    last = at + (text:sub(at + 1, at + 1) == "^" and 2 or 1)
    repeat -- a `]` that comes first is a member
      last = last + (text:sub(last, last) == "%" and 2 or 1)
    until last > #text or text:sub(last, last) == "]"
  end
  if last > #text then refuse_malformed() end
  return last
end

---@param class string
---@return string flags, integer[] members, integer[] others
local function set_of(class)
  local whole, flags, members, others = "^" .. class .. "$", {}, {}, {}
  for byte = 0, 255 do
    local is_member = standard.find(standard.char(byte), whole)
    flags[byte + 1] = is_member and "\1" or "\0"
    table.insert(is_member and members or others, byte)
  end
  return table.concat(flags), members, others
end

---Adds a class, with the mark after it that repeats it if there is one.
---@param items weir.PatternItem[]
---@param text string
---@param at integer
---@return integer next
local function add_class(items, text, at)
  local last = class_end(text, at)
  local repeats, flags, members, others = REPEATS[text:sub(last + 1, last + 1)], set_of(text:sub(at, last))
  if repeats or #members ~= 1 then
    local kind, least, most = table.unpack(repeats or { "run", 1, 1 })
    local only_other = #others == 1 and others[1] or nil
    table.insert(items, { kind = kind, bytes = flags, least = least, most = most, only_other = only_other })
  else
    if not (items[1] and items[#items].kind == "text") then table.insert(items, { kind = "text", bytes = "" }) end
    items[#items].bytes = items[#items].bytes .. standard.char(members[1])
  end
  return last + (repeats and 2 or 1)
end

---Whether giving back a byte of the greedy item at `position` can never help the items after it to match.
---@param items weir.PatternItem[]
---@param position integer
---@return boolean
local function never_gives_back(items, position)
  local after = position + 1
  while items[after] and items[after].capture do after = after + 1 end
  local following = items[after]
  if not following or following.kind == "at_end" then return true end
  return following.kind == "text" and items[position].bytes:byte(following.bytes:byte() + 1) == 0
end

---Turns greedy items into ones that need no backtracking, where that matches the same.
---@param items weir.PatternItem[]
local function simplify(items)
  for position, item in ipairs(items) do
    if item.kind == "greedy" and never_gives_back(items, position) then item.kind = "run" end
    local after = items[position + 1]
    local runs_to_one_byte = item.kind == "run" and item.only_other and item.least == 0 and not item.most
    if runs_to_one_byte and after and after.kind == "text" then
      item.kind, after.bytes = "through", after.bytes:sub(2)
      if after.bytes == "" then table.remove(items, position + 1) end
    end
  end
end

---Gives up on the function if the pattern is malformed, or has a part that only Lua can match.
---@param text string
---@return weir.Pattern, table<integer, boolean> is_position by capture
function pattern.parse(text)
  local is_anchored = text:sub(1, 1) == "^"
  local items, open, is_position, count, at = {}, {}, {}, 0, is_anchored and 2 or 1
  while at <= #text do
    local first, two, next_at = text:sub(at, at), text:sub(at, at + 1), at + 1
    if first == "(" then
      count = count + 1
      open[#open + 1], is_position[count] = count, two == "()"
      table.insert(items, { kind = "open", capture = count })
    elseif first == ")" then
      table.insert(items, { kind = "close", capture = table.remove(open) or refuse_malformed() })
    elseif two == "$" then
      table.insert(items, { kind = "at_end" })
    elseif two == "%f" then
      if text:sub(at + 2, at + 2) ~= "[" then refuse_malformed() end
      next_at = class_end(text, at + 2) + 1
      table.insert(items, { kind = "frontier", bytes = (set_of(text:sub(at + 2, next_at - 1))) })
    elseif two:find "^%%[b%d]" then
      term.refuse("has `%s` in a pattern", two)
    else
      next_at = add_class(items, text, at)
    end
    at = next_at
  end
  if open[1] then refuse_malformed() end
  if count > MAX_CAPTURES or #items > MAX_ITEMS then term.refuse "has a very long pattern" end
  if os.setlocale(nil, "ctype") ~= "C" then term.refuse "matches a pattern in a locale other than C" end
  simplify(items)
  return { items = items, capture_count = count, is_anchored = is_anchored }, is_position
end

return pattern
