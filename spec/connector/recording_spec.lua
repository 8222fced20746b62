local support = require "spec.support"

-- Three messages on the topics a, b and a. They arrived 0, 250 and 1000 ms after 1700000000 s.
local SAMPLE = assert(require("pl.utils").readfile("spec/connector/samples/recording-1.weir", true))
local HEADER_BYTES, ENTRY_BYTES = 12, 33
local ROWS = {
  { n = 1, topic = "a", at = 1700000000000 },
  { n = 2, topic = "b", at = 1700000000250 },
  { n = 3, topic = "a", at = 1700000001000 },
}

local SCRIPT = [[
  weir.source("in", { from = weir.zmq.sub { connect = "ipc://unused" },
    fields = { n = "int", topic = { "string", meta = "topic" }, at = { "time(ms)", meta = "arrival" } } })
    :sink("out", {})]]

local function replay(bytes, script)
  return support.run(script or SCRIPT, { files = { day = bytes }, args = { "--in", "in=day" } })
end

local function with_byte(position, byte) return SAMPLE:sub(1, position - 1) .. byte .. SAMPLE:sub(position + 1) end

describe("a recording", function()
  it("of version 1 gives its frames and arrival times, whatever it is called", function()
    assert.rows(ROWS, replay(SAMPLE).rows)
    local by_name = SCRIPT:gsub("weir.zmq.sub %b{}", 'weir.file "a.json"')
    assert.rows(ROWS, support.rows(by_name, { files = { ["a.json"] = SAMPLE } }))
  end)

  it("is filtered by the topics of the connector that it replaces", function()
    assert.rows({ ROWS[2] }, replay(SAMPLE, (SCRIPT:gsub("connect =", 'topic = "b", %0'))).rows)
  end)

  it("that is cut off anywhere gives what is whole, and reports the rest", function()
    for size = HEADER_BYTES + ENTRY_BYTES, #SAMPLE - 1, 3 do
      local run, whole = replay(SAMPLE:sub(1, size)), (size - HEADER_BYTES) // ENTRY_BYTES
      assert.rows({ table.unpack(ROWS, 1, whole) }, run.rows)
      local end_of_whole = HEADER_BYTES + whole * ENTRY_BYTES
      assert.equal(size == end_of_whole and 0 or 3, run.status)
      if size > end_of_whole then assert.contains(run.stderr, "day is cut off at byte " .. end_of_whole) end
    end
  end)

  it("loses only the message that is damaged", function()
    local run = replay(with_byte(HEADER_BYTES + 2 * ENTRY_BYTES, "\9"))
    assert.rows({ ROWS[1], ROWS[3] }, run.rows)
    assert.contains(run.stderr, "day is damaged at byte 45; one message is lost")
  end)

  it("says so if damage hides the rest", function()
    local run = replay(with_byte(HEADER_BYTES + ENTRY_BYTES + 1, "\255"))
    assert.rows({ ROWS[1] }, run.rows)
    assert.contains(run.stderr, "day is damaged at byte 45; nothing after that can be read")
  end)

  it("steps over a message past the limit", function()
    local size = 3 << 20
    local huge = string.pack("<I4I4I4", size, ~size & 0xffffffff, 0) .. ("\0"):rep(size)
    local run = replay(SAMPLE:sub(1, HEADER_BYTES) .. huge .. SAMPLE:sub(HEADER_BYTES + 1))
    assert.rows(ROWS, run.rows)
    assert.contains(run.stderr, "over the limit of 1.0 MiB")
  end)

  it("of a later version, or on stdin, is refused", function()
    assert.contains(replay(with_byte(9, "\2")).stderr, "day is a recording of version 2, and this weir reads version 1")
    local script = require("spec.connector.peers").copy("weir.stdin()")
    assert.contains(support.run(script, { stdin = SAMPLE }).stderr, "stdin holds a recording")
  end)
end)
