-- Values as Lua source. Whatever bytes they hold, the text is one line that Lua reads back the same, with no control
-- characters for a terminal or an editor to obey.
local literal = {}

local KEYWORDS = {}
for word in ([[and break do else elseif end false for function goto if in local nil not or repeat return then true
  until while]]):gmatch "%a+" do KEYWORDS[word] = true end

local ESCAPES = { ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t", ['"'] = '\\"', ["\\"] = "\\\\" }

-- Controls, and characters that are invisible or turn the text around.
local HIDDEN = { { 0, 0x1f }, { 0x7f, 0x9f }, { 0x61c, 0x61c }, { 0x200b, 0x200f }, { 0x2028, 0x202e },
  { 0x2060, 0x2069 }, { 0xfeff, 0xfeff } }

---@param bytes string
---@return string
local function in_hex(bytes) return (bytes:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end)) end

---@param character string one UTF-8 lead byte, and any continuation bytes after it
---@return string?
local function escape_character(character)
  if utf8.len(character) ~= 1 then return in_hex(character) end
  local code = utf8.codepoint(character)
  for _, range in ipairs(HIDDEN) do
    if code >= range[1] and code <= range[2] then return ESCAPES[character] or in_hex(character) end
  end
end

---Text with nothing in it that a terminal would obey or hide.
---@param text string
---@return string
function literal.visible(text) return (text:gsub("[^ -~][\128-\191]*", escape_character)) end

---@param text string
---@return string
function literal.text(text) return '"' .. literal.visible((text:gsub('["\\]', ESCAPES))) .. '"' end

---What stands before the `=` in a table.
---@param key string|integer
---@return string
function literal.key(key)
  if type(key) == "string" and key:find "^[%a_][%w_]*$" and not KEYWORDS[key] then return key end
  return "[" .. literal.of(key) .. "]"
end

---A table's integer keys in order, then its string keys.
---@param map table
---@return (string|integer)[]
function literal.keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b)
    if type(a) ~= type(b) then return type(a) == "number" end
    return a < b
  end)
  return keys
end

---A value as Lua source. A table with a metatable is written by its `__tostring`.
---@param value any
---@return string
function literal.of(value)
  if type(value) == "string" then return literal.text(value) end
  if type(value) ~= "table" or getmetatable(value) then return tostring(value) end
  local parts = {}
  for i, key in ipairs(literal.keys(value)) do
    parts[i] = (key == i and "" or literal.key(key) .. " = ") .. literal.of(value[key])
  end
  return #parts == 0 and "{}" or "{ " .. table.concat(parts, ", ") .. " }"
end

---Visible text, cut to at most `width` characters.
---@param text string
---@param width integer
---@return string
function literal.shorten(text, width)
  if utf8.len(text) <= width then return text end
  return text:sub(1, utf8.offset(text, math.max(width - 2, 1)) - 1) .. ("."):rep(math.min(width, 3))
end

return literal
