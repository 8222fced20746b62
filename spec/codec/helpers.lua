local support = require "spec.support"

local helpers = {}

-- Reads `bytes` as a file with that extension. `options` is the source's options as script text.
function helpers.read(extension, bytes, options, prelude)
  local name = "in." .. extension
  local script = ("%s weir.source('s', { from = weir.file %q, %s }):sink 'out'"):format(prelude or "", name, options)
  return support.run(script, { files = { [name] = bytes } })
end

-- The rows of a file that must be read without a reject.
function helpers.rows(...)
  local run = helpers.read(...)
  assert(run.status == 0, run.stderr)
  return run.rows
end

function helpers.column(rows, name)
  local values = {}
  for i, row in ipairs(rows) do values[i] = row[name] end
  return values
end

function helpers.details(run) return helpers.column(run.rejects, "detail") end

function helpers.hex(text)
  return (text:gsub("%X", ""):gsub("..", function(byte) return string.char(tonumber(byte, 16)) end))
end

-- msgpack from parts that are packed already.
function helpers.text(text)
  return (#text < 32 and string.char(0xa0 + #text) or "\xdb" .. (">I4"):pack(#text)) .. text
end

-- Takes keys and packed values in turn.
function helpers.map(entries)
  local parts = { string.char(0x80 + #entries // 2) }
  for i = 1, #entries, 2 do parts[#parts + 1] = helpers.text(entries[i]) .. entries[i + 1] end
  return table.concat(parts)
end

local PEER = "import gzip, json, msgpack, struct, sys, zlib, zmq\ncontext = zmq.Context()\n"

-- Sends messages to a source over ZeroMQ. `messages` is Python for a list, of bytes or of lists of frames.
function helpers.receive(messages, count, options, prelude)
  local endpoint = support.endpoint()
  support.python(PEER .. ([[
socket = context.socket(zmq.PUSH)
socket.bind(%q)
for message in %s:
    socket.send_multipart(message if isinstance(message, list) else [message])
sys.stdin.read()
]]):format(endpoint, messages), { stdin = true })
  local script = "%s weir.source('s', { from = weir.zmq.pull { connect = %q }, %s }):sink 'out'"
  return support.run(script:format(prelude or "", endpoint, options), { args = { "--count", count } })
end

-- Runs a script whose SOCKET is a ZeroMQ peer, and gives the repr of `reading`, Python on `m`, for each message.
function helpers.sent(script, count, reading)
  local endpoint = support.endpoint()
  local peer = support.python(PEER .. ([[
socket = context.socket(zmq.PULL)
socket.bind(%q)
for _ in range(%d):
    m = socket.recv()
    print(repr(%s))
]]):format(endpoint, count, reading))
  support.rows((script:gsub("SOCKET", ("weir.zmq.push { connect = %q }"):format(endpoint))))
  local lines = {}
  for line in peer:wait().stdout:gmatch "[^\n]+" do lines[#lines + 1] = line end
  assert(peer.status == 0, peer.stderr)
  return lines
end

return helpers
