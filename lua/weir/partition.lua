-- The options of steps that keep one partition per key. runtime/step/keys.h gives them their meaning.
local check = require "weir.check"
local duration = require "weir.duration"
local fields = require "weir.fields"
local mistake = require "weir.mistake"

local partition = {}

---Checkers for `by` and `max_keys`, and for those of `expire` and `evict` that are named.
---@param stream weir.Stream
---@param ... "expire"|"evict"
---@return table<string, weir.Checker>
function partition.checkers(stream, ...)
  local extras = { expire = duration.on(stream.clock, "not negative"), evict = check.boolean }
  local checkers = { by = check.list_of(fields.name_in(stream.fields)), max_keys = check.count }
  for _, name in ipairs { ... } do checkers[name] = extras[name] end
  return checkers
end

---Completes checked options, and returns the key's fields.
---@param what string such as ":over"
---@param stream weir.Stream
---@param options table
---@return weir.Field[]
function partition.settle(what, stream, options)
  options.by = options.by or {}
  if #options.by == 0 then options.max_keys = 1 end
  if not options.max_keys then mistake.raise("%s with `by` needs `max_keys`: the most keys held at once", what) end
  local key = {}
  for i, name in ipairs(options.by) do key[i] = fields.get(stream.fields, name) end
  return fields.concat(key)
end

return partition
