-- lua5.4 plain.lua FILE.jsonl: the `rows` job as a Lua user would write it without weir. Prints its count of results.
local decode = require("cjson").decode

local WINDOW_ROWS <const> = 1000
local RING <const> = 1024

local function new_deque() return { head = 0, tail = -1, values = {}, positions = {} } end

-- A deque holds the window's candidates for its least value, rising from head to tail.
local function slide_least(deque, at, value)
  local values, positions, tail = deque.values, deque.positions, deque.tail
  while tail >= deque.head and values[tail % RING + 1] >= value do tail = tail - 1 end
  tail = tail + 1
  values[tail % RING + 1], positions[tail % RING + 1], deque.tail = value, at, tail
  if at - positions[deque.head % RING + 1] >= WINDOW_ROWS then deque.head = deque.head + 1 end
  return values[deque.head % RING + 1]
end

local windows, results = {}, 0
for line in io.lines(arg[1]) do
  local tick = decode(line)
  local window = windows[tick.symbol]
  if not window then
    window = { seen = 0, sum = 0, values = {}, low = new_deque(), high = new_deque() }
    windows[tick.symbol] = window
  end
  local at, bid = window.seen, tick.bid
  local slot = at % WINDOW_ROWS + 1
  window.sum, window.values[slot], window.seen = window.sum + bid - (window.values[slot] or 0), bid, at + 1
  local low, high = slide_least(window.low, at, bid), -slide_least(window.high, at, -bid)
  if bid > window.sum / math.min(at + 1, WINDOW_ROWS) * 1.02 and high - low > 0.505 then results = results + 1 end
end
print(results)
