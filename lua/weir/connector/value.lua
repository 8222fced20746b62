-- Connector values: what weir.file, weir.zmq.sub and their like return. Making one opens nothing.

---@class weir.Connector
---@field plan table plain data for runtime/connector/, whose catalog lists the values of `kind`
---@field text string for people; it holds no secret
---@field peer string? whom it reads from, if its saved state outlives edits of its topics and of its sources' names
---@field can_read boolean?
---@field can_write boolean?
---@field is_stream boolean? it carries one run of bytes, in which records follow each other, rather than messages
---@field is_finite boolean? its input comes to an end, and comes as fast as it is read
---@field is_live boolean? its input comes when it happens and has no end; its output goes to a peer that may be away
---@field is_rereadable boolean? a later run can go back to a saved place in its input
---@field drops boolean? its peer drops the messages that are not read in time
---@field is_host boolean? the host program stands in for it
---@field is_recorded boolean? messages with their arrival times, and an end
---@field takes_key boolean? a sink's `key` goes where others take a topic
---@field check_sink fun(options: table)? raises a mistake if a sink with these options cannot write to it
---@field path string?
---@field format string? the only format that it can have
---@field default_format string? the format of a source or sink that names none
---@field as_source weir.Connector? what a source uses in its place
---@field needs_time boolean? its sinks need rows with real times
---@field has_topics boolean? false if its sinks cannot take a `topic`
---@field check_source fun(options: table)? the same as `check_sink`, for a source
---@field plan_for_sink (fun(encoder: table?, options: table): table)? what a sink's format adds to `plan`
---@field can_wait boolean? it drops, but keeps what it has sent until that is acknowledged
---@field finish_plan fun(plan: table, nodes: weir.Node[], taken: table)? completes a channel's plan for its sources or
---sinks; all channels share `taken`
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
