-- One-minute bars for each symbol: open, high, low, close, volume, and the volume-weighted average price.
local weir = require "weir"

-- Three minutes of made-up trades.
local function sample_trades()
  math.randomseed(1)
  local trades, prices, symbols = {}, { ACME = 100, BOLT = 25 }, { "ACME", "BOLT" }
  for i = 0, 719 do
    local symbol = symbols[math.random(#symbols)]
    prices[symbol] = (prices[symbol] * 100 + math.random(-5, 5) + 0.5) // 1 / 100
    trades[i + 1] = { ts = 1700000040000 + i * 250, symbol = symbol, price = prices[symbol], size = math.random(500) }
  end
  return trades
end

weir.source("trades", {
  from = weir.rows(sample_trades()),
  fields = { ts = "time(ms)", symbol = "string(8)", price = "float", size = "int" },
  time = "ts", lateness = "2s",
})
  :tumble { size = "1m", by = "symbol", max_keys = 5000, agg = {
    open = weir.first "price", high = weir.max "price", low = weir.min "price", close = weir.last "price",
    volume = weir.sum "size", vwap = weir.wavg("price", "size"),
  } }
  :select { { minute = "window_start" }, "symbol", "open", "high", "low", "close", "volume", "vwap" }
  :sink("bars", { times = "text" })
