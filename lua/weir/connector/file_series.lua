-- The options of weir.file, each of which makes it a series of files: a log that is followed, or output that is dated
-- or rotated.
local check = require "weir.check"
local mistake = require "weir.mistake"
local native = require "weir.native"
local value = require "weir.connector.value"
local zone = require "weir.format.zone"

local CHECKERS = {
  follow = check.boolean, dated = check.boolean, zone = zone, max_size = check.bytes, keep = check.between(1, 1000000),
}
-- From the longest period to the shortest.
local DATE_PARTS = { "Y", "m", "d", "H", "M" }
-- PATH_MAX, less room for the digits or the suffix.
local MAX_PATH_BYTES = 2000

---@param path string
---@return weir.Connector
local function followed(path)
  if native.is_recording(path) then mistake.raise("%s is a recording, which cannot be followed", path) end
  return value.new {
    plan = { kind = "follow", path = path }, text = path, path = path,
    can_read = true, is_stream = true, is_live = true, is_rereadable = true,
  }
end

---Returns the path with %F written out.
---@param path string
---@param is_pruned boolean
---@return string
local function date_pattern(path, is_pruned)
  local has = {}
  local pattern = path:gsub("%%(.?)", function(letter)
    if not letter:find "[YmdHMF%%]" then
      mistake.raise("a dated file's name can have %%Y, %%m, %%d, %%H, %%M, %%F and %%%%, but not %%%s", letter)
    end
    return letter == "F" and "%Y-%m-%d" or nil
  end)
  for letter in pattern:gmatch "%%(.)" do has[letter] = letter ~= "%" or nil end
  if not next(has) then mistake.raise "a dated file's name needs a date in it, as in \"readings-%%F.csv\"" end
  for i = 2, is_pruned and #DATE_PARTS or 0 do
    if has[DATE_PARTS[i]] and not has[DATE_PARTS[i - 1]] then
      mistake.raise("`keep` tells the oldest file by its name, so a name with %%%s needs %%%s too", DATE_PARTS[i],
        DATE_PARTS[i - 1])
    end
  end
  return pattern
end

---@param path string
---@param kind_text string its kind in words; another kind of series at this path does not get its saved position
---@param plan table
---@return weir.Connector
local function written(path, kind_text, plan)
  check.expect(#path <= MAX_PATH_BYTES, "the argument of weir.file", "a shorter path", path)
  return value.new {
    plan = check.merge(plan, { claims = { ["file:" .. path] = true } }), text = ("%s (%s)"):format(path, kind_text),
    path = path, can_write = true, is_stream = true, needs_time = plan.kind == "dated",
  }
end

---@param path string
---@param given any
---@return weir.Connector? connector nil if the options leave it one plain file
return function(path, given)
  local options = check.options("weir.file", given, CHECKERS)
  if (options.follow and 1 or 0) + (options.dated and 1 or 0) + (options.max_size and 1 or 0) > 1 then
    mistake.raise "weir.file takes only one of `follow`, `dated` and `max_size`"
  end
  if options.zone and not options.dated then mistake.raise "`zone` of weir.file needs `dated = true`" end
  if options.keep and not options.dated and not options.max_size then
    mistake.raise "`keep` of weir.file needs `dated = true` or `max_size`"
  end
  if options.follow then return followed(path) end
  if options.max_size then
    return written(path, "rotating",
      { kind = "rotating", path = path, max_size = options.max_size, keep = options.keep })
  end
  if not options.dated then return nil end
  local pattern = date_pattern(path, options.keep ~= nil)
  return written(path, "dated in " .. (options.zone or "UTC"),
    { kind = "dated", path = pattern, zone = options.zone, keep = options.keep })
end
