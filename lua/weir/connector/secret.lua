-- An option that may be a secret: text, `{ env = "NAME" }` or `{ file = "path" }`. runtime/connector/secret.c reads it.
local check = require "weir.check"
local mistake = require "weir.mistake"

---@type weir.Checker
return function(given, label)
  if type(given) ~= "table" then
    local text = (type(given) == "string" or type(given) == "number" or type(given) == "boolean") and tostring(given)
    if not text or text:find "\0" then mistake.raise("%s must be text, { env = NAME } or { file = PATH }", label) end
    return { text = text }
  end
  local source = check.options(label, given, { env = check.name, file = check.name })
  if (source.env == nil) == (source.file == nil) then mistake.raise("%s needs either `env` or `file`", label) end
  return source
end
