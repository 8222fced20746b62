-- every_step.lua, and the steps that came with format 2. The stored checkpoint of that format was made by it.
local left = require("every_step").left
local weir = require "weir"

local function save(name, stream) stream:sink(name, { to = weir.file(name .. ".out.jsonl") }) end
local function is_high(row) return (row.x or 0) > 20 end
local function is_low(row) return (row.x or 0) < -60 end

save("alarm", left:alarm { by = "k", max_keys = 40, when = is_high, hold = "30ms", clear = is_low, expire = "900ms" })
save("silence", left:alarm { by = "k", max_keys = 40, silent = "200ms" })
save("match", left:match { by = "k", max_keys = 40, within = "400ms", keep = { "n", "x" },
                           steps = { { "high", is_high }, { "low", is_low }, { "again", is_high, absent = true } } })
save("leaders", left:top { by = "k", max_keys = 40, n = 3, order = "-x", early = "250ms", expire = "700ms" })
