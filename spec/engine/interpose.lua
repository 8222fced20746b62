-- Builds interpose.c. It cannot share a process with AddressSanitizer, which replaces the same functions.
local support = require "spec.support"

local interpose = {}

-- Returns a function that makes an environment with the library preloaded. It lasts as long as the caller's scope.
function interpose.build()
  local library = support.folder():path("interpose.so")
  local compiler = support.execute { "cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-O1", "-o", library,
    support.root .. "/spec/engine/interpose.c" }
  assert(compiler.status == 0, compiler.stderr)
  return function(variables)
    local environment = { LD_PRELOAD = library }
    for name, value in pairs(variables) do environment[name] = tostring(value) end
    return environment
  end
end

-- The allocations and writes of a run that had CALL_COUNTS = "counts".
function interpose.counts(folder)
  local allocations, writes = folder:read("counts"):match "(%d+) (%d+)"
  return math.tointeger(allocations), math.tointeger(writes)
end

return interpose
