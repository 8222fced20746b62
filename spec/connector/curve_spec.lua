local support = require "spec.support"
local peers = require "spec.connector.peers"
local copy, numbers = peers.copy, peers.numbers

local CERTIFICATES = [[
import zmq.auth
def keys(name):
    public, secret = zmq.auth.load_certificate(name + ".key_secret")
    return dict(curve_publickey=public, curve_secretkey=secret)
def client(name):
    return socket(zmq.PUSH, curve_serverkey=keys("server")["curve_publickey"], **keys(name))
]]

describe("CURVE", function()
  local endpoint, here

  setup(function()
    here = { folder = support.folder() }
    assert.equal(0, support.python([[
import os, zmq.auth
os.umask(0o077)
for name in "server", "friend", "stranger": zmq.auth.create_certificates(".", name)]], here):wait().status)
  end)
  before_each(function() endpoint = support.endpoint() end)

  local function server(clients, secret)
    return ("weir.zmq.pull { bind = %q, curve = { secret = %q, clients = %s } }")
      :format(endpoint, secret or "server.key_secret", clients)
  end
  local function key(name, which) return here.folder:read(name .. ".key_secret"):match(which .. '%-key = "(.-)"') end

  it("admits a listed client, and neither a stranger nor one without keys", function()
    local weir = support.start(copy(server '"friend.key"'), here)
    local client = peers.zmq(endpoint, CERTIFICATES .. [[
refused = client("stranger"), socket(zmq.PUSH)
for push in refused: push.send(pack({"n": 0}))
sys.stdin.readline()
friend = client("friend")
friend.send(pack({"n": 1}))]], here)
    weir:wait_for("a handshake failed")
    client:write("\n")
    weir:wait_rows(1)
    assert.rows(numbers(1, 1), weir:stop().rows)
  end)

  it("keeps the lists of two servers apart", function()
    local other = support.endpoint()
    local weir = support.start(([[
      local function serve(name, endpoint, client)
        local from = weir.zmq.pull { bind = endpoint, curve = { secret = "server.key_secret", clients = { client } } }
        weir.source(name, { from = from, fields = { n = "int" } }):each(function(row) print(name, row.n) end)
      end
      serve("a", %q, %q); serve("b", %q, "stranger.key")]]):format(endpoint, key("friend", "public"), other), here)
    peers.zmq(endpoint, CERTIFICATES .. 'push = client("stranger")\npush.send(pack({"n": 1}))', here)
    peers.zmq(other, CERTIFICATES .. 'push = client("stranger")\npush.send(pack({"n": 2}))', here)
    weir:wait_for("a handshake failed on " .. endpoint):wait_for("b\t2"):stop()
    assert.not_contains(weir.stdout .. weir.stderr, "a\t1")
  end)

  it("lets a sink hold its rows until the server admits it", function()
    local refusing = support.start(copy(server "{}"), here)
    local sender = support.start(copy("weir.rows { { n = 1 } }", ([[
      weir.zmq.push { connect = %q, curve = { secret = %q, server = %q } }]])
      :format(endpoint, here.folder:path("friend.key_secret"), here.folder:path("server.key"))))
    sender:wait_for("a handshake failed")
    assert.rows({}, refusing:stop().rows)
    assert.rows(numbers(1, 1), support.start(copy(server '"friend.key"'), here):wait_rows(1))
    assert.equal(0, sender:wait().status)
  end)

  it("refuses a secret key that others can read", function()
    support.execute({ "install", "-m", "640", "server.key_secret", "open.key_secret" }, here)
    local weir = support.run(copy(server("{}", "open.key_secret")), here)
    assert.equal(1, weir.status)
    assert.contains(weir.stderr, "open.key_secret holds a secret, but others have access to it; run: chmod 600")
  end)

  it("needs a list of clients on a server", function()
    assert.contains(support.mistake(copy(server "nil")), "`curve` needs either `clients`")
  end)

  it("never shows a secret key", function()
    local secret = key("server", "secret")
    for _, run in ipairs {
      support.check(copy(server '"friend.key"'), { folder = here.folder, args = { "--json" } }),
      support.run(copy(server("{}", secret)), here),
      support.run(("weir.zmq.pull { bind = %q, curve = %q }"):format(endpoint, secret), here),
    } do
      assert.not_equal("", run.stdout .. run.stderr)
      assert.not_contains(run.stdout .. run.stderr, secret)
    end
  end)
end)
