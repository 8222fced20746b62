local dir = require "pl.dir"
local path = require "pl.path"
local support = require "spec.support"
local utils = require "pl.utils"

local HERE, ROWS = support.root .. "/spec/window/format_1/", 7000

-- The same rows under any WEIR_SEED, as the stored checkpoint needs.
local function input()
  local random, lines = support.random(0), {}
  random.state = 11
  local function maybe(text) return random:chance(0.2) and "null" or text end
  for t = 1, ROWS do
    lines[t] = ('{"t":%d,"k":%d,"x":%s,"v":%.3f,"n":%s,"i":%d,"s":%s,"cell":%d,"frame":%d}\n'):format(t,
      random:int(1, random:int(1, 5)), maybe(random:int(-40, 40) / 8), random:float(-50, 50), maybe(random:int(-9, 9)),
      random:int(0, 99), maybe(('"s%d"'):format(random:int(1, 6))), t * 5 % 64, t // 45)
  end
  return table.concat(lines)
end

local function run(folder, ...)
  local result = support.weir({ "run", HERE .. "windows.lua", ... }, { folder = folder })
  assert(result.status == 0 and not result.stderr:find "afresh", result:describe())
end

local function unpack_checkpoint(folder, name)
  dir.makepath(folder:path "state")
  folder:write("state/checkpoint", support.execute { "gzip", "-dc", HERE .. name }.stdout)
end

local function upgrade(folder)
  unpack_checkpoint(folder, "checkpoint.gz")
  run(folder, "--state", "state", "--count", "5")
end

-- Calls `visit` with the name and the lines of each output file.
local function each_output(folder, visit)
  for _, file in ipairs(dir.getfiles(folder.root, "*.out.jsonl")) do
    visit(path.basename(file), utils.readlines(file))
  end
end

describe("a checkpoint of weir 0.1 with every kind of window and aggregate", function()
  it("resumes with the output of an undisturbed run, also through a checkpoint of today's format", function()
    local whole, resumed = support.folder(), support.folder()
    for _, folder in ipairs { whole, resumed } do folder:write("in.jsonl", input()) end
    run(whole)
    upgrade(resumed)
    run(resumed, "--state", "state")
    local compared = 0
    each_output(resumed, function(name, lines)
      local all = utils.readlines(whole:path(name))
      assert(#lines > 0 and (#lines < #all or name:find "group"), name)
      for i = 1, #lines do
        local expected = all[#all - #lines + i]
        if lines[i] ~= expected then
          assert.rows({ support.json.decode(expected) }, { support.json.decode(lines[i]) },
            { tolerance = 1e-9, context = name })
        end
      end
      compared = compared + 1
    end)
    assert.equal(15, compared)
  end)

  it("gives no average from a sum whose values it did not count", function()
    local folder = support.folder()
    folder:write("in.jsonl", input())
    upgrade(folder)
    folder:write("edited.lua", (utils.readfile(HERE .. "windows.lua"):gsub('weir.sum "x", ', '%0weir.avg "x", ')))
    assert.equal(0, support.weir({ "run", "edited.lua", "--state", "state" }, { folder = folder }).status)
    local groups = folder:rows "group.out.jsonl"
    assert.equal(5, #groups)
    for _, group in ipairs(groups) do
      assert.is_number(group.x_sum)
      assert.is_number(group.n_avg)
      assert.are_not.equal("number", type(group.x_avg))
    end
  end)
end)

describe("a checkpoint of weir 0.1 with an :over of 2^20 rows", function()
  it("gives no average from a sum whose values it did not count", function()
    local folder = support.folder()
    unpack_checkpoint(folder, "million.gz")
    local arguments = { "run", HERE .. "million.lua", "--state", "state" }
    assert.equal(0, support.weir(arguments, { folder = folder, stdin = "" }).status)
    table.move({ "--", "avg" }, 1, 2, #arguments + 1, arguments)
    local row = support.weir(arguments, { folder = folder, stdin = '{"x":4}\n' }).rows[1]
    assert.equal(4 * ((1 << 19) + 1), row.x_sum)
    assert.are_not.equal("number", type(row.x_avg))
  end)
end)
