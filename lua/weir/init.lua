-- `require "weir"`: everything that a script declares its pipeline with. docs/reference.md describes it.
local check = require "weir.check"
local mistake = require "weir.mistake"
local native = require "weir.native"

-- Loaded before the script runs, as it notes what the standard library was.
require "weir.functions"

---A function whose module is loaded when it is first called.
---@param module string
---@param name string
---@return function
local function lazy(module, name)
  return function(...) return require(module)[name](...) end
end

local weir = check.merge(require("weir.connector").api, require("weir.aggregate").api, native.formats, {
  source = require("weir.source").declare,
  rejects = lazy("weir.rejects", "stream"),
  table = lazy("weir.static", "declare"),
  output = lazy("weir.handlers", "output"),
  every = lazy("weir.handlers", "every"),
  limits = require("weir.limits").set,
  state = require("weir.state").get,
  load = lazy("weir.harness", "load"),
  run = lazy("weir.harness", "run"),
})

return setmetatable(weir, {
  __index = function(_, name)
    -- Test frameworks probe the modules that they meet for such names.
    if type(name) == "string" and name:sub(1, 1) ~= "_" then
      mistake.unknown("part of weir", name, mistake.names(weir))
    end
  end,
})
