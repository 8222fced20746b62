-- weir.exec: a program whose output is a source's input, or whose input is a sink's output.
local check = require "weir.check"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

---@type weir.Checker
local function word(given, label)
  local text = (type(given) == "string" or type(given) == "number") and tostring(given)
  check.expect(text and not text:find "\0", label, "text", given)
  return text
end

---@param given string[] the program, then its arguments
---@return weir.Connector
return function(given)
  check.expect(type(given) == "table", "the argument of weir.exec", 'a list such as { "journalctl", "-f" }', given)
  local option = mistake.names(given)[1]
  if option then mistake.raise("`%s` is no option of weir.exec, which takes a program and its arguments", option) end
  local command = check.list_of(word)(given, "each word of weir.exec")
  if (command[1] or "") == "" then mistake.raise "weir.exec needs a program" end
  return value.new {
    plan = { kind = "exec", command = command },
    text = "the program " .. command[1], -- an argument may be a secret
    can_read = true, can_write = true, is_stream = true, is_live = true, has_topics = false, default_format = "json",
  }
end
