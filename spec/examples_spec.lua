-- Runs each example as its reader would, on the data that it makes up.
local peers = require "spec.connector.peers"
local support = require "spec.support"

local function example(name) return support.root .. "/examples/" .. name end

local function rows_of(name)
  local run = support.weir { "run", example(name) }
  assert.equal(0, run.status, run.stderr)
  return run.rows
end

local function start(name, ...) return support.spawn { support.binary, "run", example(name), "--", ... } end

local function having(field, rows)
  local found = {}
  for _, row in ipairs(rows) do found[#found + 1] = row[field] ~= nil and row or nil end
  return found
end

describe("the example", function()
  it("bars gives a consistent bar for each symbol and minute", function()
    local bars = rows_of "bars.lua"
    assert.equal(6, #bars)
    for _, bar in ipairs(bars) do
      assert.is_true(bar.low <= math.min(bar.open, bar.close, bar.vwap))
      assert.is_true(bar.high >= math.max(bar.open, bar.close, bar.vwap))
    end
  end)

  it("dead_sensor reports the pump's silence and its return", function()
    assert.rows({
      { at = "2023-11-14T22:17:50Z", sensor = "pump", silent = true },
      { at = "2023-11-14T22:20:00Z", sensor = "pump", silent = false },
    }, rows_of "dead_sensor.lua")
  end)

  it("hysteresis switches once each way for each hot spell", function()
    local states = {}
    for i, row in ipairs(rows_of "hysteresis.lua") do states[i] = row.active end
    assert.same({ true, false, true, false }, states)
  end)

  it("energy counts 23 hours on the day that the clocks go forward", function()
    local kwh = { freezer = {}, heater = {} }
    for _, day in ipairs(rows_of "energy.lua") do table.insert(kwh[day.meter], day.kwh) end
    assert.rows({ { 6.0, 5.75, 6.0 }, { 7.0, 7.0, 7.0 } }, { kwh.freezer, kwh.heater })
  end)

  it("hot_spot follows the patch and passes over the stuck pixel", function()
    local places = {}
    for i, spot in ipairs(rows_of "hot_spot.lua") do places[i] = { spot.frame, spot.x, spot.y } end
    assert.rows({ { 3, 12.0, 10.0 }, { 4, 16.0, 10.0 }, { 5, 20.0, 10.0 } }, places)
  end)

  it("spikes raises alerts from its live feed", function()
    local ticks, spikes = support.endpoint(), support.endpoint()
    local watch = start("spikes/watch.lua", spikes)
    local pipeline = start("spikes/spikes.lua", ticks, spikes)
    start("spikes/feed.lua", ticks)
    watch:wait_for "above its mean"
    assert.equal(0, pipeline:stop().status, pipeline.stderr)
  end)

  local function expect_fraud_results(...)
    local run = support.spawn({ example "fraud/run", ... }, { env = { WEIR = support.binary } })
    support.defer(function() run:stop() end) -- Unlike a kill, this lets it stop what it started.
    run:wait_until(function() return #having("alert", run.rows) >= 2 and #having("average", run.rows) >= 4 end)
    assert.rows({
      { alert = "419.00 paid in Beijing with no order", order_id = 100 },
      { alert = "338.00 paid in Beijing with no order", order_id = 200 },
    }, { table.unpack(having("alert", run.rows), 1, 2) })
    local payments = 0
    for i = 1, 4 do payments = payments + having("average", run.rows)[i].payments end
    assert.equal(150, payments)
  end

  it("fraud runs over ZeroMQ", function() expect_fraud_results("zmq", tostring(support.port(5))) end)

  it("fraud runs over Kafka", function()
    expect_fraud_results("kafka", peers.kafka("payment", "order", "sliding", "running", "matched").brokers)
  end)

  it("host pushes lines through the C library from its own poll loop", function()
    local host = support.spawn({ support.build .. "/host", example "hysteresis.lua", "readings" }, { stdin = true })
    host:write('{"ts":1700000000,"motor":"m1","celsius":90}\n{"ts":1700000001,"mo'):wait_rows(1)
    host:write('tor":"m1","celsius":75}\nnonsense\n{"ts":1700000002,"motor":"m1","celsius":60}'):close_stdin():wait()
    assert.rows({
      { ts = "2023-11-14T22:13:20Z", motor = "m1", celsius = 90.0, active = true, at = "2023-11-14T22:13:20Z" },
      { ts = "2023-11-14T22:13:22Z", motor = "m1", celsius = 60.0, active = false, at = "2023-11-14T22:13:22Z" },
    }, host.rows)
    assert.contains(host.stderr, "malformed")
  end)
end)
