-- The checker for the name of a time zone. It looks where runtime/row/zone.c will.
local check = require "weir.check"
local mistake = require "weir.mistake"

---@param name string the name of a file in the system's zone data
---@param how string|integer what to read, as for `file:read`
---@return string?
local function read_zone_data(name, how)
  local folder = (os.getenv "TZDIR" or ""):match ".+" or "/usr/share/zoneinfo"
  local file <close> = io.open(folder .. "/" .. name, "rb")
  return file and file:read(how)
end

---@param name string
---@return string
local function advice(name)
  if not read_zone_data("UTC", 1) then return "this machine has no zone data: install tzdata" end
  local names = {}
  for listed in (read_zone_data("zone.tab", "a") or ""):gmatch "\n%u%u\t%S+\t(%S+)" do names[#names + 1] = listed end
  return mistake.suggest(name, names):match "^did you.*"
    or 'zones have names such as "Europe/Berlin", or are offsets such as "-08:00"'
end

---@type weir.Checker
return function(value, label)
  local name = check.name(value, label)
  if name:find "^[+-]" then
    local hours, minutes = name:match "^.([01]%d):?(.*)$"
    check.expect(minutes and (minutes == "" or minutes:find "^[0-5]%d$"), label, 'an offset such as "-08:00"', value)
    return ("%s%s:%s"):format(name:sub(1, 1), hours, minutes == "" and "00" or minutes)
  end
  if name ~= "UTC" and not (name:find "^%w[%w_+/-]*$" and read_zone_data(name, 4) == "TZif") then
    mistake.raise("%s is %s, which is no time zone; %s", label, mistake.show(name), advice(name))
  end
  return name
end
