-- Watches payments and orders. Alerts and 30 s averages go to stdout; the other results are published.
local weir = require "weir"
local connectors = require "connectors"

local provinces = weir.table("provinces", {
  from = weir.columns { province_id = { 1, 2, 3, 4 }, province = { "Beijing", "Shanghai", "Zhejiang", "Sichuan" } },
  fields = { province_id = "int", province = "string" },
})

local payments = weir.source("payment", {
  from = connectors.read "payment",
  fields = { ts = "time(ms)", order_id = "int", province_id = "int", amount = "float" },
  time = "ts", lateness = "2s", idle = "5s",
})
  :join(provinces, { on = "province_id", how = "left" })

local orders = weir.source("order", {
  from = connectors.read "order",
  fields = { ts = "time(ms)", order_id = "int", items = "int" },
  time = "ts", lateness = "2s", idle = "5s",
})

local function publish(stream, name) stream:sink(name, { to = connectors.publish(name), when_full = "reject" }) end

local average = { average = weir.avg "amount", payments = weir.count() }

payments:tumble { size = "30s", by = "province", max_keys = 100, agg = average }
  :sink("averages", { times = "text" })

publish(payments:hop { size = "30s", slide = "15s", by = "province", max_keys = 100, agg = average }, "sliding")

publish(payments:over {
  range = "10s", by = "province", max_keys = 100, max_rows = 10000, agg = { province_total = weir.sum "amount" },
}, "running")

-- A payment's order comes at most 10 s before it, or 1 s after.
local function join_orders(how)
  return payments:join(orders, { on = "order_id", within = { "-10s", "1s" }, max_rows = 10000, how = how })
end

publish(join_orders "inner", "matched")

local alerts = weir.output("alerts", {})

join_orders("anti"):each(function(payment)
  alerts:send {
    alert = ("%.2f paid in %s with no order"):format(payment.amount, payment.province or "an unknown province"),
    order_id = payment.order_id,
  }
end)
