local check = require "weir.check"
local mistake = require "weir.mistake"

---The entries of a table such as `{ "a", "b", new = "old" }`: its list in order, then the named ones by name.
---@param given any
---@param label string
---@return { name: string?, value: any }[]
return function(given, label)
  for key in pairs(check.table(given, label)) do
    local is_position = math.type(key) == "integer" and key >= 1 and key <= #given
    check.expect(is_position or type(key) == "string", label, "a list of names", given)
  end
  local entries = {}
  for i = 1, #given do entries[i] = { value = given[i] } end
  for _, name in ipairs(mistake.names(given)) do table.insert(entries, { name = name, value = given[name] }) end
  return entries
end
