-- assert.rows(expected, actual, { tolerance, any_order }) and assert.contains(text, part).
local luassert = require "luassert"
local pretty = require "pl.pretty"
local json = require "spec.support.json"

local DEFAULT_TOLERANCE = 1e-9

local function show(value)
  local ok, text = pcall(json.encode, value)
  return ok and text or pretty.write(value, "")
end

-- Unlike assert.same, this keeps 3 apart from 3.0. The tolerance is relative, and absolute for values below 1.
local function agree(expected, actual, tolerance)
  if math.type(expected) == "float" and math.type(actual) == "float" then
    return expected == actual or math.abs(expected - actual) / math.max(1, math.abs(expected)) <= tolerance
  end
  if type(expected) ~= "table" or type(actual) ~= "table" then
    return expected == actual and math.type(expected) == math.type(actual)
  end
  for key, value in pairs(expected) do
    if not agree(value, actual[key], tolerance) then return false end
  end
  for key in pairs(actual) do
    if expected[key] == nil then return false end
  end
  return true
end

local function difference(expected, actual, options)
  local unmatched = table.move(actual, 1, #actual, 1, {})
  for i, row in ipairs(expected) do
    local found
    for j = i, options.any_order and #actual or i do
      found = agree(row, unmatched[j], options.tolerance or DEFAULT_TOLERANCE) and j
      if found then break end
    end
    if not found then
      return ("row %d of %d (got %d)\nexpected %s\n     got %s"):format(
        i, #expected, #actual, show(row), show(unmatched[i]))
    end
    unmatched[found] = unmatched[i]
  end
  if #actual > #expected then
    return ("expected %d rows, got %d; the first extra is %s"):format(
      #expected, #actual, show(unmatched[#expected + 1]))
  end
end

-- `options.context` is text to show with a failure, such as a property test's seed and script.
luassert:register("assertion", "rows", function(state, arguments)
  local options = arguments[3] or {}
  local problem = difference(arguments[1], arguments[2], options)
  state.failure_message = (problem or "the rows agree") .. "\n" .. (options.context or "")
  return not problem
end)

luassert:register("assertion", "contains", function(state, arguments)
  local text, part = arguments[1], arguments[2]
  state.failure_message = ("expected %s%q in:\n%s"):format(state.mod and "" or "no ", part, text)
  return text:find(part, 1, true) ~= nil
end)
