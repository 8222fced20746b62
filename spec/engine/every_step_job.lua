-- Input for every_step.lua and every_step_2.lua, and ways to run it and to compare what it wrote.
local dir = require "pl.dir"
local path = require "pl.path"
local stringx = require "pl.stringx"
local support = require "spec.support"

local job = {}

-- The first rows are the same whatever the count. A few are late, malformed or repeat a cell.
function job.input(count)
  local random, left, right = support.random(7), {}, { "t,k,y\n" }
  random.state = 7 -- the stored checkpoints need the same input under any WEIR_SEED
  for n = 1, count do
    local t, key = 1700000000000 + n * 5, "k" .. random:int(1, random:int(1, 30))
    local x = random:chance(0.15) and "null" or ("%.2f"):format(random:int(-500, 500) / 4)
    left[n] = random:chance(0.002) and "{broken\n" or ('{"t":%d,"n":%d,"k":"%s","x":%s,"cell":%d,"frame":%d}\n')
      :format(t - random:int(0, random:chance(0.01) and 200 or 40), n, key, x, n * 7 % 16, n // 14)
    if random:chance(0.4) then right[#right + 1] = ("%d,k%d,%d\n"):format(t, random:int(1, 30), random:int(1, 99)) end
  end
  return { ["left.jsonl"] = table.concat(left), ["right.csv"] = table.concat(right) }
end

function job.folder(files)
  local folder = support.folder()
  for name, content in pairs(files) do folder:write(name, content) end
  return folder
end

function job.start(folder, arguments, env, script)
  local command = { support.binary, "run", support.root .. "/spec/engine/" .. (script or "every_step_2.lua"),
                    "--rejects", "rejects.out.jsonl", table.unpack(arguments or {}) }
  return support.spawn(command, { folder = folder, env = env })
end

-- File name to bytes.
function job.output(folder)
  local files = {}
  for _, file in ipairs(dir.getfiles(folder.root, "*.out.*")) do
    files[path.basename(file)] = folder:read(path.basename(file))
  end
  -- Rejects interleave as the batches fall, which a stop or a reload changes.
  local rejects = stringx.splitlines(files["rejects.out.jsonl"] or "")
  table.sort(rejects)
  files["rejects.out.jsonl"] = table.concat(rejects, "\n")
  return files
end

-- Runs to the end, which some rejects are part of, and returns the output.
function job.finish(folder, arguments)
  local run = job.start(folder, arguments):wait()
  assert(run.status == 3, run:describe())
  return job.output(folder)
end

function job.assert_same(expected, actual, context)
  for name, bytes in pairs(expected) do
    assert(#bytes > 0, name .. " is empty, so comparing it shows nothing")
    assert(actual[name] == bytes, ("%s differs %s"):format(name, context or ""))
  end
end

return job
