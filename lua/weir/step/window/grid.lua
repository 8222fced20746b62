local check = require "weir.check"
local fields = require "weir.fields"
local mistake = require "weir.mistake"
local window = require "weir.step.window.window"

local NO_TIME = { kind = "none", why = "the windows of :grid do not lie in time" }
local REACH = check.between(0, math.maxinteger)

---@param input weir.Stream
---@param given any
---@return table
local function dimension(input, given)
  local is_shaped = type(given) == "table" and #given == 3
  check.expect(is_shaped, "a dimension of :grid", 'written as { "x", 1, 8, preceding = 1, following = 1 }', given)
  local field = fields.get(input.fields, given[1])
  local what = ("the dimension `%s`"):format(field.name)
  if field.type ~= "int" then mistake.raise("%s must be an `int`, not a %s", what, fields.type_text(field)) end
  local first = check.integer(given[2], "the lower bound of " .. what)
  local last = check.integer(given[3], "the upper bound of " .. what)
  if last < first then mistake.raise("%s ends at %d, before its start at %d", what, last, first) end
  local named = check.merge(given)
  named[1], named[2], named[3] = nil, nil, nil
  local reach = check.options(what, named, { preceding = REACH, following = REACH })
  return {
    field = field.name, first = first, last = last,
    preceding = math.min(reach.preceding or 0, check.MAX_COUNT),
    following = math.min(reach.following or 0, check.MAX_COUNT),
  }
end

---@param input weir.Stream
---@return weir.Checker
local function dimensions_of(input)
  return function(value, label)
    check.expect(type(value) == "table" and #value > 0, label, "a list of dimensions", value)
    local list = check.list_of(function(given) return dimension(input, given) end)(value, label)
    local cells, seen = 1.0, {}
    for _, each in ipairs(list) do
      if seen[each.field] then mistake.raise("%s names `%s` twice", label, each.field) end
      local span = each.last - each.first
      cells, seen[each.field] = cells * (span < 0 and math.huge or span + 1.0), true
    end
    if cells > check.MAX_COUNT then mistake.raise("%s must have at most %d cells", label, check.MAX_COUNT) end
    return list
  end
end

---@param input weir.Stream
---@param given table
---@return weir.Stream
return function(input, given)
  local checkers = { dims = dimensions_of(input), frame = fields.name_in(input.fields) }
  local node = window.options(":grid", input, given, checkers, { "dims" })
  local lengths = {}
  for i, each in ipairs(node.dims) do lengths[i] = each.last - each.first + 1 end
  node.holds_rows = true
  return window.add(input, node, {
    what = ":grid",
    kind = "grid",
    identity = { node.dims, node.frame },
    clock = NO_TIME,
    output = "rows",
    -- A frame's cells all get the time of its last row, whatever their own fields say.
    output_clock = window.clock_after(input),
    bounds_rows = true,
    summary = table.concat(lengths, " x ") .. " cells",
  })
end
