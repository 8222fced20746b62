-- Connector values: what weir.file, weir.zmq.sub and their like return. Making one opens nothing.

---@class weir.Connector
---@field plan table plain data for runtime/connector/, whose catalog lists the values of `kind`
---@field text string for people; it holds no secret
---@field can_read boolean?
---@field can_write boolean?
---@field is_file boolean? one run of bytes rather than messages
---@field is_live boolean? a socket or a broker
---@field is_recorded boolean? messages with their arrival times, and an end
---@field takes_key boolean? a sink's `key` goes where others take a topic
---@field check_sink fun(options: table)? raises a mistake if a sink with these options cannot write to it
---@field path string?
---@field format string? the only format that it can have
---@field queues string? what its library holds outside the stated memory
---@field topic string[]? the prefixes that its sources take, unless they name their own
---@field frame integer? likewise, the frame that is the payload
---@field separator string? likewise, what parts topic from payload in a single frame

local value = {}
local Connector = { __name = "weir.Connector" }

---@param connector weir.Connector
---@return weir.Connector
function value.new(connector) return setmetatable(connector, Connector) end

---@param candidate any
---@return boolean
function value.is(candidate) return getmetatable(candidate) == Connector end

return value
