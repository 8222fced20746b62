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

-- The numbers of that run's allocations, less most of those for Lua's heap, whose callers ask by far the most often.
function interpose.telling_allocations(folder)
  local callers, calls, numbers = {}, {}, {}
  for caller in folder:read("counts"):gmatch "0x%x+" do
    callers[#callers + 1], calls[caller] = caller, (calls[caller] or 0) + 1
  end
  for number, caller in ipairs(callers) do
    if calls[caller] < 2000 or number % 51 == 0 then numbers[#numbers + 1] = number end
  end
  return numbers
end

return interpose
