-- What connectors do under --state and SIGHUP.
local support = require "spec.support"
local peers = require "spec.connector.peers"
local copy, lines, numbers = peers.copy, peers.lines, peers.numbers

describe("under --state", function()
  local folder
  before_each(function() folder = support.folder() end)

  local function run(script, ...)
    return support.run(script, { folder = folder, args = { "--state", "state", ... } })
  end
  local FILES = copy('weir.file "a.jsonl"', 'weir.file "b.jsonl"')

  it("a file that has grown is read on, and output past the checkpoint is cut off", function()
    folder:write("a.jsonl", lines(1, 5000))
    run(FILES, "--count", 3000)
    folder:write("a.jsonl", lines(1, 6000))
    folder:write("b.jsonl", folder:read("b.jsonl") .. '{"n":30')
    assert.equal(0, run(FILES).status)
    assert.equal(lines(1, 6000), folder:read("b.jsonl"))
  end)

  it("an input that is no longer the same file is refused, and the output is left alone", function()
    folder:write("a.jsonl", lines(1000, 4999))
    run(FILES)
    for _, other in ipairs { lines(1000, 1001), lines(1000, 4998) .. lines(5000, 6000), lines(2000, 6000) } do
      folder:write("a.jsonl", other)
      local refused = run(FILES)
      assert.not_equal(0, refused.status)
      assert.contains(refused.stderr, "a.jsonl is not the file that the saved state had read")
      assert.equal(lines(1000, 4999), folder:read("b.jsonl"))
    end
  end)

  it("an output that was replaced is added to, not cut", function()
    folder:write("a.jsonl", lines(1, 10))
    run(FILES, "--count", 5)
    folder:write("b.jsonl", lines(101, 200))
    assert.contains(run(FILES).stderr, "b.jsonl no longer holds what was written before the restart")
    assert.equal(lines(101, 200) .. lines(6, 10), folder:read("b.jsonl"))
  end)

  it("a recording and rows in the script go on where they stopped", function()
    for _, from in ipairs {
      ("weir.file %q"):format(support.root .. "/spec/connector/samples/recording-1.weir"),
      "weir.columns { n = { 1, 2, 3 } }",
    } do
      folder = support.folder()
      assert.rows(numbers(1, 1), run(copy(from), "--count", 1).rows)
      assert.rows(numbers(2, 3), run(copy(from)).rows)
    end
  end)
end)

describe("two processes over a Kafka topic of four partitions", function()
  local ROWS, KEYS = 1000, 20

  -- Key k lives in partition k % 4.
  local function produce(cluster, first)
    for partition = 0, 3 do
      local records = {}
      for t = first + partition, first + ROWS - 1, 4 do
        records[#records + 1] = { t = t, key = t % KEYS, x = t * 7 % 13 }
      end
      cluster:produce("in", partition, records)
    end
  end

  local function script(cluster, partitions)
    return ([[
      weir.source("in", { from = %s, format = "json", fields = { t = "int", key = "int", x = "int" } })
        :over { by = "key", max_keys = %d, rows = 500, agg = { total = weir.sum "x", seen = weir.count() } }
        :sink("out", { to = %s, format = "json", key = function(row) return row.key end })]])
      :format(cluster:connector("in", partitions), KEYS, cluster:connector(partitions and "shared" or "alone"))
  end

  -- The rows by `t`, once there are that many, and the least `t` that was repeated. A repeat must be the same row.
  local function results(cluster, topic, wanted)
    local rows, first_repeat
    support.wait_until(function()
      local count = 0
      rows, first_repeat = {}, math.huge
      for _, message in ipairs(cluster:consume(topic)) do
        local row = message.value
        if rows[row.t] then
          assert.same(rows[row.t], row)
          first_repeat = math.min(first_repeat, row.t)
        end
        rows[row.t], count = row, count + (rows[row.t] and 0 or 1)
      end
      return count >= wanted
    end, wanted .. " results")
    return rows, first_repeat
  end

  it("give one process's results, also when one is killed and restarted", function()
    local cluster, folder = peers.kafka("in", "alone", "shared"), support.folder()
    local function start_second(save_every)
      return support.start(script(cluster, "partitions = { 1, 3 }"),
        { folder = folder, args = { "--state", "state", "--save-every", save_every } })
    end
    support.start(script(cluster, "partitions = { 0, 2 }"))
    local second = start_second("1h")
    produce(cluster, 0)
    results(cluster, "shared", ROWS)
    assert.equal(0, second:stop().status)
    for round, save_every in ipairs { "1h", "10ms" } do
      second = start_second(save_every)
      produce(cluster, round * ROWS)
      results(cluster, "shared", round * ROWS + ROWS * 3 // 4)
      second:stop("kill")
    end
    start_second("1h")
    produce(cluster, 3 * ROWS)

    assert.equal(0, support.run(script(cluster), { args = { "--count", 4 * ROWS } }).status)
    local shared, first_repeat = results(cluster, "shared", 4 * ROWS)
    assert.same(results(cluster, "alone", 4 * ROWS), shared)
    assert.is_true(first_repeat >= ROWS and first_repeat < 2 * ROWS)
  end)
end)

describe("on SIGHUP", function()
  it("a socket whose options have changed takes its port and its spool again", function()
    local from, to = support.endpoint(), support.endpoint()
    local function script(hwm)
      return 'local weir = require "weir"; ' .. copy(("weir.zmq.pull { bind = %q, hwm = %d }"):format(from, hwm),
        ("weir.zmq.push { connect = %q, hwm = %d }"):format(to, hwm), 'spool = { dir = "queue", size = "1M" }')
    end
    local weir = support.start(script(100))
    local reader = peers.zmq(to, "show_rows(socket(zmq.PULL, True))")
    for n = 1, 3 do
      local sender = peers.zmq(from, ('push = socket(zmq.PUSH)\npush.send(pack({"n": %d}))'):format(n))
      reader:wait_for(('{"n": %d}'):format(n))
      sender:stop()
      weir.folder:write("script.lua", script(n))
      weir:signal("hup"):wait_until(function() return select(2, weir.stderr:gsub("reloaded", "")) == n end)
    end
    assert.rows(numbers(1, 3), reader.rows)
    assert.equal(0, weir:stop().status)
  end)
end)
