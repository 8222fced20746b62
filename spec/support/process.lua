-- A program in the background, killed with its scope.
--
-- These fields are read afresh at each use: `stdout`, `stderr`, `rows` (the complete lines of stdout, as JSON), and,
-- for `weir run`, `rejects`, `stats` and `rejected` (the counts by reason that are not 0). `status` is nil until the
-- end; death by a signal gives 128 + its number.
local uv = require "luv"
local Folder = require "spec.support.folder"
local json = require "spec.support.json"
local scope = require "spec.support.scope"
local wait = require "spec.support.wait"

local Process = {}

local live_fields = {
  stdout = function(self) return self.logs:read("stdout") end,
  stderr = function(self) return self.logs:read("stderr") end,
  rows = function(self) return self.logs:rows("stdout") end,
  rejects = function(self) return self.logs:rows("rejects.jsonl") end,
  stats = function(self) return json.decode(self.logs:read("stats.json") or error("no stats: " .. self:describe())) end,
  rejected = function(self)
    local counts = {}
    for reason, count in pairs(self.stats.rejected) do counts[reason] = count > 0 and count or nil end
    return counts
  end,
}

function Process:__index(key)
  if live_fields[key] then return live_fields[key](self) end
  return Process[key]
end

-- Writing to a program that has ended must not end the test run.
local broken_pipes = uv.new_signal()
broken_pipes:start("sigpipe", function() end)
broken_pipes:unref()

-- scripts/test preloads the sanitizer so that Lua can load a sanitized module. No other program must inherit that.
local preload_for_lua = os.getenv "LD_PRELOAD"
uv.os_unsetenv "LD_PRELOAD"

local function environment(program, changes)
  local variables, list = uv.os_environ(), {}
  variables.LD_PRELOAD = program == "lua5.4" and preload_for_lua or nil
  for name, value in pairs(changes or {}) do variables[name] = value or nil end
  for name, value in pairs(variables) do list[#list + 1] = name .. "=" .. value end
  return list
end

local function launch(self, options)
  local stdout = assert(uv.fs_open(self.logs:path("stdout"), "w", tonumber("600", 8)))
  local stderr = assert(uv.fs_open(self.logs:path("stderr"), "w", tonumber("600", 8)))
  -- setpriv becomes the program, and has the kernel kill it should the test run itself be killed.
  self.handle, self.pid = assert(uv.spawn("setpriv", {
    args = { "--pdeathsig", "KILL", table.unpack(self.command) },
    cwd = options.cwd or self.folder.root,
    env = environment(self.command[1], options.env),
    stdio = { self.input, stdout, stderr },
  }, function(code, signal)
    self.status = signal ~= 0 and 128 + signal or code
    self.handle:close()
  end))
  uv.fs_close(stdout)
  uv.fs_close(stderr)
end

-- Options: `folder` (the working folder; a new one by default) or `cwd`, `files` (name to content, written there
-- first), `env` (false unsets), and `stdin`: content, or true to keep it open for `write`.
function Process.start(command, options)
  options = options or {}
  local self = setmetatable({
    command = command,
    folder = options.folder or Folder.new(),
    logs = options.logs or Folder.new(),
    input = uv.new_pipe(),
  }, Process)
  for name, content in pairs(options.files or {}) do self.folder:write(name, content) end
  launch(self, options)
  scope.defer(function() self:stop("kill") end)
  if options.stdin ~= true then self:write(options.stdin or ""):close_stdin() end
  return self
end

function Process:describe()
  return ("%s (status %s)\nstdout: %s\nstderr: %s"):format(
    table.concat(self.command, " "), self.status, self.stdout:sub(-2000), self.stderr:sub(-6000))
end

-- `content` is bytes, or a list of records to send as JSON Lines.
function Process:write(content)
  self.input:write(type(content) == "table" and json.encode_lines(content) or content)
  return self
end

function Process:close_stdin()
  self.input:shutdown(function()
    if not self.input:is_closing() then self.input:close() end
  end)
  return self
end

local function proc_file(self, name)
  local file <close> = assert(io.open(("/proc/%d/%s"):format(self.pid, name)))
  return file:read("a")
end

-- `name` is such as "term", "int", "hup" or "kill". After "stop", it returns once the program stands still.
function Process:signal(name)
  name = "sig" .. name:lower():gsub("^sig", "")
  if not self.status then self.handle:kill(name) end
  if name == "sigstop" then self:wait_until(function() return proc_file(self, "stat"):find "%) T " end, "a halt") end
  return self
end

-- The statuses of SIGILL, SIGBUS, SIGFPE and SIGSEGV. SIGABRT is not among them, as libzmq aborts when memory runs out.
local CRASHES = { [132] = true, [135] = true, [136] = true, [139] = true }

-- Waits for the end. A crash or a sanitizer's report fails the test, even one that was about to kill the program.
function Process:wait(seconds)
  if self.is_reaped then return self end
  wait(function() return self.status end, function() return "the end of " .. self:describe() end, seconds)
  if not self.input:is_closing() then self.input:close() end
  self.is_reaped = true
  local stderr = self.stderr
  if stderr:find("ERROR: %a+Sanitizer") or stderr:find(":%d+:%d+: runtime error: ") then
    error("a sanitizer reported on " .. self:describe(), 0)
  end
  if CRASHES[self.status] or stderr:find "Assertion `.-' failed" then
    error("a crash of " .. self:describe(), 0)
  end
  return self
end

function Process:stop(signal) return self:signal(signal or "term"):wait() end

-- Returns the first true value of `condition(self)`, and fails at once if the program ends without it.
function Process:wait_until(condition, what)
  local function describe() return (what or "a condition") .. " from " .. self:describe() end
  return wait(function()
    return condition(self) or self.status and error("it ended while waiting for " .. describe(), 0)
  end, describe)
end

-- Waits for plain `text` on stdout or stderr.
function Process:wait_for(text)
  self:wait_until(function()
    return self.stdout:find(text, 1, true) or self.stderr:find(text, 1, true)
  end, ("%q"):format(text))
  return self
end

-- Waits for at least `count` rows on stdout, and returns them all.
function Process:wait_rows(count)
  self:wait_until(function() return select(2, self.stdout:gsub("\n", "")) >= count end, count .. " rows")
  return self.rows
end

-- Waits until the main thread has gone a while without waking or running, which one that polls or spins never does.
function Process:wait_rest()
  local last, unchanged = nil, 0
  self:wait_until(function()
    local activity = proc_file(self, "status"):match "\nvoluntary_ctxt_switches:%s*%d+" .. proc_file(self, "schedstat")
    last, unchanged = activity, activity == last and unchanged + 1 or 0
    return unchanged >= 30
  end, "a lasting sleep")
  return self
end

-- Resident memory, in bytes.
function Process:rss() return tonumber(proc_file(self, "status"):match("VmRSS:%s*(%d+) kB")) * 1024 end

return Process
