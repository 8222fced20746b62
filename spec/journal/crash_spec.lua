-- A live MQTT feed through every kind of step. scripts/soak sets WEIR_SOAK, which runs these at full length.
local interpose = require "spec.engine.interpose"
local job = require "spec.engine.every_step_job"
local peers = require "spec.connector.peers"
local scope = require "spec.support.scope"
local stringx = require "pl.stringx"
local support = require "spec.support"
local uv = require "luv"

if support.is_sanitized then return end -- the faults are made by a preloaded library

local IS_SOAK = os.getenv "WEIR_SOAK" ~= nil
local SCRIPT = support.root .. "/spec/journal/every_step_live.lua"
-- These depend on when messages came, so only a replay of the same journal gives them again.
local TIMED = { "by_arrival.out.jsonl", "ticks.out.jsonl", "latest.out.jsonl", "rejects.out.jsonl",
  "union.out.jsonl", "interval.out.jsonl", "silence.out.jsonl" }
-- The turn in which a replay was killed is taken one message at a time. That changes the order of two sources within
-- it, and the turn that learns of a new connection, from which silence counts. These files show one or the other.
local ORDERED = { "latest.out.jsonl", "union.out.jsonl", "interval.out.jsonl", "silence.out.jsonl" }

local Trial = {}
Trial.__index = Trial

-- A broker with weir's sessions, and a folder with a state directory.
function Trial.new(rows, env)
  local input = job.input(rows)
  local lines = stringx.splitlines(input["left.jsonl"])
  local self = setmetatable({ lines = lines, sent = 0, rows = rows, runs = {} }, Trial)
  self.broker, self.folder = peers.mosquitto():start(), job.folder { ["right.csv"] = input["right.csv"] }
  self.publisher = support.spawn({ "mosquitto_pub", "-h", "127.0.0.1", "-p", tostring(self.broker.port), "-q", "1",
    "-t", "left", "-l" }, { stdin = true })
  local first = self:start(env)
  support.wait_until(function() return select(2, self.broker.process.stderr:gsub("Sending SUBACK", "")) == 3 end)
  assert.equal(0, first:stop().status, first.stderr)
  -- Its checkpoint has made its segments needless, so it did not sync them. The whole journal's replay needs them.
  local sizes = support.execute { "find", self.folder.root, "-name", "*.log", "-printf", "%s %p\n" }
  self.folder:append("synced", sizes.stdout)
  return self
end

function Trial:start(env, ...)
  local command = { support.binary, "run", SCRIPT, "--state", "state", "--rejects", "rejects.out.jsonl", ... }
  command[#command + 1], command[#command + 2] = "--", self.broker.url
  table.insert(self.runs, support.spawn(command, { folder = self.folder, env = env }))
  return self.runs[#self.runs]
end

function Trial:publish(count)
  local last = math.min(self.sent + count, #self.lines)
  if last > self.sent then self.publisher:write(table.concat(self.lines, "\n", self.sent + 1, last) .. "\n") end
  self.sent = last
  uv.run("nowait")
end

-- Publishes the rest, and stops a run once both sources have had all of it. Returns the output.
function Trial:finish(env)
  local run = self:start(env)
  self:publish(#self.lines)
  self.publisher:write('{"t":1700009000000,"n":0,"k":"k1","cell":0,"frame":999999}\n')
  self.publisher:write('{"t":1700009001000,"n":-1,"k":"k1","cell":1,"frame":999999}\n')
  run:wait_until(function()
    return (self.folder:read "all.out.jsonl" or ""):find '"n":%-1}'
      and (self.folder:read "scan.out.jsonl" or ""):find '"n":0,'
  end, "the last row")
  assert.equal(0, run:stop().status, run.stderr)
  return job.output(self.folder)
end

-- Ends the input, so that the steps emit all that they hold. Returns the output.
function Trial:close()
  self.broker:publish("end", '{"t":1700009002000,"n":-2,"k":"k1","cell":2,"frame":999999}\n')
  local run = self:start(nil, "--count", "1"):wait()
  assert(run.status == 0 or run.status == 3, run.stderr)
  return job.output(self.folder)
end

-- What the whole journal gives in one go. No segment may have been deleted.
function Trial:replay()
  local kept, away = self.folder, setmetatable({ broker = peers.mosquitto(), runs = {} }, Trial)
  away.folder = job.folder { ["right.csv"] = kept:read "right.csv" }
  support.execute({ "bash", "-c", 'mkdir -p state/journal && cp "$0"/state/journal/*.log state/journal', kept.root },
    { folder = away.folder })
  away:start():wait_for("cannot reach"):stop()
  return job.output(away.folder)
end

-- Cuts each journal segment and output file back to what had been synced.
function Trial:cut_power()
  local synced = {}
  for length, path in (self.folder:read "synced" or ""):gmatch "(%d+) ([^\n]+)\n" do synced[path] = tonumber(length) end
  local found = support.execute { "find", self.folder.root, "-name", "*.log", "-o", "-name", "*.out.*" }
  for path in found.stdout:gmatch "[^\n]+" do
    local file = assert(uv.fs_open(path, "r+", 0))
    uv.fs_ftruncate(file, math.min(synced[path] or 0, uv.fs_fstat(file).size))
    uv.fs_close(file)
  end
end

local function undisturbed(rows)
  local trial = Trial.new(rows)
  trial:finish()
  local output = trial:close()
  for _, name in ipairs(TIMED) do output[name] = nil end
  return output
end

-- The replay's own run adds a few ticks, and may close the last window.
local function assert_replay_agrees(trial, output, context)
  local replayed = trial:replay()
  for _, run in ipairs(trial.runs) do
    for _, name in ipairs(run.stderr:find "an earlier replay died" and ORDERED or {}) do output[name] = nil end
  end
  for _, name in ipairs { "by_arrival.out.jsonl", "ticks.out.jsonl" } do
    replayed[name] = replayed[name]:sub(1, #output[name])
  end
  for name, bytes in pairs(output) do output[name] = bytes ~= "" and bytes or nil end
  job.assert_same(output, replayed, "from the journal's replay " .. context)
end

describe("a journaled run", function()
  local ROWS, KILLS = IS_SOAK and 4000 or 1500, IS_SOAK and 50 or 12
  local preloaded, expected
  before_each(function()
    preloaded = interpose.build()
    expected = expected or undisturbed(ROWS)
  end)

  local function kill_again_and_again(seed, env, after_kill, arguments_for)
    local mark, trial, random = scope.mark(), Trial.new(ROWS, env), support.random(seed)
    for _ = 1, KILLS do
      local run = trial:start(env, table.unpack(arguments_for(random)))
      -- Most kills fall while messages flow. With an even seed, some fall during the start and the replay.
      if seed % 2 == 1 or random:chance(0.7) then
        local before = select(2, trial.broker.process.stderr:gsub("Sending CONNACK", ""))
        run:wait_until(function()
          return select(2, trial.broker.process.stderr:gsub("Sending CONNACK", "")) > before
        end)
      end
      for _ = 1, random:int(1, 6) do
        trial:publish(random:int(1, ROWS // KILLS // 2))
        uv.sleep(random:int(0, random:chance(0.1) and 300 or 25))
      end
      assert.equal(137, run:stop("kill").status, run.stderr)
      assert.not_contains(run.stderr, "rows may repeat")
      after_kill(trial)
    end
    assert_replay_agrees(trial, trial:finish(env), "with seed " .. seed)
    job.assert_same(expected, trial:close(), "with seed " .. seed)
    scope.unwind(mark)
  end

  it("writes each row once, and as its journal says, however often it is killed", function()
    for seed = 1, IS_SOAK and 1000 // KILLS or 2 do
      kill_again_and_again(seed, preloaded { KEEP_SEGMENTS = 1 }, function() end, function(random)
        return random:chance(0.5) and { "--save-every", "20ms" } or {}
      end)
    end
  end)

  it("does the same when a power cut takes all that was not synced", function()
    for seed = 1, IS_SOAK and 1000 // KILLS or 1 do
      kill_again_and_again(seed, preloaded { KEEP_SEGMENTS = 1, SYNC_LOG = "synced" }, Trial.cut_power,
        function() return {} end)
    end
  end)

  it("loses nothing when any one write or sync fails, and a kill follows", function()
    local rows = 200
    local few = undisturbed(rows)
    for number = 1, 240, IS_SOAK and 1 or 47 do
      local mark, trial = scope.mark(), Trial.new(rows)
      local run = trial:start(preloaded { FAIL_WRITE = number }, "--save-every", "40ms")
      for _ = 1, 8 do
        trial:publish(rows // 10)
        uv.sleep(20)
      end
      run:wait_until(function() return run.status or (trial.folder:read "all.out.jsonl" or ""):find '"n":160}' end)
      local context = ("after write %d failed: %s"):format(number, run:stop("kill"):describe())
      assert(run.status == 137 or run.stderr:find "No space left", context)
      trial:finish()
      local output = trial:close()
      for name, bytes in pairs(few) do assert(output[name] == bytes, ("%s differs %s"):format(name, context)) end
      scope.unwind(mark)
    end
  end)
end)
