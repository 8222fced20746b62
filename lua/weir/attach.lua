-- Chooses the connector that a source or sink really uses: the script's own, a file from the command line, or the
-- host program.
local check = require "weir.check"
local connector = require "weir.connector"
local format = require "weir.format"
local graph = require "weir.graph"

local attach = {}

---@param ability "can_read"|"can_write"
---@param wanted string
---@return weir.Checker
local function connector_that(ability, wanted)
  return function(value, label)
    check.expect(connector.is(value), label, wanted, value)
    check.expect(value[ability], label, wanted, value.text)
    return ability == "can_read" and value.as_source or value
  end
end

attach.from = connector_that("can_read", "a connector that reads, such as weir.zmq.sub{...} or weir.file(path)")
attach.to = connector_that("can_write", "a connector that writes, such as weir.zmq.pub{...} or weir.file(path)")

---The options of a source that concern its connector.
---@type table<string, weir.Checker>
attach.source_checkers = { journal = check.boolean }

-- The options about bytes. They are dropped if the host program sets its own format, as it then passes whole records.
local OF_BYTES = { "format", "compression", "delimiter", "decimal", "encoding", "escape_formulas", "batch", "frame",
                   "separator", "measurement", "tags" }

---@param declared weir.Connector
---@param options table
---@return weir.Attachment
local function to_host(declared, options)
  local host = { text = "the host program", is_host = true, format = graph.settings.format,
                 is_live = declared.is_live or declared.is_recorded, takes_key = declared.takes_key }
  options = check.merge(options)
  for _, name in ipairs(host.format and OF_BYTES or {}) do options[name] = nil end
  if declared.is_stream and not host.format then options.format = options.format or format.of_file(declared) end
  return { connector = host, declared = declared, options = options }
end

---@param name string
---@param direction "in"|"out"
---@param own weir.Connector
---@param options table
---@param is_static boolean?
---@return weir.Attachment
function attach.choose(name, direction, own, options, is_static)
  local settings = graph.settings
  local path = (direction == "in" and settings.inputs or settings.outputs)[name]
  if path then
    local file = connector.of_path(path, direction)
    options = check.merge(options, { is_overridden = true })
    if file.is_recorded then options.format = options.format or own.default_format end
    return { connector = file, declared = file, options = options }
  end
  if not is_static and (direction == "in" and settings.pushes or direction == "out" and settings.takes) then
    return to_host(own, options)
  end
  return { connector = own, declared = own, options = options }
end

return attach
