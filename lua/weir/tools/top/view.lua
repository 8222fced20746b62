-- What `weir top` shows, as lines of cells.
local amount = require "weir.tools.amount"
local layout = require "weir.tools.top.layout"
local literal = require "weir.tools.literal"
local native = require "weir.native"

local view = {}

-- By whether the terminal has UTF-8.
local LEVELS = {
  [true] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
  [false] = { "_", ".", "-", "=", "+", "*", "#", "@" },
}
local GAUGE = { [true] = { "█", "░" }, [false] = { "#", "." } }
local GAUGE_WIDTH = 8
-- These have columns of their own.
local FLOW_EVENTS = { received = true, written = true }

---@param rates number[]?
---@return weir.Cell
local function rate_cell(rates) return { rates and rates[1] and amount.count(rates[#rates]) or "" } end

---The lowest mark is used only for a rate of zero.
---@param rates number[]
---@param length integer
---@param has_utf8 boolean
---@return string
local function sparkline(rates, length, has_utf8)
  local shown, levels = table.move(rates, math.max(#rates - length + 1, 1), #rates, 1, {}), LEVELS[has_utf8]
  local peak, marks = math.max(0, table.unpack(shown)), {}
  for i, rate in ipairs(shown) do marks[i] = levels[rate > 0 and 1 + math.ceil(rate / peak * (#levels - 1)) or 1] end
  return (" "):rep(length - #marks) .. table.concat(marks)
end

---@param step weir.StepView
---@return string[] resources the names of the step's bounded resources, the fullest first
---@return number part how full that first one is, from 0 to 1
local function resources_of(step)
  local function part(name) return (step.bound[name] or 0) > 0 and step.used[name] / step.bound[name] or 0 end
  local names = {}
  for _, name in ipairs(literal.keys(step.used)) do names[#names + 1] = (step.bound[name] or 0) > 0 and name or nil end
  table.sort(names, function(a, b) return part(a) > part(b) or part(a) == part(b) and a < b end)
  return names, names[1] and math.min(part(names[1]), 1) or 0
end

---@param part number how full a resource is, from 0 to 1
---@return string
local function style_of(part) return part >= 0.9 and "bad" or part >= 0.7 and "warning" or "good" end

---@param step weir.StepView
---@param has_utf8 boolean
---@return weir.Cell percent, weir.Cell gauge, weir.Cell figures
local function use_cells(step, has_utf8)
  local names, part = resources_of(step)
  if #names == 0 then return { "" }, { "" }, { "" } end
  local style, filled = style_of(part), math.ceil(part * GAUGE_WIDTH)
  for i, name in ipairs(names) do
    names[i] = ("%s %s/%s"):format(literal.visible(name), amount.count(step.used[name]), amount.count(step.bound[name]))
  end
  return { math.floor(100 * part) .. "%", style },
    { GAUGE[has_utf8][1]:rep(filled) .. GAUGE[has_utf8][2]:rep(GAUGE_WIDTH - filled), style },
    { table.concat(names, " ") }
end

---@param step weir.StepView
---@return weir.Cell
local function watermark_cell(step)
  if step.watermark_lag_seconds then return { "" } end
  if step.watermark_seconds then return { os.date("!%F %T", math.floor(step.watermark_seconds)) --[[@as string]] } end
  return { tostring(step.watermark_position or "") }
end

---@param step weir.StepView
---@return weir.Cell
local function events_cell(step)
  local parts = {}
  for _, name in ipairs(literal.keys(step.events)) do
    local count = FLOW_EVENTS[name] and 0 or step.events[name]
    parts[#parts + 1] = count > 0 and literal.visible(tostring(name)) .. " " .. amount.count(count) or nil
  end
  return { table.concat(parts, " "), "warning" }
end

---@param bytes number?
---@return string
local function size_text(bytes) return native.size_text(math.tointeger(bytes) or 0) end

---@param step weir.StepView
---@return weir.Cell
local function link_cell(step)
  if not step.connected then return { "" } end
  return step.connected == 1 and { "up", "good" } or { "down", "bad" }
end

---@param step weir.StepView
---@return weir.Cell
local function spool_cell(step)
  if not step.spool_bytes or not step.spool_limit_bytes then return { "" } end
  local part = step.spool_bytes / step.spool_limit_bytes
  return { ("%s %d%%"):format(size_text(step.spool_bytes), math.floor(100 * part)), style_of(part) }
end

---@param top weir.Top
---@param step weir.StepView
---@param trend_length integer
---@return weir.Cell[] in the order of `new_columns`
local function step_cells(top, step, trend_length)
  local taken, given = top.rates["in " .. step.name], top.rates["out " .. step.name]
  local percent, gauge, figures = use_cells(step, top.has_utf8)
  local rejected, lag = step.rejected or 0, step.watermark_lag_seconds
  return {
    { literal.visible(step.name) }, { literal.visible(step.kind), "dim" }, rate_cell(taken), rate_cell(given),
    { trend_length > 0 and sparkline(given or taken or {}, trend_length, top.has_utf8) or "", "accent" },
    { amount.count(rejected), rejected > 0 and "bad" or "dim" }, { lag and amount.duration(lag) or "" },
    watermark_cell(step), link_cell(step), spool_cell(step), percent, gauge, figures, events_cell(step),
  }
end

---@return weir.TableColumn[]
local function new_columns()
  local columns = {
    { title = "STEP", rank = 1, least = 12 }, { title = "KIND", rank = 14 },
    { title = "IN/S", rank = 8, is_right = true }, { title = "OUT/S", rank = 2, is_right = true },
    { title = "TREND", rank = 9 }, { title = "REJECTS", rank = 3, is_right = true },
    { title = "LAG", rank = 7, is_right = true }, { title = "WATERMARK", rank = 12 },
    { title = "PEER", rank = 4 }, { title = "SPOOL", rank = 5, is_right = true },
    { title = "FULL", rank = 6, is_right = true }, { title = "", rank = 13 },
    { title = "USED/BOUND", rank = 10, least = 18 }, { title = "ALSO", rank = 11, least = 14 },
  }
  for _, column in ipairs(columns) do column.cells = {} end
  return columns
end

---The titles, then a line for each step.
---@param top weir.Top
---@param width integer
---@param has_trend boolean
---@return weir.Line[]
function view.steps(top, width, has_trend)
  if not top.run then return {} end
  local columns, trend_length = new_columns(), has_trend and math.max(8, math.min(top.HISTORY, width // 3 - 20)) or 0
  for row, step in ipairs(top.run.steps) do
    for i, cell in ipairs(step_cells(top, step, trend_length)) do columns[i].cells[row] = cell end
  end
  return layout.table(columns, width)
end

---@param top weir.Top
---@param width integer
---@return weir.Line[]
function view.heading(top, width)
  local cells, figures = { { "weir " .. literal.visible(top.address), "bold" } }, top.run and top.run.figures
  if top.problem then cells[#cells + 1] = { top.problem .. "; trying again", "bad" } end
  if not figures then return layout.wrap(cells, width) end
  local function size(name) return size_text(figures[name]) end
  cells[#cells + 1] = { "up " .. amount.duration(math.max(top.seen_at - (figures.start_time_seconds or 0), 0)) }
  cells[#cells + 1] = { "memory " .. size "memory_bytes" }
  cells[#cells + 1] = { ("Lua %s of %s"):format(size "lua_heap_bytes", size "lua_heap_limit_bytes") }
  if figures.journal_bytes then
    cells[#cells + 1] = { ("journal %s of %s"):format(size "journal_bytes", size "journal_limit_bytes") }
  end
  if figures.journal_gap == 1 then cells[#cells + 1] = { "the journal cannot be written", "bad" } end
  if figures.checkpoint_age_seconds then
    cells[#cells + 1] = { ("checkpoint %s ago"):format(amount.duration(figures.checkpoint_age_seconds)) }
  end
  if top.waits > 1 and not top.problem then cells[#cells + 1] = { "held back by an output", "warning" } end
  return layout.wrap(cells, width)
end

---@param top weir.Top
---@param width integer
---@return weir.Line[]
function view.rejects(top, width)
  if not top.run then return {} end
  local cells = { { "rejects", "bold" } }
  for _, reason in ipairs(literal.keys(top.run.rejects)) do
    local count, rate = top.run.rejects[reason], rate_cell(top.rates["reject " .. reason])[1]
    local is_rising = rate ~= "" and rate ~= "0"
    local text = ("%s %s%s"):format(literal.visible(tostring(reason)), amount.count(count),
      is_rising and (" (%s/s)"):format(rate) or "")
    cells[#cells + 1] = count > 0 and { text, is_rising and "bad" or "warning" } or nil
  end
  cells[2] = cells[2] or { "none", "dim" }
  return layout.wrap(cells, width)
end

return view
