-- Connectors: where bytes come from and go to. weir/connector/value.lua says what one is.
local file = require "weir.connector.file"
local memory = require "weir.connector.memory"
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
  http = lazy "weir.connector.http",
  udp = lazy "weir.connector.udp",
  exec = lazy "weir.connector.exec",
  serial = lazy "weir.connector.serial",
  file = file.named,
  stdin = file.stdin,
  stdout = file.stdout,
  discard = file.discard,
  rows = memory.rows,
  columns = memory.columns,
}

return connector
