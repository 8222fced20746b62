-- `weir send`: how to read a file of records, judged by its start.
local file = require "weir.tools.infer.file"
local mistake = require "weir.mistake"
local survey_of = require "weir.tools.infer.survey"
local timing = require "weir.tools.infer.timing"

---@class weir.Send
---@field bytes string
---@field is_cut boolean
---@field needs_time boolean
---@field time string? the name of the time field, if the user gave one
local Send = {}
Send.__index = Send

---@param start weir.Send
---@return weir.Send
function Send.new(start) return setmetatable(start, Send) end

---@param columns weir.Column[]
---@param name string a column's name as `weir peek` shows it, or its path with dots
---@return weir.Column
local function column_named(columns, name)
  local names = {}
  for i, each in ipairs(columns) do
    names[i] = each.name
    if name == each.name or name == table.concat(each.path, ".") then
      if each.times or each.type == "int" or each.type == "float" then return each end
      error(("`%s` is neither a time nor a number of seconds"):format(name), 0)
    end
  end
  error(("`%s` is no field; %s"):format(name, mistake.suggest(name, names)), 0)
end

---Where a record's time is. A record with a list of readings takes the time of the first.
---@param survey weir.Survey
---@param name string?
---@return table
local function time_plan(survey, name)
  local order = timing.best(survey.columns)
  local chosen = name and column_named(survey.columns, name) or order and order.column
  if not chosen then error("--speed needs a time in the records; name its field with --time, or use --rate", 0) end
  local path, unnest = { table.unpack(chosen.path) }, survey.unnest
  if unnest and table.concat(path, "\0", 1, math.min(#path, #unnest)) == table.concat(unnest, "\0") then
    table.insert(path, #unnest + 1, 1)
  end
  return { path = path, unit = chosen.unit, format = chosen.format }
end

---@param sample weir.Sample
---@param columns weir.Column[]
---@return boolean[]
local function text_columns(sample, columns)
  local is_text, flags = {}, {}
  for _, each in ipairs(columns) do is_text[each.path[1]] = #each.values > 0 and each.type:find "^string" ~= nil end
  for position, key in ipairs(sample.keys) do flags[position] = is_text[key] or false end
  return flags
end

---See runtime/cli/send/records.c.
---@return table
function Send:reading()
  local sample = file.sample(self.bytes, self.is_cut)
  local options = sample.options
  if options.encoding then
    error(("it is not UTF-8; pipe it in through `iconv -f %s -t utf-8`"):format(options.encoding), 0)
  end
  if options.columns then error("its first line is no header, so its fields would have no names", 0) end
  local survey = survey_of(sample, { guesses = true })
  return {
    format = options.format, time = self.needs_time and time_plan(survey, self.time),
    text_columns = sample.keys and text_columns(sample, survey.columns),
  }
end

return Send
