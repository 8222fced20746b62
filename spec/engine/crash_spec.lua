-- scripts/soak sets WEIR_SOAK, which runs these at full length.
local interpose = require "spec.engine.interpose"
local job = require "spec.engine.every_step_job"
local scope = require "spec.support.scope"
local support = require "spec.support"
local tablex = require "pl.tablex"
local uv = require "luv"

local IS_SOAK = os.getenv "WEIR_SOAK" ~= nil
local SAVING = { "--state", "state", "--save-every", "1ms" }

local function within_scope(body)
  local mark = scope.mark()
  body()
  scope.unwind(mark)
end

describe("a run with --state, from file to file", function()
  it("writes the bytes of an undisturbed run however often it is killed", function()
    local input, random = job.input(IS_SOAK and 20000 or 4000), support.random(1)
    local started = uv.hrtime()
    local expected = job.finish(job.folder(input))
    local run_ms = (uv.hrtime() - started) // 1000000
    local kills, resumed = 0, 0
    for _ = 1, 2000 do
      if kills >= (IS_SOAK and 1000 or 12) and resumed > 0 then return end
      local folder = job.folder(input)
      for _ = 1, 25 do
        local run = job.start(folder, SAVING)
        uv.sleep(random:int(1, math.max(2, run_ms // 2)))
        if run:stop("kill").status == 3 then break end
        assert.equal(137, run.status, run.stderr)
        kills, resumed = kills + 1, resumed + (run.stderr:find "resumes from" and 1 or 0)
      end
      job.assert_same(expected, job.finish(folder, SAVING), "after " .. kills .. " kills")
      support.execute { "rm", "-rf", folder.root }
    end
    error(("only %d kills landed within a run, and %d runs resumed"):format(kills, resumed))
  end)

  -- The run cannot end before `finish`, as it waits for room in a pipe that only that reads.
  local function start_held(input, arguments)
    local folder = job.folder(input)
    support.execute { "mkfifo", folder:path("held.jsonl") }
    local reader = support.spawn({ "bash", "-c", "exec 3<held.jsonl; echo opened; read -r; cat <&3 >>rows.held" },
      { folder = folder, stdin = true })
    local run = job.start(folder, { "--out", "rows=held.jsonl", table.unpack(arguments) })
      :wait_for("is waiting for held")
    return run, reader, folder
  end

  it("goes on where SIGTERM stopped it", function()
    local input = job.input(6000)
    local expected = job.finish(job.folder(input))
    local run, reader, folder = start_held(input, { "--state", "state" })
    run:signal("term")
    reader:write("go\n"):wait()
    assert.is_true(run:wait().status == 0 or run.stderr:find "the state is not saved" ~= nil, run.stderr)
    assert.is_true(#folder:read "scan.out.jsonl" < #expected["scan.out.jsonl"], "the stop came after the end")
    expected["rows.out.jsonl"] = nil
    job.assert_same(expected, job.finish(folder, { "--state", "state" }))
  end)

  it("is not disturbed by a reload", function()
    local input = job.input(6000)
    local expected = job.finish(job.folder(input))
    local run, reader, folder = start_held(input, {})
    run:signal("hup")
    reader:write("go\n"):wait()
    assert.contains(run:wait().stderr, "reloaded")
    assert.not_contains(run.stderr, "afresh")
    folder:write("rows.out.jsonl", folder:read "rows.held")
    job.assert_same(expected, job.output(folder))
  end)

  if support.is_sanitized then return end

  -- Each trial resumes from the same checkpoint, meets one fault, and is then run again without it.
  local function fail_in_turn(variable, numbers_of, quick_trials)
    local preloaded, input = interpose.build(), job.input(600)
    local expected, halfway = job.finish(job.folder(input)), job.folder(input)
    job.start(halfway, { "--state", "state", "--count", "300" }):wait()
    local function trial(env)
      local folder = support.folder()
      support.execute { "cp", "-a", halfway.root .. "/.", folder.root }
      return job.start(folder, { "--state", "state" }, preloaded(env)):wait(), folder
    end
    local numbers = numbers_of(select(2, trial { CALL_COUNTS = "counts" }))
    local failures = 0
    for i = 1, #numbers, IS_SOAK and 1 or math.max(1, #numbers // quick_trials) do
      local number = numbers[i]
      within_scope(function()
        local run, folder = trial { [variable] = number, FAIL_LASTS = number % 2 == 0 and 1 or nil }
        local context = ("after %s=%d: %s"):format(variable, number, run:describe())
        assert(run.status ~= 139 and run.status ~= 135, context)
        if run.status ~= 3 then failures = failures + 1 end
        assert(run.status == 3 or run.stderr ~= "", context)
        local output = job.finish(folder, { "--state", "state" })
        -- Once rows are flowing, a function that finds no memory costs its row.
        if not run.stderr:find "rejected a row as error" then job.assert_same(expected, output, context) end
      end)
    end
    assert(failures > 0, "no fault had any effect")
  end

  local function all_writes(folder) return tablex.range(1, select(2, interpose.counts(folder))) end

  it("loses nothing when any one write fails", function() fail_in_turn("FAIL_WRITE", all_writes, 25) end)

  it("loses nothing when any one allocation fails", function()
    fail_in_turn("FAIL_ALLOCATION", interpose.telling_allocations, 40)
  end)
end)
