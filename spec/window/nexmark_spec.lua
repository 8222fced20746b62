-- The Nexmark examples, on the feed that their generator writes.
local support = require "spec.support"

local HERE = support.root .. "/examples/nexmark/"

describe("Nexmark", function()
  local feed = support.execute { "lua5.4", HERE .. "generate.lua", "6000" }.stdout
  local bids, auctions = {}, {}
  for _, event in ipairs(support.json.decode_lines(feed)) do
    if event.kind == "bid" then bids[#bids + 1] = event end
    if event.kind == "auction" then auctions[event.id] = event end
  end

  local function run(number)
    local result = support.weir({ "run", HERE .. "q" .. number .. ".lua", "--", "events.jsonl", "." },
      { files = { ["events.jsonl"] = feed } })
    assert(result.status == 0, result:describe())
    return result
  end

  it("has a result for every query", function()
    for number = 0, 22 do
      local result = run(number)
      assert(#(number == 10 and result.folder:read "2025-01-01_0000.csv" or result.stdout) > 0, "q" .. number)
    end
  end)

  it("runs on made-up events with no argument", function()
    assert(#support.weir { "run", HERE .. "q5.lua" }.rows > 0)
  end)

  it("query 9 gives each auction's first highest bid", function()
    local expected, actual = {}, {}
    for _, bid in ipairs(bids) do
      local best = expected[bid.auction]
      if bid.dateTime <= auctions[bid.auction].expires and (not best or bid.price > best.price) then
        expected[bid.auction] = { price = bid.price, bidder = bid.bidder, seller = auctions[bid.auction].seller }
      end
    end
    for _, row in ipairs(run(9).rows) do
      actual[row.id] = { price = row.price, bidder = row.bidder, seller = row.seller }
    end
    assert.same(expected, actual)
  end)

  it("query 15 counts each day's different bidders in a rank", function()
    local seen, expected, actual = {}, {}, {}
    for _, bid in ipairs(bids) do
      local day = os.date("!%F", bid.dateTime // 1000)
      if bid.price < 10000 and not seen[day .. bid.bidder] then
        seen[day .. bid.bidder], expected[day] = true, (expected[day] or 0) + 1
      end
    end
    for _, row in ipairs(run(15).rows) do actual[row.day] = row.rank1_bidders end
    assert.same(expected, actual)
  end)
end)
