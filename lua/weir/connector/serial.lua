-- weir.serial: lines from or to a serial port.
local check = require "weir.check"
local mistake = require "weir.mistake"
local value = require "weir.connector.value"

-- The rates that termios names, as in runtime/connector/stream/serial.c.
local RATES = { 50, 75, 110, 134, 150, 200, 300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400, 57600, 115200, 230400,
                460800, 500000, 576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000 }

---@type weir.Checker
local function baud(given, label)
  local rate, is_known = check.integer(given, label), false
  for _, known in ipairs(RATES) do is_known = is_known or rate == known end
  check.expect(is_known, label, "a standard rate from 50 to 4000000, such as 9600 or 115200", given)
  return rate
end

local CHECKERS = {
  path = check.name, baud = baud, data_bits = check.between(5, 8), parity = check.one_of("none", "even", "odd"),
  stop_bits = check.between(1, 2), flow = check.one_of("none", "hardware", "software"),
}
local DEFAULTS = { kind = "serial", baud = 9600, data_bits = 8, parity = "none", stop_bits = 1, flow = "none" }

---@param options table the options of a source or a sink
local function require_text(options)
  if options.format == "msgpack" or options.compression then
    mistake.raise "weir.serial carries lines of text, so it takes neither msgpack nor `compression`"
  end
end

---@param options table
local function check_source(options)
  require_text(options)
  if options.format == "csv" and not options.columns then
    mistake.raise "CSV from weir.serial needs `columns`, as the device may send its header before the port is open"
  end
end

---@param given table
---@return weir.Connector
return function(given)
  local plan = check.merge(DEFAULTS, check.options("weir.serial", given, CHECKERS, { "path" }))
  local common = { plan = plan, text = "the serial port " .. plan.path, can_read = true, is_live = true,
                   has_topics = false, default_format = "json" }
  -- Each line that is read is a message, so that one which does not fit or is garbled costs only itself.
  local source = value.new(check.merge(common, { drops = true, check_source = check_source }))
  local sink = { as_source = source, can_write = true, is_stream = true, check_sink = require_text,
                 plan_for_sink = function(encoder) return { wants_one_line = encoder and encoder.format == "csv" } end }
  return value.new(check.merge(common, sink))
end
