-- Lua's own `math` functions and a few others by name, noted before the script can replace them.
local standard = {}

for _, library in ipairs { math, { error = error, assert = assert, tostring = tostring, format = string.format } } do
  for name, fn in pairs(library) do
    if type(fn) == "function" and debug.getinfo(fn, "S").what == "C" then standard[name] = fn end
  end
end

return standard
