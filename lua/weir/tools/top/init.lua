-- `weir top`: keeps the rates from one look at a run to the next, and puts its view on a screen.
local layout = require "weir.tools.top.layout"
local run = require "weir.tools.top.run"
local view = require "weir.tools.top.view"

---@class weir.Top
---@field address string
---@field has_color boolean
---@field has_utf8 boolean
---@field run weir.RunView? the run's metrics at the last successful look
---@field problem string? why the last look failed
---@field seen_at number when that look was, in seconds since 1970
---@field counted_at integer? when `counts` were taken, on the steady clock
---@field counts table<string, number>
---The recent rates, newest last, under the keys "in STEP", "out STEP" and "reject REASON".
---@field rates table<string, number[]>
---@field waits integer how many looks in a row have found the run waiting for an output
---@field first_row integer
local Top = { HISTORY = 40 }
Top.__index = Top

---@param options { address: string, has_color: boolean, has_utf8: boolean }
---@return weir.Top
function Top.new(options)
  return setmetatable({
    address = options.address, has_color = options.has_color, has_utf8 = options.has_utf8,
    seen_at = 0, counts = {}, rates = {}, waits = 0, first_row = 1,
  }, Top)
end

---@param seen weir.RunView
---@return table<string, number>
local function counts_of(seen)
  local counts = {}
  for _, step in ipairs(seen.steps) do
    counts["in " .. step.name] = step.rows_in or step.events.received
    counts["out " .. step.name] = step.rows_out or step.events.written
  end
  for reason, count in pairs(seen.rejects) do counts["reject " .. reason] = count end
  return counts
end

---A count that is new, or has fallen with a restart or a reload, gives no rate until the next look.
---@param counts table<string, number>
---@param now integer
function Top:add_rates(counts, now)
  local rates = {}
  for key, count in pairs(counts) do
    local history, before = self.rates[key] or {}, self.counts[key]
    if before and count >= before then history[#history + 1] = (count - before) * 1e9 / (now - self.counted_at) end
    if #history > Top.HISTORY then table.remove(history, 1) end
    rates[key] = history
  end
  self.rates, self.counts, self.counted_at = rates, counts, now
end

---@param news { page: string?, problem: string?, steady: integer, wall: integer }
function Top:update(news)
  local seen = news.page and run.read(news.page)
  self.problem = not seen and (news.problem or "no run's metrics are there yet") or nil
  if not seen then
    self.rates, self.counts = {}, {}
    return
  end
  if self.run and self.run.figures.start_time_seconds ~= seen.figures.start_time_seconds then self.counts = {} end
  self:add_rates(counts_of(seen), news.steady)
  self.run, self.seen_at, self.waits = seen, news.wall / 1e9, seen.figures.waiting == 1 and self.waits + 1 or 0
end

function Top:require_run()
  if self.problem then error(("%s: %s; is there a run with that --metrics?"):format(self.address, self.problem), 0) end
end

---The parts, with an empty line between each two.
---@param parts weir.Line[][]
---@param width integer
---@param has_color boolean
---@return string[]
local function texts_of(parts, width, has_color)
  local texts = {}
  for i, lines in ipairs(parts) do
    if i > 1 then texts[#texts + 1] = "" end
    for _, line in ipairs(lines) do texts[#texts + 1] = layout.text(line, width, has_color) end
  end
  return texts
end

---@param size { width: integer }
---@return string
function Top:plain(size)
  self:require_run()
  local width = size.width
  local parts = { view.heading(self, width), view.steps(self, width, false), view.rejects(self, width) }
  return table.concat(texts_of(parts, width, false), "\n") .. "\n"
end

---The titles, as many steps as there is room for, and a line that says which those are.
---@param lines weir.Line[]
---@param room integer
---@param scroll integer
---@return weir.Line[]
function Top:scrolled(lines, room, scroll)
  if #lines <= room or #lines < 2 then return lines end
  local count, shown = #lines - 1, math.max(room - 2, 1)
  self.first_row = math.max(1, math.min(self.first_row + scroll, count - shown + 1))
  local kept = table.move(lines, self.first_row + 1, self.first_row + shown, 2, { lines[1] })
  local place = ("%d-%d of %d; j and k scroll"):format(self.first_row, self.first_row + shown - 1, count)
  kept[#kept + 1] = { { place, "dim" } }
  return kept
end

---Draws over the last frame, so that nothing flickers.
---@param size { width: integer, height: integer, scroll: integer }
---@return string
function Top:screen(size)
  local heading, rejects = view.heading(self, size.width), view.rejects(self, size.width)
  local steps = self:scrolled(view.steps(self, size.width, true), size.height - #heading - #rejects - 2, size.scroll)
  local texts = texts_of({ heading, steps, rejects }, size.width, self.has_color)
  local parts = {}
  for row = 1, size.height do parts[row] = ("\27[%dH\27[K%s"):format(row, texts[row] or "") end
  return table.concat(parts)
end

return Top
