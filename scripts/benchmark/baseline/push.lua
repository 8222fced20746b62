-- lua5.4 push.lua SCRIPT COUNT: gives that many ticks to the script's source `ticks` through the Lua module.
local weir = require "weir"

local pipeline, symbols = weir.load(arg[1]), {}
for i = 1, 1000 do symbols[i] = "S" .. i end
for i = 1, tonumber(arg[2]) do
  pipeline:push("ticks", { ts = 1700000000000 + i, symbol = symbols[i % 1000 + 1], bid = 100.5, qty = i % 1000 })
end
assert(#pipeline:finish():rejects() == 0)
