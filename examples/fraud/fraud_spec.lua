local weir = require "weir"

local START = 1700000040000

local function column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[name] end
  return values
end

describe("the fraud pipeline", function()
  local fraud

  before_each(function()
    fraud = weir.load "examples/fraud/fraud.lua"
    fraud:push("order", { ts = START, order_id = 1, items = 2 })
    fraud:push("payment", { ts = START + 3000, order_id = 1, province_id = 2, amount = 10 })
    fraud:push("payment", { ts = START + 12000, order_id = 2, province_id = 2, amount = 30 })
    fraud:push("payment", { ts = START + 20000, order_id = 1, province_id = 2, amount = 50 })
  end)

  after_each(function() fraud:close() end)

  it("raises an alert only once no order can still come", function()
    assert.same({}, fraud:advance("payment", START + 14000):advance("order", START + 13000):take "alerts")
    assert.same({ { alert = "30.00 paid in Shanghai with no order", order_id = 2 } },
      fraud:advance("order", START + 13001):take "alerts")
  end)

  it("matches a payment with a recent order only", function()
    assert.same({ 10 }, column(fraud:finish():take "matched", "amount"))
    assert.same({ 2, 1 }, column(fraud:take "alerts", "order_id"))
  end)

  it("gives each province's averages and running totals", function()
    assert.same({ 30 }, column(fraud:finish():take "averages", "average"))
    assert.same({ 20, 30, 50 }, column(fraud:take "sliding", "average"))
    assert.same({ 10, 40, 80 }, column(fraud:take "running", "province_total"))
  end)
end)
