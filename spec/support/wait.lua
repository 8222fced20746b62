local uv = require "luv"

-- Only a failing test waits this long, so it can allow for a sanitized build on a loaded machine.
-- WEIR_PATIENCE gives fewer seconds, for work on a test that fails.
local DEADLINE_SECONDS = tonumber(os.getenv "WEIR_PATIENCE") or 120
local LONGEST_PAUSE_MS = 20

-- Returns the first true value of `condition()`. `describe` is what is awaited: text, or a function that gives it.
return function(condition, describe, seconds)
  local deadline = uv.hrtime() + (seconds or DEADLINE_SECONDS) * 1e9
  local pause_ms = 1
  while true do
    uv.run("nowait")
    local value = condition()
    if value then return value end
    if uv.hrtime() > deadline then
      error("timed out waiting for " .. (type(describe) == "function" and describe() or describe or "a condition"), 2)
    end
    uv.sleep(pause_ms)
    pause_ms = math.min(pause_ms + 1, LONGEST_PAUSE_MS)
  end
end
