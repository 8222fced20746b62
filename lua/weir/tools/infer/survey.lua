-- Records of any shape, as the columns of one table.
local column = require "weir.tools.infer.column"
local dates = require "weir.tools.infer.dates"
local literal = require "weir.tools.literal"
local records = require "weir.tools.infer.records"
local script = require "weir.tools.infer.script"
local times = require "weir.tools.infer.times"

-- A map that is keyed by its data would give columns without end.
local MOST_COLUMNS = 200
-- A list up to this long, such as a point, is a column for each item.
local LONGEST_TUPLE = 4
local SHORTEST_WRAPPED_LIST = 10

local LABEL_ENDINGS = {
  "id", "name", "device", "sensor", "serial", "eui", "mac", "site", "station", "symbol", "seq", "version",
}

---@class weir.Survey
---@field columns weir.Column[]
---@field unnest weir.FieldPath?
---@field notes string[]

---All that was seen at one place.
---@class weir.Place
---@field values any[] the scalars
---@field nests table[] the lists and maps
---@field holders integer[] for each of `nests`, the number of the row that it came from
---@field empties integer
---@field longest_blank integer the bytes of the longest blank text, which counts as missing but needs room in a string

---@return weir.Place
local function new_place() return { values = {}, nests = {}, holders = {}, empties = 0, longest_blank = 0 } end

---@param place weir.Place
---@param value any
---@param row integer
local function add(place, value, row)
  if records.is_nested(value) then
    place.nests[#place.nests + 1], place.holders[#place.holders + 1] = value, row
  elseif value == records.EMPTY then
    place.empties = place.empties + 1
  elseif type(value) == "string" and value:find "^%s*$" then
    place.longest_blank = math.max(place.longest_blank, #value)
  elseif value ~= records.NULL then
    place.values[#place.values + 1] = value
  end
end

---@param place weir.Place
---@return any[]
local function all_at(place)
  if #place.nests + place.empties == 0 then return place.values end
  local all = table.move(place.nests, 1, #place.nests, 1, {})
  table.move(place.values, 1, #place.values, #all + 1, all)
  for _ = 1, place.empties do all[#all + 1] = records.EMPTY end
  return all
end

---@param place weir.Place
---@return table<string|integer, weir.Place>
local function children_of(place)
  local children = {}
  for i, nest in ipairs(place.nests) do
    for key, value in pairs(nest) do
      children[key] = children[key] or new_place()
      add(children[key], value, place.holders[i])
    end
  end
  return children
end

---The items of all lists at a place, each as a row of its own, and the rows that they came from.
---@param place weir.Place
---@return weir.Place, integer[] holders, integer longest
local function items_of(place)
  local items, holders, longest = new_place(), {}, 0
  for i, nest in ipairs(place.nests) do
    longest = math.max(longest, #nest)
    for _, item in ipairs(nest) do
      holders[#holders + 1] = place.holders[i]
      add(items, item, #holders)
    end
  end
  return items, holders, longest
end

---@param path weir.FieldPath
---@param key string|integer
---@return weir.FieldPath
local function extend(path, key)
  local longer = { table.unpack(path) }
  longer[#longer + 1] = key
  return longer
end

---@param path weir.FieldPath
---@param first integer the position in `path` at which the name starts
---@return string
local function name_of(path, first)
  local joined = table.concat(path, "_", first)
  if joined:find "^[%a_][%w_]*$" then return joined end
  local kept = literal.visible(joined) == joined and "[^%w\128-\255]+" or "%W+"
  local name = joined:gsub(kept, "_"):match "^_?(.-)_?$"
  return name == "" and "field" or name:find "^%d" and "field_" .. name or name
end

---@class weir.List
---@field path weir.FieldPath
---@field place weir.Place
---@field items weir.Place
---@field holders integer[] for each item, the number of its row
---@field can_unnest boolean
---@field is_optional boolean

---The rows that columns are being collected from: the records, or the items of the list that is unnested.
---@class weir.Rows
---@field count integer
---@field depth integer the length of the path to these rows; 0 for the records
---@field arrivals integer[]?
---@field columns weir.Column[]
---@field lists weir.List[]

---@param rows weir.Rows
---@param place weir.Place
---@param path weir.FieldPath
local function collect(rows, place, path)
  local items, holders, longest = items_of(place)
  if #path > rows.depth and (longest > LONGEST_TUPLE or #items.nests > 0) then
    local is_in_all = #place.nests + place.empties == rows.count
    for _, nest in ipairs(place.nests) do is_in_all = is_in_all and #nest > 0 end
    local can_unnest = is_in_all and #items.nests > 0 and #items.nests[1] == 0
    rows.lists[#rows.lists + 1] = {
      path = path, place = place, items = items, holders = holders, can_unnest = can_unnest,
      is_optional = #place.nests + #place.values + place.empties < rows.count,
    }
    return
  end
  local is_scalar = #place.nests + place.empties == 0
  if #path > rows.depth and (is_scalar or #place.values > 0) then
    local values = all_at(place)
    rows.columns[#rows.columns + 1] = {
      name = name_of(path, rows.depth + 1), path = path, values = values, is_optional = #values < rows.count,
      arrivals = rows.arrivals, longest_blank = place.longest_blank,
    }
    return
  end
  local children = children_of(place)
  for _, key in ipairs(literal.keys(children)) do collect(rows, children[key], extend(path, key)) end
end

---Whether a column only identifies the record's sender or time, so that repeating it does no harm.
---@param each weir.Column
---@return boolean
local function is_label(each)
  local name, first = each.name:lower(), each.values[1]
  if dates.is_named_as_time(each.name) or first and dates.of_text({ first })[1] then return true end
  for _, word in ipairs(LABEL_ENDINGS) do
    if name:find(word .. "$") then return true end
  end
  for _, value in ipairs(each.values) do
    if type(value) ~= "string" or value ~= first then return false end
  end
  return true
end

---Unnesting repeats the rest of a record for each item, and a reading there would then count several times. So it is
---done only where the list is all that the record reports, or where one document wraps a long list.
---@param rows weir.Rows
---@param list weir.List
---@return boolean
local function is_batch(rows, list)
  if rows.count == 1 and #list.holders >= SHORTEST_WRAPPED_LIST then return true end
  for _, each in ipairs(rows.columns) do
    if not is_label(each) then return false end
  end
  return #rows.lists == 1
end

---Of the lists of maps that every record has, the one with the most items.
---@param rows weir.Rows
---@param guesses boolean?
---@return weir.List?
local function list_to_unnest(rows, guesses)
  local best
  for _, list in ipairs(rows.lists) do
    if list.can_unnest and #list.holders > (best and #best.holders or 0) then best = list end
  end
  return best and (guesses or is_batch(rows, best)) and best or nil
end

---A list that is not unnested is one field.
---@param list weir.List
---@param is_cut boolean
---@return weir.Column
local function column_of_list(list, is_cut)
  local made = { name = name_of(list.path, 1), path = list.path, values = all_at(list.place),
                 is_optional = list.is_optional, longest_blank = list.place.longest_blank }
  made.remark = ("a list; unnest = %s gives a row for each item, with the other fields repeated")
    :format(literal.of(script.path(list.path)))
  column.set_any(made, is_cut)
  return made
end

---@param rows weir.Rows
---@param list weir.List
local function unnest(rows, list)
  local arrivals = rows.arrivals and {}
  for i, holder in ipairs(arrivals and list.holders or {}) do arrivals[i] = rows.arrivals[holder] end
  local item_rows = {
    count = #list.holders, depth = #list.path, arrivals = arrivals, columns = rows.columns, lists = rows.lists,
  }
  collect(item_rows, list.items, list.path)
end

---@param survey weir.Survey
local function drop_rarest(survey)
  local columns, ranks = survey.columns, {}
  if #columns <= MOST_COLUMNS then return end
  for rank, each in ipairs(columns) do ranks[each] = rank end
  table.sort(columns, function(a, b) return #a.values > #b.values or #a.values == #b.values and ranks[a] < ranks[b] end)
  table.insert(survey.notes, ("Only the %d commonest of %d fields are listed."):format(MOST_COLUMNS, #columns))
  survey.columns = table.move(columns, 1, MOST_COLUMNS, 1, {})
end

---A column that has its name from its key keeps it.
---@param columns weir.Column[]
local function make_names_unique(columns)
  local owners = {}
  for _, each in ipairs(columns) do
    if each.path and #each.path == 1 and each.path[1] == each.name then owners[each.name] = each end
  end
  for _, each in ipairs(columns) do
    local name, number = each.name, 1
    while (owners[name] or each) ~= each do
      number = number + 1
      name = each.name .. "_" .. number
    end
    each.name, owners[name] = name, each
  end
end

---@param columns weir.Column[]
---@param sample weir.Sample
---@return weir.Column[]
local function in_order_of_file(columns, sample)
  local by_key, ordered = {}, {}
  for _, each in ipairs(sample.keys and columns or {}) do by_key[each.path[1]] = each end
  for _, key in ipairs(sample.keys or {}) do ordered[#ordered + 1] = by_key[key] end
  return sample.keys and ordered or columns
end

---@class weir.SurveyOptions
---@field extras weir.Column[]? columns that come from the message rather than the record
---Only the records' times are wanted, so a doubtful column is read the likeliest way, not the safest.
---@field guesses boolean?

---@param sample weir.Sample
---@param options weir.SurveyOptions?
---@return weir.Survey
return function(sample, options)
  local root, extras, guesses = new_place(), options and options.extras or {}, options and options.guesses
  for row, record in ipairs(sample.records) do add(root, record, row) end
  local rows = { count = #sample.records, depth = 0, arrivals = sample.arrivals, columns = {}, lists = {} }
  collect(rows, root, {})
  local unnested = list_to_unnest(rows, guesses)
  if unnested then unnest(rows, unnested) end
  local survey = { columns = rows.columns, unnest = unnested and unnested.path, notes = sample.notes or {} }
  for _, list in ipairs(rows.lists) do
    if list ~= unnested then table.insert(survey.columns, column_of_list(list, sample.is_cut)) end
  end
  drop_rarest(survey)
  local columns = survey.columns
  table.move(extras, 1, #extras, #columns + 1, columns)
  for _, each in ipairs(columns) do
    each.csv = sample.csv_columns and sample.csv_columns[each.path[1]]
    if not each.remark then column.infer(each, sample.is_cut) end
  end
  local joined = guesses and {} or times.of_parts(in_order_of_file(columns, sample), sample.is_cut)
  table.move(joined, 1, #joined, #columns + 1, columns)
  times.settle_numbers(columns, guesses)
  make_names_unique(columns)
  return survey
end
