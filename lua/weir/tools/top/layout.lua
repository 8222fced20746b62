-- Lines and tables that fit a width. A line is a list of cells, so that colours do not count towards its length.
local literal = require "weir.tools.literal"

local layout = {}

---@alias weir.Style "bold"|"dim"|"good"|"warning"|"bad"|"accent"
---@alias weir.Cell { [1]: string, [2]: weir.Style? }
---@alias weir.Line weir.Cell[]

local CODES = { bold = "1", dim = "2", good = "32", warning = "33", bad = "31", accent = "36" }
local GAP = 2

-- East Asian scripts and emoji take two columns.
local WIDE = { { 0x1100, 0x115f }, { 0x2e80, 0xa4cf }, { 0xac00, 0xd7a3 }, { 0xf900, 0xfaff }, { 0xff00, 0xff60 },
  { 0x1f300, 0x1faff }, { 0x20000, 0x3fffd } }

---@param text string
---@return integer
local function width_of(text)
  local width = 0
  for _, code in utf8.codes(text) do
    width = width + 1
    for _, range in ipairs(code >= WIDE[1][1] and WIDE or {}) do
      if code >= range[1] and code <= range[2] then width = width + 1 end
    end
  end
  return width
end

---@param text string
---@param width integer
---@return string
local function clip(text, width)
  local length, clipped = width, literal.shorten(text, width)
  while width_of(clipped) > width do
    length = length - 1
    clipped = literal.shorten(text, length)
  end
  return clipped
end

---@param line weir.Line
---@param width integer
---@param has_color boolean
---@return string
function layout.text(line, width, has_color)
  local parts = {}
  for i, cell in ipairs(line) do
    local text = clip(cell[1], width)
    width = width - width_of(text)
    parts[i] = has_color and cell[2] and ("\27[%sm%s\27[m"):format(CODES[cell[2]], text) or text
  end
  return (table.concat(parts):gsub(" +$", ""))
end

---As many cells on each line as fit.
---@param cells weir.Cell[]
---@param width integer
---@return weir.Line[]
function layout.wrap(cells, width)
  local lines, used = { { cells[1] } }, width_of(cells[1][1])
  for i = 2, #cells do
    local line, needed = lines[#lines], GAP + width_of(cells[i][1])
    if used + needed > width then
      lines[#lines + 1], used = { cells[i] }, needed - GAP
    else
      line[#line + 1], line[#line + 2], used = { (" "):rep(GAP) }, cells[i], used + needed
    end
  end
  return lines
end

---@class weir.TableColumn
---@field title string
---@field rank integer if not all columns fit, the one with the highest rank is left out first
---@field is_right boolean?
---@field least integer? the width to which it may be cut before any column is left out
---@field cells weir.Cell[]
---@field width integer?

---Sets each column's width, and returns those that stay. An empty one does not.
---@param columns weir.TableColumn[]
---@param width integer
---@return weir.TableColumn[]
local function fit(columns, width)
  local ranked, wanted, kept = table.move(columns, 1, #columns, 1, {}), {}, {}
  table.sort(ranked, function(a, b) return a.rank < b.rank end)
  for _, column in ipairs(ranked) do
    local widest = 0
    for _, cell in ipairs(column.cells) do widest = math.max(widest, width_of(cell[1])) end
    wanted[column] = math.max(widest, #column.title)
    local least = math.min(wanted[column], column.least or wanted[column])
    if widest > 0 and (least <= width or column.rank == 1) then column.width, width = least, width - least - GAP end
  end
  for _, column in ipairs(ranked) do
    local extra = column.width and math.max(math.min(wanted[column] - column.width, width + GAP), 0)
    if extra then column.width, width = column.width + extra, width - extra end
  end
  for _, column in ipairs(columns) do kept[#kept + 1] = column.width and column or nil end
  return kept
end

---The titles, then a line for each row.
---@param columns weir.TableColumn[]
---@param width integer
---@return weir.Line[]
function layout.table(columns, width)
  local lines, kept = {}, fit(columns, width)
  for row = 0, #columns[1].cells do
    local line = {}
    for i, column in ipairs(kept) do
      local cell = column.cells[row] or { column.title, "bold" }
      local text = clip(cell[1], column.width)
      local padding = (" "):rep(column.width - width_of(text))
      if i > 1 then line[#line + 1] = { (" "):rep(GAP) } end
      line[#line + 1] = { column.is_right and padding .. text or text .. (i < #kept and padding or ""), cell[2] }
    end
    lines[row + 1] = line
  end
  return lines
end

return layout
