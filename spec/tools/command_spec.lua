local helpers = require "spec.tools.helpers"
local support = require "spec.support"
local utils = require "pl.utils"
local uv = require "luv"

local COMMANDS = { "run", "check", "peek", "record", "send", "top", "keygen" }

describe("the command line", function()
  it("has help with examples for each command, and each option in the man page", function()
    local overview = support.weir({ "--help" }).stdout
    local manual = utils.readfile(support.root .. "/docs/weir.1"):gsub("\\%-", "-")
    for _, command in ipairs(COMMANDS) do
      local help = helpers.expect(0, support.weir { command, "--help" }).stdout
      assert.contains(overview, "\n  " .. command .. " ")
      assert.contains(help, "examples:\n  weir ")
      assert.equal(help, support.weir({ "help", command }).stdout)
      for option in help:gmatch "%-%-[%l-]+" do assert.contains(manual, option) end
    end
  end)

  it("names the nearest command or option to a wrong one", function()
    for message, arguments in pairs {
      ["did you mean `peek`?"] = { "peak" },
      ["did you mean `weir run a.lua`?"] = { "a.lua" },
      ["did you mean --metrics?"] = { "run", "a.lua", "--metrix", "1" },
      ["--count needs a value"] = { "peek", "a.csv", "--count" },
      ["-x is no option"] = { "top", "-x" },
      ["are for tcp:// and ipc://"] = { "peek", "a.csv", "--bind" },
    } do
      assert.contains(helpers.expect(2, support.weir(arguments)).stderr, message)
    end
  end)
end)

describe("weir keygen", function()
  it("writes a private pair once, with which weir send and weir peek talk", function()
    local options = { folder = support.folder(), files = { ["a.csv"] = "v\n1\n" } }
    for _, name in ipairs { "server", "client" } do helpers.expect(0, support.weir({ "keygen", name }, options)) end
    assert.equal(tonumber("600", 8), uv.fs_stat(options.folder:path "server.key_secret").mode & 511)
    assert.contains(helpers.expect(1, support.weir({ "keygen", "server" }, options)).stderr, "File exists")
    local endpoint = support.endpoint()
    local send = helpers.start({ "send", "a.csv", endpoint, "--with",
      'curve = { secret = "server.key_secret", clients = "client.key" }' }, options)
    local peek = support.weir({ "peek", endpoint, "--count", "1", "--with",
      'curve = { secret = "client.key_secret", server = "server.key" }' }, { folder = options.folder })
    assert.contains(peek.stdout, 'curve = { secret = "client.key_secret", server = "server.key" }')
    helpers.expect(0, send)
  end)
end)

describe("the progress bar", function()
  -- It dawdles over every thousandth row until the file `go` is there.
  local files = { ["a.csv"] = "v\n" .. ("1\n"):rep(500000), ["a.lua"] = [[
    local weir, count = require "weir", 0
    weir.source("s", { from = weir.file "a.csv", fields = { v = "int" } }):each(function()
      count = count + 1
      if count % 1000 == 0 and not io.open "go" then os.execute "sleep 0.05" end
    end)]] }

  it("keeps the last line of a terminal for itself, and gives it back", function()
    local run = helpers.on_terminal('"$WEIR" run a.lua', 10, 60, { files = files }):wait_for "% ["
    run.folder:write("go", "")
    assert.contains(helpers.expect(0, run).stdout, "\27[1;9r\27[10;1H")
    assert.equal("\0277\27[r\0278\27[J", run.stdout:sub(-10))
  end)
end)
