-- The standard functions that a native program can stand in for, by name. They are noted before the script runs, as it
-- may replace them.
local standard = {}

local OTHERS = {
  error = error, assert = assert, tostring = tostring, tonumber = tonumber, select = select, date = os.date,
}

for _, library in ipairs { math, string, OTHERS } do
  for name, fn in pairs(library) do
    if type(fn) == "function" and debug.getinfo(fn, "S").what == "C" then standard[name] = fn end
  end
end

return standard
