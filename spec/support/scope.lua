-- Undoes what tests set up. What a test makes goes when it ends; what `setup` makes goes when its file ends.
local scope = {}

local cleanups = {}

function scope.defer(cleanup) cleanups[#cleanups + 1] = cleanup end

function scope.mark() return #cleanups end

-- Runs every cleanup deferred since `mark`, newest first, and then raises the first failure among them.
function scope.unwind(mark)
  local failure
  while #cleanups > mark do
    local ok, message = pcall(table.remove(cleanups))
    if not ok then failure = failure or message end
  end
  if failure then error(failure, 0) end
end

return scope
