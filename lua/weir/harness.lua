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
---@field private handle userdata
---@field package taken table<string, table[]> by sink
---@field private rejected table[]
local Pipeline = { __name = "weir.Pipeline" }
Pipeline.__index = Pipeline

---Moves what the runtime has put out into the pipeline's lists.
---@private
function Pipeline:collect()
  for _, event in ipairs(native.unpack(native.events(self.handle))) do
    local list = event.sink and self.taken[event.sink] or self.rejected
    list[#list + 1] = event.sink and native.unpack(event.payload) or event
  end
end

---Gives a source one record, or a list of them.
---@param source string
---@param record table
---@return weir.Pipeline self
function Pipeline:push(source, record)
  native.push(self.handle, source, native.pack(check.table(record, "the second argument of :push")))
  return self
end

---Moves a source's watermark to `time`, in the unit of its time field; for arrival time, moves the clock, in ms.
---@param source string
---@param time number|string
---@return weir.Pipeline self
function Pipeline:advance(source, time)
  native.advance(self.handle, source, time)
  return self
end

---Ends all input, which closes every open window.
---@return weir.Pipeline self
function Pipeline:finish()
  native.finish(self.handle)
  return self
end

---The rows that a sink has written since the last take.
---@param sink string
---@return table[]
function Pipeline:take(sink)
  if not self.taken[sink] then mistake.unknown("sink", sink, mistake.names(self.taken)) end
  self:collect()
  local rows = self.taken[sink]
  self.taken[sink] = {}
  return rows
end

---All rejects so far: `at`, `reason`, `detail` and `record`, which is JSON text.
---@return table[]
function Pipeline:rejects()
  self:collect()
  return table.move(self.rejected, 1, #self.rejected, 1, {})
end

---What --stats would write.
---@return table
function Pipeline:stats() return native.unpack(native.stats(self.handle)) end

---Frees the pipeline now, rather than when it is collected.
function Pipeline:close() native.close(self.handle) end

Pipeline.__close = Pipeline.close

---@param path string
---@param arguments string[]? the script's `arg`
---@return weir.Pipeline
function harness.load(path, arguments)
  if not native.open then mistake.raise "weir.load is for a stock Lua interpreter, not for a running script" end
  local texts = check.list_of(tostring)(arguments or {}, "the second argument of weir.load")
  local handle = native.open(check.text(path, "the first argument of weir.load"), table.unpack(texts))
  local pipeline = setmetatable({ handle = handle, taken = {}, rejected = {} }, Pipeline)
  for sink in pairs(pipeline:stats().sinks) do pipeline.taken[sink] = {} end
  return pipeline
end

---Runs what has been declared, until its input ends or a signal comes, and returns its statistics. Where the script
---was loaded by weir itself, that happens at its end if it does not call this.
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
