-- Connector values: what weir.file, weir.zmq.sub and their like return. Making one opens nothing.

---@class weir.Connector
---@field plan table plain data for runtime/connector/, whose catalog lists the values of `kind`
---@field text string how messages to the user name it; it holds no secret
---The broker that it reads from; if set, its saved state survives edits of its topics and of its sources' names.
---@field peer string?
---@field can_read boolean?
---@field can_write boolean?
---@field is_stream boolean? it carries a stream of bytes in which records follow each other, and not separate messages
---@field is_finite boolean? its input has an end, and comes as fast as it is read
---@field is_live boolean? as an input, it delivers as things happen and never ends; as an output, its peer may be away
---@field is_rereadable boolean? a later run can go back to a saved position in its input
---@field drops boolean? its peer drops the messages that are not read in time
---@field is_host boolean? the host program stands in for it
---@field is_recorded boolean? it is a recording: messages with their arrival times, and an end
---@field takes_key boolean? its sinks take a `key` where those of other connectors take a `topic`
---@field check_sink fun(options: table)? raises a mistake if a sink with these options cannot write to it
---@field path string?
---@field format string? the only format that it can have
---@field default_format string? the format of a source or sink that names none
---@field as_source weir.Connector? the connector that a source uses in place of this one
---@field needs_time boolean? its sinks need rows whose time is a date and time, not an `int`
---@field has_topics boolean? false if its sinks cannot take a `topic`
---@field check_source fun(options: table)? the same as `check_sink`, for a source
---@field plan_for_sink (fun(encoder: table?, options: table): table)? gives the entries that a sink adds to `plan`
---@field can_wait boolean? although it `drops`, its peer keeps a message that it has sent until weir acknowledges it
---Completes a channel's plan once its sources or sinks are known; all channels share the table `taken`.
---@field finish_plan fun(plan: table, nodes: weir.Node[], taken: table)?
---@field queues string? in words, what its library holds outside the stated memory
---@field topic string[]? the topic prefixes of its sources, unless a source names its own
---@field frame integer? which frame is the payload, unless a source says otherwise
---@field separator string? what separates topic from payload within one frame, unless a source says otherwise

local value = {}
local Connector = { __name = "weir.Connector" }

---@param connector weir.Connector
---@return weir.Connector
function value.new(connector) return setmetatable(connector, Connector) end

---@param candidate any
---@return boolean
function value.is(candidate) return getmetatable(candidate) == Connector end

return value
