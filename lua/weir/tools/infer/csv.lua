-- The start of a CSV file as records, and the options of a source that reads them.
local amount = require "weir.tools.amount"
local literal = require "weir.tools.literal"
local native = require "weir.tools.native"
local records = require "weir.tools.infer.records"

local csv = {}

local MOST_FOOTER_ROWS = 5
local NOT_FINITE = { nan = true, inf = true }

---@class weir.CsvColumn
---@field key string|integer
---@field cells string[] its text in each row; "" for an empty cell
---@field width integer the bytes of its longest cell
---For "." and ",": whether all its values are numbers with that decimal mark; nil if neither fits.
---@field fits table<string, boolean>?
---@field marks table<string, true> the words for a missing value that occur in it
---@field remark string?

---@param cell string
---@return boolean
local function is_missing_mark(cell)
  return #cell <= 4 and (native.may_mean_missing(cell) or NOT_FINITE[cell:lower():match "[^-+].*"]) or false
end

---@param cell string
---@return boolean
local function is_date(cell)
  return cell:find "^%d+[-/.]%w+[-/.]%d" ~= nil and not native.number(cell, ",") or native.time(cell) ~= nil
end

---@param cell string
---@return boolean
local function is_figure(cell) return (native.number(cell, ".") or native.number(cell, ",")) ~= nil or is_date(cell) end

---A first row is data if it has figures wherever the second does, unless they are years that name the columns.
---@param listing weir.RecordListing
---@return boolean
local function lacks_header(listing)
  local figures, years = 0, 0
  for position, name in ipairs(listing.header) do
    if type(name) == "string" and is_figure(listing.records[1][position]) and not is_missing_mark(name) then
      if not is_figure(name) then return false end
      figures, years = figures + 1, years + (name:find "^[12][09]%d%d$" and 1 or 0)
    end
  end
  return figures > 0 and (figures == 1 or years < figures)
end

---Whether a row at the end has text in a column of dates, or is half empty with text in a column of numbers.
---@param row string[]
---@param model string[] a row of data to compare it with
---@return boolean
local function is_footer(row, model)
  local filled, has_text_for_number = 0, false
  for position, cell in ipairs(row) do
    local is_text = cell ~= "" and not is_figure(cell) and not is_missing_mark(cell)
    if is_text and is_date(model[position]) then return true end
    filled = filled + (cell == "" and 0 or 1)
    has_text_for_number = has_text_for_number or is_text and is_figure(model[position])
  end
  return has_text_for_number and 2 * filled <= #row
end

---Takes rows such as "Total" off the end, so that they do not turn whole columns into text.
---@param rows string[][]
---@return integer count
local function drop_footer(rows)
  local count = 0
  while count < MOST_FOOTER_ROWS and #rows > 2 do
    if not (is_footer(rows[#rows], rows[1]) and is_footer(rows[#rows], rows[2])) then break end
    rows[#rows], count = nil, count + 1
  end
  return count
end

---Such as the postcode 01234, a telephone number, or more digits than an integer holds.
---@param cell string
---@param number number
---@return boolean
local function is_code(cell, number)
  if cell:find "^0%d+$" or cell:find "^%+%d%d%d%d%d%d%d%d+$" then return true end
  return math.type(number) == "float" and cell:find "^%-?%d+$" ~= nil
end

---Sets `width`, `marks` and `fits`.
---@param column weir.CsvColumn
local function examine(column)
  local fits, numbers, odd_one = { ["."] = true, [","] = true }, 0, nil
  for _, cell in ipairs(column.cells) do
    column.width = math.max(column.width, #cell)
    local by_point = native.number(cell, ".")
    local by_comma = by_point and not cell:find "[.,]" and by_point or native.number(cell, ",")
    if not (by_point or by_comma) and cell ~= "" and is_missing_mark(cell) then
      column.marks[cell] = true
    elseif cell ~= "" then
      local is_number = (by_point or by_comma) and not is_code(cell, by_point or by_comma --[[@as number]])
      fits["."], fits[","] = fits["."] and is_number and by_point ~= nil, fits[","] and is_number and by_comma ~= nil
      numbers, odd_one = numbers + (is_number and 1 or 0), odd_one or not is_number and cell
    end
  end
  if odd_one and numbers > #column.cells / 2 then
    column.remark = "mostly numbers, but not " .. literal.shorten(literal.text(odd_one), 40)
  end
  column.fits = numbers > 0 and (fits["."] or fits[","]) and fits or nil
end

---@param column weir.CsvColumn
---@param pattern string
---@return string? cell the first cell that matches the pattern
local function first_with(column, pattern)
  for _, cell in ipairs(column.cells) do
    if cell:find(pattern) then return cell end
  end
end

---The decimal mark that the file's numbers show: nil if none, and false if both.
---@param columns weir.CsvColumn[]
---@return string|false|nil
local function shown_decimal(columns)
  local shown = {}
  for _, column in ipairs(columns) do
    local fits = column.fits
    if fits and not (fits["."] and fits[","]) then shown[fits["."] and "." or ","] = true end
  end
  if shown["."] and shown[","] then return false end
  return (next(shown))
end

---The mark by which a column's numbers are read, or nil if it stays text. In 1.234 or 1,234 the mark may set off
---decimals or thousands. Where the file does not show which, only the usual mark of its kind of CSV is read.
---@param column weir.CsvColumn
---@param shown string|false|nil
---@param delimiter string
---@return string?
local function decimal_of(column, shown, delimiter)
  if not column.fits then return nil end
  if not (column.fits["."] and column.fits[","]) then return column.fits["."] and "." or "," end
  local marked = first_with(column, "[.,]")
  if not marked or shown then return shown or "." end
  local mark, other = marked:find "%." and "." or ",", marked:find "%." and "," or "."
  if shown == false or first_with(column, "%" .. other) or mark == "," and delimiter ~= ";" then
    column.remark = ('decimals or thousands in %s? Write "float", with decimal = "," or "."'):format(literal.of(marked))
    return nil
  end
  if delimiter == ";" then
    column.remark = ('if %s means thousands, write decimal = "%s"'):format(literal.of(marked), other)
  end
  return mark
end

---Whether the mark is like the other values of a column of text, as NA is among the codes of countries.
---@param column weir.CsvColumn
---@param mark string
---@return boolean
local function may_be_value(column, mark)
  if column.fits or not column.marks[mark] then return false end
  local shape, others = "^" .. mark:gsub("%p", "%%%0"):gsub("%l", "%%l"):gsub("%u", "%%u") .. "$", 0
  for _, cell in ipairs(column.cells) do
    if cell ~= "" and not cell:find(shape) then return false end
    others = others + (cell ~= "" and cell ~= mark and 1 or 0)
  end
  return others > 0
end

---The words for a missing value in columns of numbers and dates. `missing` holds for all columns, so a word that may be
---a value in another is left out, and the numbers then stay text.
---@param columns weir.CsvColumn[]
---@return table<string, true>
local function missing_marks(columns)
  local marks = {}
  for _, column in ipairs(columns) do
    local has_figures = column.fits or next(column.marks) and is_date(first_with(column, "%d") or "")
    for _, mark in ipairs(has_figures and literal.keys(column.marks) or {}) do
      marks[mark] = true
      for _, other in ipairs(columns) do
        if may_be_value(other, mark --[[@as string]]) then
          marks[mark], column.fits = nil, nil
          column.remark = ("numbers, with missing = %s; but %s would lose that value")
            :format(literal.of(mark), literal.of(other.key))
        end
      end
    end
  end
  return marks
end

---A column is found by its name, or where that is of no use by its position. One with no name and no value is left out.
---@param header (string|integer)[]
---@param rows string[][]
---@return weir.CsvColumn[]
local function columns_of(header, rows)
  local uses, columns = {}, {}
  for _, name in ipairs(header) do uses[name] = (uses[name] or 0) + 1 end
  for position, name in ipairs(header) do
    local key = uses[name] == 1 and not tostring(name):find "\0" and name or position
    local column = { key = key, cells = {}, width = 0, marks = {} }
    for i, row in ipairs(rows) do column.cells[i] = row[position] end
    examine(column)
    columns[position] = column
  end
  return columns
end

---@param sample weir.Sample
---@param columns weir.CsvColumn[]
---@param delimiter string
local function add_records(sample, columns, delimiter)
  local marks = missing_marks(columns)
  local shown = shown_decimal(columns)
  sample.options.missing = next(marks) and literal.keys(marks)
  for i in ipairs(columns[1] and columns[1].cells or {}) do sample.records[i] = {} end
  for position, column in ipairs(columns) do
    local key, decimal = column.key, decimal_of(column, shown, delimiter)
    sample.keys[position], sample.csv_columns[key] = key, column
    if decimal and shown ~= false and first_with(column, ",") then sample.options.decimal = decimal end
    for i, cell in ipairs(type(key) == "number" and column.width == 0 and {} or column.cells) do
      local is_missing = cell == "" or marks[cell]
      sample.records[i][key] = is_missing and records.NULL or decimal and native.number(cell, decimal) or cell
    end
  end
end

---@param text string the file's text in UTF-8, without a byte-order mark
---@param is_cut boolean
---@return weir.Sample
function csv.sample(text, is_cut)
  local delimiter, header_at, data_at = native.csv_layout(text, is_cut)
  local listing, names = records.list { format = "csv", bytes = text, is_cut = is_cut }, nil
  local sample = { records = {}, is_cut = is_cut, keys = {}, csv_columns = {}, notes = {} }
  local head = header_at and text:sub(header_at, data_at - 1) or ""
  if #listing.records > 0 and lacks_header(listing) then
    local first = {}
    names = {}
    for position, cell in ipairs(listing.header) do
      names[position], first[position] = "column_" .. position, type(cell) == "string" and cell or ""
    end
    table.insert(listing.records, 1, first)
  elseif head:find "[\r\n][^\r\n]" then
    table.insert(sample.notes, "The lines under the header are taken for units, and skipped.")
  end
  local footer_rows = is_cut and 0 or drop_footer(listing.records)
  if footer_rows > 0 then
    table.insert(sample.notes,
      ("What ends the file is taken for a footer, and will be rejected: %s."):format(amount.of(footer_rows, "row")))
  end
  sample.rejects, sample.options = listing.rejects, { format = "csv", columns = names }
  add_records(sample, columns_of(names or listing.header, listing.records), delimiter)
  -- A source finds the delimiter in the header, but the header of one column has none.
  if #listing.header == 1 and sample.options.decimal then sample.options.delimiter = delimiter end
  return sample
end

return csv
