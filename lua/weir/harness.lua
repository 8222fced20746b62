-- `weir.load` and `weir.run`: weir as a module of a stock Lua interpreter.
local check = require "weir.check"
local functions = require "weir.functions"
local graph = require "weir.graph"
local mistake = require "weir.mistake"
local native = require "weir.native"

local harness = {}

---A script that runs with no connector opened, in a Lua state of its own. Time moves only with the rows pushed and
---with `advance`.
---@class weir.Pipeline
---@field package handle userdata
---@field package has_bytes boolean?
---@field package is_source table<string, any>
---@field package taken table<string, any[]> the output so far, by the sink's name
---@field package rejected table[]
local Pipeline = { __name = "weir.Pipeline" }
Pipeline.__index = Pipeline

---@param self any
local function require_pipeline(self)
  if getmetatable(self) ~= Pipeline then mistake.raise "call a pipeline's methods with a colon, as in `p:finish()`" end
end

---Calls the runtime, and blames the caller's line for what it refuses.
---@param self weir.Pipeline
---@param fn function
---@return any
local function call(self, fn, ...)
  require_pipeline(self)
  local is_well, result = pcall(fn, self.handle, ...)
  if not is_well then mistake.raise("%s", result) end
  return result
end

---A missing field is nil, as in a function. Inside an `any`, a null is `weir.null`.
---@param packed string
---@return any
local function row_of(packed)
  local row = native.unpack(packed, "exact")
  for name, value in pairs(type(row) == "table" and row or {}) do
    if value == native.formats.null and type(name) == "string" then row[name] = nil end
  end
  return row
end

---Moves what the runtime has put out into the pipeline's lists.
---@param self weir.Pipeline
local function collect(self)
  for _, event in ipairs(native.unpack(call(self, native.events))) do
    if event.sink then
      table.insert(self.taken[event.sink], self.has_bytes and event.payload or row_of(event.payload))
    else
      table.insert(self.rejected, event)
    end
  end
end

---@param self weir.Pipeline
---@param name any
local function require_source(self, name)
  require_pipeline(self)
  if not self.is_source[name] then mistake.unknown("source", name, mistake.names(self.is_source)) end
end

---Gives a source one message: a record or a list of them or, with `bytes`, a string.
---@param source string
---@param message table|string
---@param topic string?
---@return weir.Pipeline self
function Pipeline:push(source, message, topic)
  if getmetatable(self) ~= Pipeline or not self.is_source[source] then require_source(self, source) end
  if type(message) ~= (self.has_bytes and "string" or "table") then
    check[self.has_bytes and "text" or "table"](message, "the second argument of :push")
  end
  if topic then check.text(topic, "the third argument of :push") end
  local is_well, problem = pcall(native.push, self.handle, source, message, topic or nil)
  if not is_well then mistake.raise("%s", problem) end
  return self
end

---Moves a source's watermark to `time`, in the unit of its time field. For a source with arrival time, or for nil, it
---moves the clock, in ms.
---@param source string?
---@param time number|string
---@return weir.Pipeline self
function Pipeline:advance(source, time)
  if source ~= nil then require_source(self, source) end
  check.expect(time, "the second argument of :advance", "a time", time)
  call(self, native.advance, source, time)
  return self
end

---Ends all input, which closes every open window.
---@return weir.Pipeline self
function Pipeline:finish()
  call(self, native.finish)
  return self
end

---The rows that a sink has written since the last take or, with `bytes`, its messages.
---@param sink string
---@return any[]
function Pipeline:take(sink)
  collect(self)
  if not self.taken[sink] then mistake.unknown("sink", sink, mistake.names(self.taken)) end
  local rows = self.taken[sink]
  self.taken[sink] = {}
  return rows
end

---All rejects so far: `at`, `reason`, `detail` and `record`, which is JSON text.
---@return table[]
function Pipeline:rejects()
  collect(self)
  return table.move(self.rejected, 1, #self.rejected, 1, {})
end

---What --stats would write.
---@return table
function Pipeline:stats() return native.unpack(call(self, native.stats)) end

---Frees the pipeline now, rather than when it is collected.
function Pipeline:close() call(self, native.close) end

Pipeline.__close = Pipeline.close

---@param path string
---@param arguments string[]? the script's `arg`
---@param options { bytes: boolean? }? with `bytes`, messages are strings in the script's own formats
---@return weir.Pipeline
function harness.load(path, arguments, options)
  if not native.open then mistake.raise "weir.load is for a stock Lua interpreter, not for a running script" end
  local texts = check.list_of(tostring)(arguments or {}, "the second argument of weir.load")
  local has_bytes = check.options("weir.load", options or {}, { bytes = check.boolean }).bytes
  local handle = native.open(check.text(path, "the first argument of weir.load"), has_bytes, table.unpack(texts))
  local pipeline = setmetatable({ handle = handle, has_bytes = has_bytes, taken = {}, rejected = {} }, Pipeline)
  local stats = pipeline:stats()
  pipeline.is_source = stats.sources
  for sink in pairs(stats.sinks) do pipeline.taken[sink] = {} end
  return pipeline
end

---Runs what has been declared, until its input ends or a signal comes, and returns its statistics. A script that weir
---itself has loaded need not call this: the pipeline then runs when the script ends.
---@return table?
function harness.run()
  if not native.run then
    return coroutine.running() == graph.script and coroutine.isyieldable() and coroutine.yield() or nil
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      graph.reset()
      functions.declared, functions.bindings = {}, {}
    end,
  })
  return native.unpack(native.run())
end

return harness
