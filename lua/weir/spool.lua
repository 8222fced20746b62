-- A sink's `spool`: the queue on disk in which its messages wait for a peer that is slow or away.
local check = require "weir.check"
local mistake = require "weir.mistake"

local spool = {}

-- Below this the database's own pages would leave no room.
local MIN_SPOOL_BYTES = 64 << 10

---@type weir.Checker
local function spool_option(given)
  local options = check.options("`spool`", given, { dir = check.name, size = check.bytes }, { "dir", "size" })
  check.expect(options.size >= MIN_SPOOL_BYTES, "`size` of `spool`", 'at least "64K"', given.size)
  return options
end

---The options of a sink that concern its connector.
---@type table<string, weir.Checker>
spool.sink_checkers = { spool = spool_option }

---@param target weir.Connector
---@param options table the sink's checked options
---@param encoder table?
---@return table plan
function spool.outlet_plan(target, options, encoder)
  if target.check_sink then target.check_sink(options) end
  local plan = check.merge(target.plan, target.plan_for_sink and target.plan_for_sink(encoder, options) or {})
  if not options.spool or options.is_overridden then return plan end
  if not target.is_live then mistake.raise("`spool` is for a socket or a broker, not for %s", target.text) end
  return check.merge(options.spool, { kind = "spool", outlet = check.merge(plan, { is_spooled = true }) })
end

return spool
