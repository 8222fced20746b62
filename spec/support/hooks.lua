-- Loaded by busted before any spec: ties cleanups to tests and files, and adds the project's assertions.
assert(_VERSION == "Lua 5.4", "the specs need Lua 5.4")

local busted = require "busted"
local uv = require "luv"
local scope = require "spec.support.scope"
require "spec.support"
require "spec.support.assertions"

local mark = 0
busted.before_each(function() mark = scope.mark() end)
busted.after_each(function() scope.unwind(mark) end)
busted.subscribe({ "file", "end" }, function()
  scope.unwind(0)
  uv.run "nowait" -- A handle that is still closing at exit would crash the interpreter.
  return nil, true
end)
