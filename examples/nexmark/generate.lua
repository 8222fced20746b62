-- Makes up the events of an auction site, 10,000 a second: of every 50, one is a person, three are auctions and the
-- rest are bids. `lua5.4 generate.lua COUNT > events.jsonl` writes them as JSON Lines; `require` gives the function.
local START = 1735689599500 -- half a second before 2025, so that a day ends
local STATES = { "AZ", "CA", "ID", "NV", "OR", "WA" }
local CHANNELS = { "Apple", "Baidu", "Facebook", "Google" }

local random = math.random

---@param length integer
---@return string
local function letters(length)
  local codes = {}
  for i = 1, length do codes[i] = random(97, 122) end
  return string.char(table.unpack(codes))
end

---From 1 to a million dollars, in cents, with as many small prices as large ones.
---@return integer
local function price() return math.floor(10 ^ (2 + 6 * random())) end

---One of the `span` newest of `count`, and half of the time the same one as for a while.
---@param count integer
---@param span integer
---@return integer
local function recent(count, span)
  return random(2) == 1 and math.max(count - count % 50, 1) or random(math.max(count - span, 1), count)
end

---@param id integer
---@return table
local function person(id)
  return { kind = "person", id = id, name = letters(12), city = letters(8), state = STATES[random(#STATES)] }
end

---@param id integer
---@param people integer
---@param now integer
---@return table
local function auction(id, people, now)
  local initial = price()
  return { kind = "auction", id = id, itemName = letters(15), description = letters(60), initialBid = initial,
           reserve = initial + price(), expires = now + random(300), seller = recent(people, 1000),
           category = random(10, 14), extra = letters(300) }
end

---@param auctions integer
---@param people integer
---@return table
local function bid(auctions, people)
  local url = ("https://shop.example/%s/%s/%s/item?q=1"):format(letters(4), letters(3), letters(5))
  local channel = random(-999, 999)
  return { kind = "bid", auction = recent(auctions, 100), bidder = recent(people, 1000), price = price(),
           channel = CHANNELS[channel < 0 and channel % 4 + 1] or ("channel-" .. channel),
           url = channel % 10 > 0 and url .. "&channel_id=" .. math.abs(channel) or url, extra = letters(60) }
end

---@param count integer
---@return fun(): table? next_event
local function generate(count)
  math.randomseed(1)
  local number, people, auctions = -1, 0, 0
  return function()
    number = number + 1
    if number == count then return nil end
    local place, now = number % 50, START + number // 10
    people, auctions = people + (place == 0 and 1 or 0), auctions + (place >= 1 and place <= 3 and 1 or 0)
    local event = place == 0 and person(people) or place <= 3 and auction(auctions, people, now)
      or bid(auctions, people)
    event.dateTime = now
    return event
  end
end

local count = math.tointeger((...))
if not count then return generate end
for event in generate(count) do
  local members = {}
  for name, value in pairs(event) do members[#members + 1] = ("%q:%q"):format(name, value) end
  table.sort(members)
  print("{" .. table.concat(members, ",") .. "}")
end
