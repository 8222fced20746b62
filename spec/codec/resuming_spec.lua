local helpers = require "spec.codec.helpers"
local support = require "spec.support"

-- Runs to the end of a file in stretches of a few records, each from the checkpoint of the last.
local function read_in_stretches(name, bytes, options)
  local folder = support.folder()
  folder:write(name, bytes)
  local script = ("weir.source('s', { from = weir.file %q, %s }):sink('out', { to = weir.file 'out.jsonl' })")
  local details = {}
  for _ = 1, 4 do
    local run = support.run(script:format(name, options),
      { folder = folder, args = { "--state", "state", "--count", 2 } })
    assert(run.status == 0 or run.status == 3, run.stderr)
    for _, detail in ipairs(helpers.details(run)) do details[#details + 1] = detail:match "^[^:]*" end
  end
  return helpers.column(folder:rows "out.jsonl", "a"), details
end

describe("a file that is taken up from a checkpoint", function()
  local A = 'fields = { a = "float" }'

  local function expect(place, values, details)
    assert.same({ 1.5, 2, 3, 4, 1.234 }, values)
    assert.same({ place }, details)
  end

  it("keeps its CSV header, delimiter, decimal mark and line number", function()
    local text = "Title\nb\ta\nx\t1,5\nx\t2\nx\t3\nx\t4\nx\tbad\nx\t1,234\n"
    expect("line 7", read_in_stretches("in.csv", text, A))
    expect("line 7", read_in_stretches("in.csv", text:gsub(".", "%0\0"), A .. ', encoding = "utf-16le"'))
  end)

  it("keeps its place in a JSON list", function()
    expect("line 2, record 5",
      read_in_stretches("in.json", '[{"a":1.5},{"a":2},{"a":3},\n{"a":4},{},{"a":1.234}]', A))
  end)

  it("keeps its place in a msgpack list", function()
    local bytes = "\x96"
    for _, a in ipairs { "1.5", "2", "3", "4", "bad", "1.234" } do bytes = bytes
      .. helpers.map { "a", helpers.text(a) } end
    expect("record 5", read_in_stretches("in.msgpack", bytes, A))
  end)

  it("keeps its place in an unnested list, and in what a function returned", function()
    expect("line 2", read_in_stretches("in.jsonl", '{"l":[1.5,2,3]}\n{"l":[4,"bad",1.234]}',
      'unnest = "l", fields = { a = { "float", path = "l" } }'))
    expect("line 2", read_in_stretches("in.txt", "1.5 2 3\n4 bad 1.234", A .. [[, format = function(line)
      local records = {}
      for a in line:gmatch "%S+" do records[#records + 1] = { a = a } end
      return records
    end]]))
  end)
end)

describe("a file that has grown since it was read to its end", function()
  for name, case in pairs {
    ["in.csv"] = { "b;a\nx;1\n", "x;bad\nx;2\n", place = "line 3: " },
    ["in.jsonl"] = { '{"a":1}\n', '{}\n{"a":2}\n', place = "line 2: " },
    ["in.msgpack"] = { "\x81\xa1a\1", "\x80\x81\xa1a\2", place = "record 2: " },
    ["in.txt"] = { "1\n", "bad\n2\n", place = "line 2: ", format = "function(line) return { a = line } end" },
  } do
    it("is read on as " .. name, function()
      local script = ("weir.source('s', { from = weir.file %q, format = %s, fields = { a = 'int' } }):sink 'out'")
        :format(name, case.format)
      local options = { folder = support.folder(), args = { "--state", "state" } }
      options.folder:write(name, case[1])
      assert.rows({ { a = 1 } }, support.rows(script, options))
      options.folder:write(name, case[1] .. case[2])
      local run = support.run(script, options)
      assert.rows({ { a = 2 } }, run.rows)
      assert.contains(run.rejects[1].detail, case.place)
    end)
  end
end)
