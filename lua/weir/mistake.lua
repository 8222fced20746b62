-- Mistakes in a script: each names the script's file and line and, where it can, the nearest right name.
local mistake = {}

-- The declaring API lives in the folder of this file, or under the same prefix when it is compiled in.
local OWN_SOURCE = debug.getinfo(1, "S").source:gsub("mistake%.lua$", "")

---@type string?
local pinned

---The place in the user's script that is being declared, as "file:line".
---@param thread thread? the coroutine to look at; by default the running one
---@return string
function mistake.where(thread)
  if pinned and not thread then return pinned end
  for level = 0, math.maxinteger do
    local frame = debug.getinfo(thread or coroutine.running(), level, "Sl")
    if not frame then break end
    if frame.currentline > 0 and frame.source:sub(1, #OWN_SOURCE) ~= OWN_SOURCE then
      return ("%s:%d"):format(frame.source:match "^@(.*)" or frame.short_src, frame.currentline)
    end
  end
  return "script"
end

---Calls `fn`, blaming `where` for any mistake in it.
---@param where string
---@param fn function
---@return any ...
function mistake.at(where, fn, ...)
  local outer = pinned
  local _ <close> = setmetatable({}, { __close = function() pinned = outer end })
  pinned = where
  return fn(...)
end

---@param format string
function mistake.raise(format, ...)
  error(mistake.where() .. ": " .. format:format(...), 0)
end

---A value as a message shows it.
---@param value any
---@return string
function mistake.show(value)
  if type(value) == "string" then return '"' .. value .. '"' end
  if type(value) == "table" or type(value) == "function" then return "a " .. type(value) end
  return tostring(value)
end

---The edits that turn one word into the other, a swap of neighbours being one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local before, above = {}, {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, above = above, row
  end
  return above[#b]
end

-- What other systems call things, where the nearest spelling would mean something else.
local SYNONYMS = { mean = "avg", average = "avg", std = "stddev", sd = "stddev", var = "variance", lag = "previous",
                   percentile = "quantile", map = "derive", where = "filter", key = "by", double = "float",
                   number = "float", integer = "int", text = "string", boolean = "bool" }

---The end of a message about a wrong name: the nearest right one or, if none is near, all of them.
---@param name any
---@param names string[]
---@return string
function mistake.suggest(name, names)
  local wanted = tostring(name):lower():sub(1, 64)
  local nearest, least = nil, math.max(2, #wanted // 2) + 1
  for _, candidate in ipairs(names) do
    local edits = distance(wanted, candidate:lower())
    if #wanted > 2 and candidate:lower():find(wanted, 1, true) then edits = math.min(edits, 2) end
    if candidate == SYNONYMS[wanted] then edits = 0 end
    if edits < least and edits < math.max(#wanted, #candidate) then nearest, least = candidate, edits end
  end
  if nearest then return ("did you mean `%s`?"):format(nearest) end
  return #names == 0 and "there are none" or "choose from " .. table.concat(names, ", ")
end

---A table's string keys, sorted.
---@param map table
---@return string[]
function mistake.names(map)
  local names = {}
  for name in pairs(map) do
    if type(name) == "string" then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---@param noun string such as "field" or "option of :over"
---@param name any
---@param names string[]
function mistake.unknown(noun, name, names)
  mistake.raise("`%s` is no %s; %s", tostring(name), noun, mistake.suggest(name, names))
end

return mistake
