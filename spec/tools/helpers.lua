local support = require "spec.support"

local helpers = {}

function helpers.start(arguments, options)
  return support.spawn({ support.binary, table.unpack(arguments) }, options)
end

function helpers.expect(status, process)
  assert(process:wait().status == status, ("expected status %d of %s"):format(status, process:describe()))
  return process
end

local PRELUDE = "import json, msgpack, socket, struct, sys, time, zlib, zmq\ncontext = zmq.Context()\n"

function helpers.python(source, ...) return support.python(PRELUDE .. source, { args = { ... }, stdin = true }) end

-- Each subscriber that comes gets `frames(i)` for i from 0 to `count` - 1. `source` defines that function.
function helpers.publisher(source, count)
  local endpoint = support.endpoint()
  helpers.python(source .. [[

feed = context.socket(zmq.XPUB)
feed.setsockopt(zmq.XPUB_VERBOSE, 1)
feed.setsockopt(zmq.SNDHWM, 0)
feed.bind(sys.argv[1])
print("bound")
while True:
    if feed.recv()[0] != 1: continue
    while feed.poll(50): feed.recv()
    for i in range(int(sys.argv[2])): feed.send_multipart(frames(i))
]], endpoint, tostring(count)):wait_for("bound")
  return endpoint
end

-- Runs a shell command on a terminal of that size, and passes on what the terminal is sent. Lines on stdin are Python,
-- with `key(bytes)` and `resize(rows, columns)`. At the end it says whether the terminal's settings are as they were.
function helpers.on_terminal(command, rows, columns, options)
  return support.python([=[
import fcntl, os, select, struct, subprocess, sys, termios
master, slave = os.openpty()
def resize(rows, columns): fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
def key(keys): os.write(master, keys)
resize(int(sys.argv[2]), int(sys.argv[3]))
before = termios.tcgetattr(slave)
child = subprocess.Popen(["sh", "-c", "exec " + sys.argv[1]], stdin=slave, stdout=slave, stderr=slave,
                         start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
while True:
    is_over = child.poll() is not None
    ready = select.select([master, 0], [], [], 0.05)[0]
    if master in ready: sys.stdout.buffer.write(os.read(master, 65536))
    elif is_over: break
    if 0 in ready: exec(os.read(0, 4096))
print("settings", "kept" if termios.tcgetattr(slave) == before else "changed", file=sys.stderr)
sys.exit(child.returncode)
]=], {
    args = { command, tostring(rows), tostring(columns) }, stdin = true, files = options and options.files,
    env = { TERM = "xterm", LC_ALL = "C.UTF-8", NO_COLOR = false, WEIR = support.binary },
  })
end

return helpers
