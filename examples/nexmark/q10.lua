-- Every bid, in a file for each minute. The second argument names the folder.
local events = require "events"
local weir = require "weir"

events.of("bid", { "auction", "bidder", "price", "extra" })
  :derive({ dt = "string(10)", hm = "string(5)" }, function(bid, out)
    out.dt, out.hm = os.date("!%F", bid.dateTime // 1000), os.date("!%H:%M", bid.dateTime // 1000)
  end)
  :select { "auction", "bidder", "price", "dateTime", "extra", "dt", "hm" }
  :sink("out", { to = weir.file((arg[2] or "bids") .. "/%F_%H%M.csv", { dated = true }) })
