-- Connectors: where bytes come from and go to. weir/connector/value.lua says what one is.
local file = require "weir.connector.file"
local memory = require "weir.connector.memory"
local value = require "weir.connector.value"

local connector = { is = value.is, of_path = file.of_path }

---What joins the `weir` table.
connector.api = {
  zmq = require "weir.connector.zeromq",
  file = file.named,
  stdin = file.stdin,
  stdout = file.stdout,
  discard = file.discard,
  rows = memory.rows,
  columns = memory.columns,
}

---The options of a sink that concern its connector.
---@type table<string, weir.Checker>
connector.sink_checkers = {}

---@param target weir.Connector
---@param _options table the sink's checked options
---@return table plan
function connector.outlet_plan(target, _options) return target.plan end

return connector
