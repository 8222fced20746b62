-- Files, the standard streams, and nowhere.
local check = require "weir.check"
local native = require "weir.native"
local value = require "weir.connector.value"

local file = {}

---@return weir.Connector
function file.stdin()
  return value.new { plan = { kind = "file" }, text = "stdin", can_read = true, is_stream = true, is_finite = true }
end

---@return weir.Connector
function file.stdout()
  return value.new { plan = { kind = "file" }, text = "stdout", can_write = true, is_stream = true }
end

---@return weir.Connector
function file.discard() return value.new { plan = { kind = "discard" }, text = "discard", can_write = true } end

---@param path string
---@return weir.Connector
local function plain(path)
  return value.new {
    plan = { kind = "file", path = path }, text = path, path = path, can_read = true, can_write = true,
    is_stream = true, is_finite = true, is_rereadable = true,
  }
end

---A recording is known by its first bytes, whatever its name.
---@param path string
---@return weir.Connector
function file.named(path)
  check.expect(type(path) == "string" and path:find "^[^\0]+$", "the argument of weir.file", "a path", path)
  if not native.is_recording(path) then return plain(path) end
  return value.new {
    plan = { kind = "recording", path = path }, text = "the recording " .. path, path = path,
    can_read = true, is_recorded = true, is_finite = true, is_rereadable = true,
  }
end

---A path as the command line gives it, where "-" is a standard stream.
---@param path string
---@param direction "in"|"out"
---@return weir.Connector
function file.of_path(path, direction)
  if direction == "in" then return path == "-" and file.stdin() or file.named(path) end
  return path == "-" and file.stdout() or plain(path)
end

return file
