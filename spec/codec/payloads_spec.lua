-- Runs each recipe of docs/payloads.md on the messages that are shown under it, as a topic, a space and a payload.
local file = require "pl.file"
local support = require "spec.support"

local MOST_LINES = 15
local RECIPE = "## ([^\n]*).-```lua check\n(.-)```\n```text message\n(.-)```\n```jsonl\n(.-)```"

describe("the recipes for devices", function()
  local count = 0
  for title, script, messages, output in file.read("docs/payloads.md"):gmatch(RECIPE) do
    count = count + 1
    it("give the rows that are shown for " .. title, function()
      assert(select(2, script:gsub("\n", "")) <= MOST_LINES)
      local endpoint, folder = support.endpoint(), support.folder()
      support.python([[
import sys, zmq
socket = zmq.Context().socket(zmq.PUSH)
socket.bind(sys.argv[1])
for line in sys.argv[2].splitlines(): socket.send_multipart(line.encode().split(b" ", 1))
sys.stdin.read()]], { args = { endpoint, messages }, stdin = true })
      -- A socket of the test's stands in for the one that the recipe reads, and a file for the one that it writes.
      local stand_in = ("local weir = require 'weir'; local own = weir.zmq.pull { connect = %q }; "
        .. "weir = setmetatable({ mqtt = function() return own end, zmq = { sub = function() return own end } }, "
        .. "{ __index = weir })"):format(endpoint)
      script = script:gsub('local weir = require "weir"', stand_in)
        :gsub("to = weir.mqtt", "to = require('weir').mqtt")
      support.rows(script, { folder = folder,
        args = { "--count", select(2, messages:gsub("\n", "")), "--out", "out=out.jsonl" } })
      assert.equal(output, folder:read "out.jsonl")
    end)
  end

  it("are all found", function() assert.equal(6, count) end)
end)
