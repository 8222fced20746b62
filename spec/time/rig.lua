-- What the specs of live time share: a source that a test feeds, and a machine's clock that it can step.
local interpose = require "spec.engine.interpose"
local live = require "spec.engine.live"
local support = require "spec.support"
local uv = require "luv"

local rig = {}

-- The real clock, in ms.
function rig.now()
  local seconds, microseconds = uv.gettimeofday()
  return seconds * 1000 + microseconds // 1000
end

-- Lets at least this many ms pass. It serves to make an outage long, and never to wait for weir.
function rig.pass(milliseconds)
  local due = rig.now() + milliseconds
  support.wait_until(function() return rig.now() >= due end)
end

-- A script with a source `s` of fields `t` and `k`. `from` is a connector, as Lua text.
function rig.script(from, options, steps)
  return ([[weir.source("s", { from = %s, fields = { t = "time(ms)", k = "int?" }, %s })%s:sink "out"]])
    :format(from, options, steps or "")
end

-- Starts such a script on a ZeroMQ sender of its own.
function rig.start(options, steps, run_options)
  local sender = live.sender()
  return support.start(rig.script(sender.from, options, steps), run_options), sender
end

local Clock = {}
Clock.__index = Clock

-- Stands in for the kernel's word on whether the clock is synchronised: it is once a file exists.
local ADJTIMEX = [[
#include <stdlib.h>
#include <sys/timex.h>
#include <unistd.h>
int adjtimex(struct timex *state) {
  state->status = access(getenv("CLOCK_SYNCHRONISED"), F_OK) == 0 ? 0 : STA_UNSYNC;
  return state->status ? TIME_ERROR : TIME_OK;
}]]

-- Builds what is preloaded into weir, which cannot be done under the sanitizers. Returns a function that makes the
-- machine's clock for a run that is given `clock.env`.
function rig.clocks()
  local with_interposer, library = interpose.build(), support.folder():path "adjtimex.so"
  local compiler = support.execute({ "cc", "-shared", "-fPIC", "-o", library, "-x", "c", "-" }, { stdin = ADJTIMEX })
  assert(compiler.status == 0, compiler.stderr)
  return function(shift_seconds)
    local folder = support.folder()
    local env = with_interposer { CLOCK_SHIFT = folder:path "shift", CLOCK_SYNCHRONISED = folder:path "synchronised" }
    env.LD_PRELOAD = env.LD_PRELOAD .. " " .. library
    return setmetatable({ folder = folder, env = env }, Clock):shift(shift_seconds or 0)
  end
end

function Clock:synchronise() self.folder:write("synchronised", "") end

-- Puts it this many seconds ahead of the real one.
function Clock:shift(seconds)
  self.folder:write("next", tostring(seconds))
  assert(os.rename(self.folder:path "next", self.folder:path "shift"))
  return self
end

function rig.sum(rows, field)
  local total = 0
  for _, row in ipairs(rows) do total = total + row[field] end
  return total
end

return rig
