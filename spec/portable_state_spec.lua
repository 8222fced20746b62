-- WEIR_FOREIGN names a build for another architecture, such as build-armhf/weir-qemu. By default it is the same build.
local path = require "pl.path"
local support = require "spec.support"

local FOREIGN = path.abspath(os.getenv("WEIR_FOREIGN") or support.binary)

local SCRIPT = [[
local weir = require "weir"
local seen = weir.state "seen"
local rows = weir.source("rows", {
  from = weir.file "rows.jsonl", time = "ts", lateness = "20ms",
  fields = { ts = "time(ms)", key = "string(4)", x = "float", n = "int" },
})
local agg = { weir.sum "n", weir.variance "x", weir.median "x", weir.max "key" }
local branches = {
  over = rows:over { by = "key", max_keys = 10, rows = 20, agg = agg },
  range = rows:over { by = "key", max_keys = 10, range = "300ms", max_rows = 1000, agg = agg },
  hop = rows:hop { by = "key", max_keys = 10, size = "1s", slide = "300ms", max_rows = 1000, agg = agg },
  session = rows:session { by = "key", max_keys = 10, gap = "60ms", max_rows = 1000, agg = agg },
  join = rows:join(rows, { on = "key", within = "50ms", max_rows = 1000 }),
  counted = rows:derive("count", "int", function() seen.count = (seen.count or 1 << 40) + 1; return seen.count end),
}
for _, name in ipairs { "over", "range", "hop", "session", "join", "counted" } do
  branches[name]:sink(name, { to = weir.file(name .. ".jsonl") })
end
]]

local function folder_with_input()
  local folder, random, rows = support.folder(), support.random(1), {}
  for i = 1, 600 do
    rows[i] = { ts = 1700000000000 + i * 10 - random:int(0, 20), key = "k" .. random:int(1, 5), x = random:float(),
                n = random:int(0, 1 << 40) }
  end
  folder:write("rows.jsonl", rows)
  folder:write("script.lua", SCRIPT)
  return folder
end

local function run(binary, folder, ...)
  local process = support.execute({ binary, "run", "script.lua", ... }, { folder = folder })
  assert.equal(0, process.status, process.stderr)
end

describe("a checkpoint", function()
  it("resumes on another architecture, and back again, with the results of an undisturbed run", function()
    local whole, moved = folder_with_input(), folder_with_input()
    run(support.binary, whole)
    run(support.binary, moved, "--state", "state", "--count", "200")
    assert.equal(200, #moved:rows "counted.jsonl")
    run(FOREIGN, moved, "--state", "state", "--count", "200")
    assert.equal(400, #moved:rows "counted.jsonl")
    run(support.binary, moved, "--state", "state")
    for _, name in ipairs { "over", "range", "hop", "session", "join", "counted" } do
      assert.rows(whole:rows(name .. ".jsonl"), moved:rows(name .. ".jsonl"), { tolerance = 0, context = name })
    end
  end)
end)
