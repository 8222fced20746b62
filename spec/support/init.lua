-- Drives the weir binary that WEIR names, from outside. See process.lua for options and for what a process offers.
local path = require "pl.path"
local uv = require "luv"
local Folder = require "spec.support.folder"
local Process = require "spec.support.process"
local Random = require "spec.support.random"

local binary = path.abspath(os.getenv("WEIR") or "build/weir")

local support = {
  root = uv.cwd(),
  binary = binary,
  build = path.dirname(binary),
  -- Sanitizers inflate resident memory, so tests of it have nothing to say under them.
  is_sanitized = os.getenv("WEIR_SANITIZED") ~= nil,
  -- A folder of public data sets, for the tests that can use one.
  data = os.getenv("WEIR_TEST_DATA") and path.abspath(os.getenv("WEIR_TEST_DATA")),
  json = require "spec.support.json",
  wait_until = require "spec.support.wait",
  defer = require("spec.support.scope").defer,
  folder = Folder.new,
  random = Random.new,
  spawn = Process.start,
}

-- Runs any program to its end.
function support.execute(command, options) return Process.start(command, options):wait() end

-- Runs weir to its end with exactly these arguments.
function support.weir(arguments, options)
  return support.execute({ support.binary, table.unpack(arguments) }, options)
end

-- Starts Python source, unbuffered, on Debian's interpreter: the one that has pyzmq and msgpack.
function support.python(source, options)
  local arguments = options and options.args or {}
  return Process.start({ "/usr/bin/python3", "-u", "-c", source, table.unpack(arguments) }, options)
end

-- The script is saved as script.lua. One that does not require weir gets that on its first line, so lines keep their
-- numbers.
local function start_script(arguments, script, options)
  options = setmetatable({}, { __index = options })
  options.folder = options.folder or Folder.new()
  local prelude = script:find("require%s*%(?%s*[\"']weir[\"']") and "" or 'local weir = require "weir"; '
  local file = options.folder:write("script.lua", prelude .. script)
  local command = { support.binary, arguments[1], options.cwd and file or "script.lua", table.unpack(arguments, 2) }
  for _, argument in ipairs(options.args or {}) do command[#command + 1] = tostring(argument) end
  return Process.start(command, options)
end

-- Starts `weir run` on a script's text. `options.args` follow on the command line. Runs that are given the same folder
-- as `options.logs` have the same --rejects and --stats.
function support.start(script, options)
  local logs = options and options.logs or Folder.new()
  local arguments = { "run", "--stats", logs:path("stats.json"), "--rejects", logs:path("rejects.jsonl") }
  return start_script(arguments, script, setmetatable({ logs = logs }, { __index = options }))
end

function support.run(script, options) return support.start(script, options):wait() end

local function expect_status(status, process)
  if process.status ~= status then error(("expected status %d of %s"):format(status, process:describe()), 3) end
  return process
end

-- The rows of a run that must end well and reject nothing.
function support.rows(script, options) return expect_status(0, support.run(script, options)).rows end

function support.check(script, options) return start_script({ "check" }, script, options):wait() end

-- What `weir check` says of a script that it must refuse.
function support.mistake(script, options) return expect_status(2, support.check(script, options)).stderr end

-- Ports lie below the range that the kernel hands to outgoing connections. Each run starts elsewhere in them.
local FIRST_PORT, PORT_COUNT, PORTS_PER_RUN = 10000, 22000, 211
local port_number = math.tointeger(uv.os_getpid()) * PORTS_PER_RUN

local function close(handle)
  handle:close()
  uv.run("nowait")
end

-- A port may stay unused for a while, as that of a server which is away. Until the test ends, a UDP socket with that
-- number on 127.0.0.2 keeps the spec files that run beside this one from taking it.
local function reserve(port)
  local lock, probe = uv.new_udp(), uv.new_tcp()
  local is_free = lock:bind("127.0.0.2", port) and probe:bind("127.0.0.1", port) and probe:listen(1, function() end)
  close(probe)
  support.defer(function() close(lock) end)
  return is_free
end

-- A loopback port that nothing listens on; with `count`, the first of that many in a row.
function support.port(count)
  local free_in_a_row = 0
  for _ = 1, PORT_COUNT do
    port_number = port_number + 1
    local port = FIRST_PORT + port_number % PORT_COUNT
    free_in_a_row = port > FIRST_PORT and reserve(port) and free_in_a_row + 1 or 0
    if free_in_a_row == (count or 1) then return port - free_in_a_row + 1 end
  end
  error("no port is free", 2)
end

function support.endpoint() return "tcp://127.0.0.1:" .. support.port() end

return support
