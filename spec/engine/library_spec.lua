local support = require "spec.support"
local peers = require "spec.connector.peers"

local ONE, TWO = 'push={"n":1}', 'push={"n":2}'

local function script(sink_options, more_fields)
  return ([[local weir = require "weir"
    weir.source("s", { from = weir.zmq.pull { bind = "tcp://127.0.0.1:1" }, format = "json",
                       fields = { n = "int", %s } }):sink("out", { format = "json", %s })]])
    :format(more_fields or "", sink_options or "")
end

local function start(source, ...)
  return support.spawn({ support.build .. "/library_host", "script.lua", ... }, { files = { ["script.lua"] = source } })
end

local function printed(source, ...)
  local host = start(source, ...):wait()
  assert(host.status == 0, host:describe())
  return host.stdout
end

describe("weir.h", function()
  it("takes no push past `count`", function()
    assert.equal('open 0\npush 0\npush 0\npush 2 `s` has ended\n{"n":1}\n{"n":2}\nfinish 0\n',
      printed(script(), "count=2", ONE, TWO, ONE, "finish"))
  end)

  it("gives a message its topic", function()
    assert.contains(printed(script("", 'room = { "string", meta = "topic" }'), "topic=lab", ONE, TWO, "finish"),
      '{"n":1,"room":"lab"}\n{"n":2,"room":"lab"}\n')
  end)

  it("refuses a format that it does not know, and keeps that error", function()
    local refusal = ' 2 `format` in the options must be "msgpack", "json" or "csv", not "JSON"\n'
    assert.equal("open" .. refusal .. "push" .. refusal .. "finish" .. refusal,
      printed(script(), "format=JSON", ONE, "finish"))
  end)

  it("refuses to move rows from within a callback", function()
    assert.equal('open 0\npush 0\npush 0\n{"n":1}\nwithin: 2 2 2 2\n{"n":2}\nwithin: 2 2 2 2\npoll 4\nfinish 0\n',
      printed(script(), "reenter", ONE, TWO, "poll", "finish"))
    assert.matches("missing[^\n]*\nwithin: 2 2 2 2\npush 0\n", printed(script(), "reenter", "push={}"))
  end)

  it("lets the host's loop run while a sink waits for its peer, and loses nothing", function()
    local endpoint = support.endpoint()
    local host = start(script(("to = weir.zmq.push { bind = %q }"):format(endpoint)), "send", "on_wait", ONE, TWO,
      "poll", "finish"):wait_for "the host's loop runs"
    local reader = peers.zmq(endpoint, "pull = socket(zmq.PULL)\nwhile True: print(pull.recv().decode())")
    assert.rows(peers.numbers(1, 2), reader:wait_rows(2))
    assert.contains(host:wait().stdout, "finish 0\n")
  end)
end)
