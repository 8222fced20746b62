-- Files, the standard streams, and nowhere.
local check = require "weir.check"
local mistake = require "weir.mistake"
local native = require "weir.native"
local value = require "weir.connector.value"

local file = {}

---A constructor that takes no options.
---@param name string
---@param connector table
---@return fun(given: table?): weir.Connector
local function without_options(name, connector)
  return function(given)
    local is_empty = given == nil or type(given) == "table" and next(given) == nil
    if not is_empty then mistake.raise("%s takes no options", name) end
    return value.new(check.merge(connector))
  end
end

file.stdin = without_options("weir.stdin",
  { plan = { kind = "file" }, text = "stdin", can_read = true, is_stream = true, is_finite = true })
file.stdout = without_options("weir.stdout",
  { plan = { kind = "file" }, text = "stdout", can_write = true, is_stream = true })
file.discard = without_options("weir.discard", { plan = { kind = "discard" }, text = "discard", can_write = true })

---@param path string
---@return weir.Connector
local function plain(path)
  return value.new {
    plan = { kind = "file", path = path }, text = path, path = path, can_read = true, can_write = true,
    is_stream = true, is_finite = true, is_rereadable = not native.is_pipe(path),
    -- A reload that gives the file other options must close it before it opens it again.
    plan_for_sink = function() return { claims = { ["file:" .. path] = true } } end,
  }
end

---A recording is known by its first bytes, whatever its name.
---@param path string
---@param options table?
---@return weir.Connector
function file.named(path, options)
  check.expect(type(path) == "string" and path:find "^[^\0]+$", "the argument of weir.file", "a path", path)
  local series = options ~= nil and require "weir.connector.file_series"(path, options)
  if series then return series end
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
