-- The `curve` option of a ZeroMQ socket. Public keys are read here, so that a reload sees a changed list of clients.
-- The secret key stays in its file until the socket opens. No error message shows text that might be a secret key.
local check = require "weir.check"
local mistake = require "weir.mistake"

local KEY_PATTERN = "^" .. ("[%w.:+=^!/*?&<>()%[%]{}@%%$#-]"):rep(40) .. "$"

---Z85 has dots and slashes, so a path can look like a key.
---@param text string
---@return boolean
local function is_key(text)
  return text:find(KEY_PATTERN) ~= nil and not text:find "%.key$" and not text:find "%.key_secret$"
end

---A public key, or the path of its certificate.
---@type weir.Checker
local function public_key(text, label)
  if is_key(check.name(text, label)) then return text end
  local file <close>, problem = io.open(text)
  if not file then mistake.raise("%s is neither a key of 40 characters nor a file: %s", label, problem) end
  local key = (assert(file):read(8192) or ""):match "public%-key%s*=%s*[\"']([^\"']*)"
  if not (key and key:find(KEY_PATTERN)) then mistake.raise("%s: %s holds no public key", label, text) end
  return key
end

---@type weir.Checker
local function secret_file(path, label)
  if is_key(check.name(path, label)) then
    mistake.raise("%s must be the path of a .key_secret file, not the key itself", label)
  end
  return { file = path }
end

local CHECKERS = { secret = secret_file, server = public_key, clients = check.list_of(public_key) }

---@type weir.Checker
return function(given, label)
  if type(given) ~= "table" then mistake.raise("%s must be { secret, clients } or { secret, server }", label) end
  local options = check.options("`curve`", given, CHECKERS)
  if (options.server == nil) == (options.clients == nil) then
    mistake.raise "`curve` needs either `clients`, the public keys that a server admits, or `server`, the one to trust"
  end
  if options.clients and not options.secret then mistake.raise "`curve` with `clients` needs `secret`" end
  return options
end
