-- Against the msgpack-test-suite and csv-spectrum collections, in the folder that WEIR_TEST_DATA names.
local dir = require "pl.dir"
local file = require "pl.file"
local helpers = require "spec.codec.helpers"
local support = require "spec.support"

if not support.data then return pending "public data sets need WEIR_TEST_DATA" end

local function load_json(path) return support.json.decode(file.read(path)) end

describe("msgpack-test-suite", function()
  local LAST_SECOND = math.maxinteger // 1000000000

  -- The type to read a case with, and the row or reject that it must give. A reject shows the whole value as JSON.
  local function expectation(case)
    if case.bignum then return "string", { v = case.bignum } end
    if case.number then return "float", { v = case.number + 0.0 } end
    if case.string then return "string", { v = case.string } end
    if case.binary then return "string", { v = case.binary } end
    if case.bool ~= nil then return "bool", { v = case.bool } end
    if case.array or case.map or case.ext then
      return "int", { reason = "type", record = { v = case.array or case.map } }
    end
    if not case.timestamp then return "int?", {} end
    local seconds, nanoseconds = table.unpack(case.timestamp)
    if math.abs(seconds) > LAST_SECOND then return "time(ns)", { reason = "range", record = {} } end
    return "time(ns)", { v = seconds * 1000000000 + nanoseconds }
  end

  local AS_HEX = [[:derive("v", "string", function(r)
    return (r.v:gsub(".", function(c) return ("-%02x"):format(c:byte()) end):sub(2)) end)]]

  local function check(case, encoding)
    local declared, expected = expectation(case)
    if case.bignum and encoding:find "^c[ab]" then declared, expected = "float", { v = case.number + 0.0 } end
    local script = ("weir.source('s', { from = weir.file 'in.msgpack', fields = { v = %q } })%s:sink 'out'")
    local bytes = helpers.map { "skipped", helpers.hex(encoding), "v", helpers.hex(encoding) }
    local run = support.run(script:format(declared, case.binary and AS_HEX or ""),
      { files = { ["in.msgpack"] = bytes:rep(2) } })
    if not expected.reason then
      return assert.rows({ expected, expected }, run.rows, { tolerance = 0, context = encoding })
    end
    assert.same({ [expected.reason] = 2 }, run.rejected, encoding)
    assert.same(expected.record.v, run.rejects[1].record.v, encoding)
  end

  for group, cases in pairs(load_json(support.data .. "/msgpack-test-suite.json")) do
    it("reads every encoding of " .. group, function()
      for _, case in ipairs(cases) do
        for _, encoding in ipairs(case.msgpack) do check(case, encoding) end
      end
    end)
  end
end)

describe("csv-spectrum", function()
  for _, path in ipairs(dir.getfiles(support.data .. "/csv-spectrum", "*.csv")) do
    it("reads " .. path:match "[^/]+$", function()
      local expected, declared = load_json((path:gsub("csv$", "json"))), {}
      for name in pairs(expected[1]) do declared[#declared + 1] = ('[%q] = "string"'):format(name) end
      local text = file.read(path)
      -- A checkout may have changed the line ends that these files are named for.
      if path:find "_crlf" then text = text:gsub("\r?\n", "\r\n") end
      assert.rows(expected, helpers.rows("csv", text, "fields = {" .. table.concat(declared, ",") .. "}"))
    end)
  end
end)
