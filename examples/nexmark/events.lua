-- The one feed that all queries read, as three sources. It is the file that the script's argument names, or else a
-- second of made-up events. The bounds in the queries are for a million events at 10,000 a second.
local weir = require "weir"

local events = { LONGEST_AUCTION = "400ms" }

local TYPES = {
  id = "int", name = "string(16)", city = "string(16)", state = "string(2)",
  itemName = "string(20)", description = "string(100)", initialBid = "int", reserve = "int", expires = "time(ms)",
  seller = "int", category = "int", auction = "int", bidder = "int", price = "int", channel = "string(12)",
  url = "string(84)",
}
local EXTRA = { auction = "string(540)", bid = "string(84)" }

---@return weir.Connector
local function made_up_feed()
  weir.limits { lua_memory = "64M" }
  local rows = {}
  for event in require "generate"(10000) do rows[#rows + 1] = event end
  return weir.rows(rows)
end

events.feed = arg[1] and weir.file(arg[1]) or made_up_feed()

---The events of one kind, with these fields and `dateTime`.
---@param kind "person"|"auction"|"bid"
---@param names string[]
---@return table
function events.of(kind, names)
  local fields = { dateTime = "time(ms)" }
  for _, name in ipairs(names) do fields[name] = name == "extra" and EXTRA[kind] or TYPES[name] end
  return weir.source(kind,
    { from = events.feed, where = { kind = kind }, fields = fields, time = "dateTime", lateness = "0s" })
end

---Each auction's highest bid, the earliest if there are several, soon after the auction has ended.
---@param bids table
---@param auctions table
---@return table
function events.winners(bids, auctions)
  return bids
    :asof(auctions, { on = { auction = "id" }, within = events.LONGEST_AUCTION, max_keys = 1000 })
    :filter(function(r) return r.dateTime <= r.expires end)
    :top { n = 1, order = "-price", by = "auction", max_keys = 1000, expire = events.LONGEST_AUCTION }
end

---The three ranks of price that queries 15 to 17 count by.
events.RANKS = {
  function(bid) return bid.price < 10000 end,
  function(bid) return bid.price >= 10000 and bid.price < 1000000 end,
  function(bid) return bid.price >= 1000000 end,
}

---Aggregates that count bids and, with `max_values`, different bidders and auctions: in all, and in each rank.
---@param max_values integer?
---@return table<string, weir.Aggregate>
function events.counts(max_values)
  local agg = {}
  for rank = 0, #events.RANKS do
    local prefix, where = rank == 0 and "total" or "rank" .. rank, events.RANKS[rank]
    agg[prefix .. "_bids"] = weir.count { where = where }
    for _, field in ipairs(max_values and { "bidder", "auction" } or {}) do
      agg[prefix .. "_" .. field .. "s"] = weir.count_distinct(field, { where = where, max_values = max_values })
    end
  end
  return agg
end

---@param row table of a daily window
---@return string
function events.day(row) return os.date("!%F", row.window_start // 1000) --[[@as string]] end

return events
