-- A run as its metrics show it. runtime/metrics/sheet.c writes what this reads.
local run = {}

---@class weir.StepView
---@field name string
---@field kind string
---@field rows_in number?
---@field rows_out number?
---@field rejected number
---@field events table<string, number>
---@field used table<string, number>
---@field bound table<string, number>
---@field watermark_seconds number?
---@field watermark_lag_seconds number?
---@field watermark_position number?
---@field connected number? 1 or 0
---@field spool_bytes number?
---@field spool_limit_bytes number?

---@class weir.RunView
---@field version string
---@field steps weir.StepView[]
---@field rejects table<string, number>
---@field figures table<string, number> all other metrics, by their names without the common prefix

---Returns the labels, and the rest of the line.
---@param text string what follows a metric's name
---@return table<string, string>, string
local function read_labels(text)
  local labels = {}
  -- Escaped characters are first replaced by their codes, so that every quote that is left ends a value.
  local numbered = text:gsub("\\(.)", function(escaped)
    return ("\\%03d"):format((escaped == "n" and "\n" or escaped):byte())
  end)
  for name, value in numbered:gmatch '([%w_]+)="([^"]*)"' do
    labels[name] = value:gsub("\\(%d%d%d)", function(code) return string.char(tonumber(code) --[[@as integer]]) end)
  end
  return labels, text:match "%S*$"
end

---@param step weir.StepView
---@param figure string
---@param labels table<string, string>
---@param value number
local function set_figure(step, figure, labels, value)
  local key = labels.event or labels.resource
  if key and type(step[figure]) == "table" then
    step[figure][key] = value
  elseif not step[figure] then
    step[figure] = value
  end
end

---Nil unless the page is weir's.
---@param page string
---@return weir.RunView?
function run.read(page)
  local view, by_name = { steps = {}, rejects = {}, figures = {} }, {}
  for name, rest in ("\n" .. page):gmatch "\nweir_([%w_]+)([^\n]*)" do
    local labels, text = read_labels(rest)
    local value, step = tonumber(text) or 0, by_name[labels.step]
    if name == "step_info" and labels.step then
      by_name[labels.step] = { name = labels.step, kind = labels.kind or "", events = {}, used = {}, bound = {} }
      table.insert(view.steps, by_name[labels.step])
    elseif step then
      set_figure(step, (name:gsub("^step_", ""):gsub("_total$", "")), labels, value)
    elseif labels.reason then
      view.rejects[labels.reason] = value
    else
      view.version, view.figures[name] = labels.version or view.version, value
    end
  end
  return view.version and view
end

return run
