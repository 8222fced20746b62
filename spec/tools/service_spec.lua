local peers = require "spec.connector.peers"
local support = require "spec.support"
local uv = require "luv"

local MANAGER = [[
import socket, sys
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind(sys.argv[1].replace("@", "\0"))
print("listening", file=sys.stderr)
while True: print(manager.recv(99).decode())]]

-- Stands in for systemd. Its stdout has a line for each notification.
local function manager_at(address)
  local manager = support.python(MANAGER, { args = { address } }):wait_for("listening")
  return manager, { NOTIFY_SOCKET = address, WATCHDOG_USEC = "80000" }
end

local function wait_pings(manager, count)
  local before = #manager.stdout
  manager:wait_until(function() return select(2, manager.stdout:sub(before + 1):gsub("WATCHDOG=1", "")) >= count end)
end

describe("a run under systemd", function()
  it("says that it is ready, and pings the watchdog while it is idle", function()
    for _, address in ipairs { support.folder():path("notify"), "@weir-spec-" .. uv.os_getpid() } do
      local manager, env = manager_at(address)
      support.start(peers.copy "weir.stdin()", { stdin = true, env = env })
      wait_pings(manager, 3)
      assert.equal(1, select(2, manager.stdout:gsub("READY=1", "")))
    end
  end)

  it("pings while it waits for a peer, and not while a function is stuck", function()
    local manager, env = manager_at(support.folder():path("notify"))
    local waiting = support.start(peers.copy("weir.rows { { n = 1 } }",
      ("weir.zmq.push { bind = %q }"):format(support.endpoint())), { env = env }):wait_for("is waiting for")
    wait_pings(manager, 3)
    waiting:stop("kill")

    manager, env = manager_at(support.folder():path("notify"))
    support.start([[weir.source("in", { from = weir.rows { { n = 1 } }, fields = { n = "int" } })
      :each(function() os.execute "sleep 0.5; echo slept $NOTIFY_SOCKET." os.exit() end)]], { env = env })
      :wait_for("slept ."):wait()
    assert.is_true(select(2, manager:wait_for("READY=1").stdout:gsub("WATCHDOG=1", "")) <= 3)
  end)

  it("takes a secret that LoadCredential= has made readable to its group, and no other such file", function()
    local folder = support.folder()
    local function run(name, mode)
      assert(uv.fs_chmod(folder:write(name, "http://127.0.0.1:1\n"), tonumber(mode, 8)))
      return support.run(peers.copy("weir.rows {}", ("weir.http { url = { file = %q } }"):format(name)),
        { folder = folder, env = { CREDENTIALS_DIRECTORY = folder:path("credentials") } })
    end
    assert.equal(0, run("credentials/a", "440").status)
    assert.contains(run("credentials/b", "444").stderr, "others have access")
    assert.contains(run("credentials-not/a", "440").stderr, "others have access")
  end)
end)

describe("the unit", function()
  it("checks the script at a reload with the arguments that it runs with", function()
    local file <close> = assert(io.open "scripts/package/weir@.service")
    local unit = file:read "a"
    assert.equal(assert(unit:match "\nExecStart=weir run ([^\n]+)"), unit:match "\nExecReload=weir check ([^\n]+)")
  end)
end)
