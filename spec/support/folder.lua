-- A temporary folder, removed with its scope.
local dir = require "pl.dir"
local path = require "pl.path"
local utils = require "pl.utils"
local uv = require "luv"
local json = require "spec.support.json"
local scope = require "spec.support.scope"

local Folder = {}
Folder.__index = Folder

function Folder.new()
  local root = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/weir-spec-XXXXXX"))
  scope.defer(function() os.execute("rm -rf " .. utils.quote_arg(root)) end)
  return setmetatable({ root = root }, Folder)
end

function Folder:path(name) return self.root .. "/" .. name end

-- `content` is bytes, or a list of records to write as JSON Lines. Returns the file's path.
function Folder:write(name, content)
  local file = self:path(name)
  assert(dir.makepath(path.dirname(file)))
  assert(utils.writefile(file, type(content) == "table" and json.encode_lines(content) or content, true))
  return file
end

function Folder:append(name, bytes)
  local file <close> = assert(io.open(self:path(name), "ab"))
  assert(file:write(bytes))
end

-- The file's bytes, or nil if there is no such file.
function Folder:read(name) return (utils.readfile(self:path(name), true)) end

-- The complete lines of a JSON Lines file, which may still be growing or not be there yet.
function Folder:rows(name) return json.decode_lines((self:read(name) or ""):match("^.*\n") or "") end

return Folder
