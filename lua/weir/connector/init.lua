-- Connectors: where bytes come from and go to. weir/connector/value.lua says what one is.
local check = require "weir.check"
local file = require "weir.connector.file"
local memory = require "weir.connector.memory"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

---Stands for the function that a module returns, so that a script that never calls it does not pay to load it.
---@param module string
---@return function
local function lazy(module)
  return function(...) return require(module)(...) end
end

local connector = { is = value.is, of_path = file.of_path, of_endpoint = lazy "weir.connector.endpoint" }

---What joins the `weir` table.
connector.api = {
  zmq = require "weir.connector.zeromq",
  mqtt = lazy "weir.connector.mqtt",
  kafka = lazy "weir.connector.kafka",
  file = file.named,
  stdin = file.stdin,
  stdout = file.stdout,
  discard = file.discard,
  rows = memory.rows,
  columns = memory.columns,
}

-- Below this the database's own pages would leave no room.
local MIN_SPOOL_BYTES = 64 << 10

---@type weir.Checker
local function spool(given)
  local options = check.options("`spool`", given, { dir = check.name, size = check.bytes }, { "dir", "size" })
  check.expect(options.size >= MIN_SPOOL_BYTES, "`size` of `spool`", 'at least "64K"', given.size)
  return options
end

---The options of a sink that concern its connector.
---@type table<string, weir.Checker>
connector.sink_checkers = { spool = spool }

---@param target weir.Connector
---@param options table the sink's checked options
---@return table plan
function connector.outlet_plan(target, options)
  if target.check_sink then target.check_sink(options) end
  if not options.spool or options.is_overridden then return target.plan end
  if not target.is_live then mistake.raise("`spool` is for a socket or a broker, not for %s", target.text) end
  return check.merge(options.spool, { kind = "spool", outlet = check.merge(target.plan, { is_spooled = true }) })
end

return connector
