-- Seeded cases for every kind of window: rows, options and aggregates.
local aggregates = require "spec.window.aggregates_by_definition"
local support = require "spec.support"

local LATENESS = 6
local FIELDS = { t = "int", id = "int", k = "string(2)?", x = "float?", n = "int?", v = "float", s = "string(12)?",
                 a = "int", b = "int", c = "int", frame = "int" }

local function literal(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local items = {}
  for key, item in pairs(value) do items[#items + 1] = ("[%q] = %s"):format(key, literal(item)) end
  return "{ " .. table.concat(items, ", ") .. " }"
end

local function maybe(random, chance, value) return random:chance(chance) and value or nil end

-- Rows as they arrive, out of order within the lateness, and the same in time order.
local function make_rows(random)
  local arriving, clock, frame = {}, random:int(-60, 10), 1
  local keys = table.move({ "a", "a", "b", "", "cd", "e", "f" }, 1, random:int(1, 7), 1, {})
  for id = 1, random:int(60, 160) do
    clock = clock + (random:chance(0.03) and random:int(10, 60) or random:int(0, 2))
    frame = frame + (random:chance(0.02) and 1 or 0)
    arriving[id] = {
      id = id, t = clock - random:int(0, LATENESS), k = maybe(random, 0.9, random:pick(keys)),
      x = maybe(random, 0.7, random:int(-8, 8) / 4), n = maybe(random, 0.8, random:int(-40, 40)),
      v = random:float(-100, 100), s = maybe(random, 0.7, random:pick { "", "a", "ab", "b", "longer words" }),
      a = random:int(0, 3), b = random:int(-1, 2), c = random:int(0, 5), frame = frame,
    }
  end
  local ordered = table.move(arriving, 1, #arriving, 1, {})
  table.sort(ordered, function(a, b) return a.t < b.t or a.t == b.t and a.id < b.id end)
  return arriving, ordered
end

-- The first seed takes every aggregate. The others leave out whole kinds, since each changes how a window works.
local function choose_aggregates(random, seed, step)
  local left_out, chosen, traits = { needs_time = step == "grid", needs_over = step ~= "over" }, {}, {}
  for _, trait in ipairs { "keeps_values", "is_custom", "carries", "is_inclusive", "has_where" } do
    left_out[trait] = seed > 1 and random:chance(0.4)
  end
  for _, aggregate in ipairs(aggregates) do
    local is_wanted = seed == 1 or aggregate.name == "rows" or random:chance(aggregate.is_custom and 0.8 or 0.15)
    for trait, is_left_out in pairs(left_out) do is_wanted = is_wanted and not (is_left_out and aggregate[trait]) end
    if is_wanted then
      chosen[#chosen + 1] = aggregate
      for trait in pairs(left_out) do traits[trait] = traits[trait] or aggregate[trait] end
    end
  end
  return chosen, traits
end

-- Here `weir` only notes the calls of constructors, so that `with_where` can add that option to their arguments.
local SCRIPT = [[
  local function passes(r) return r.a ~= 1 and r.v > -50 end
  local plain = weir
  local weir = setmetatable({}, { __index = function(_, name)
    return function(...) return { name = name, table.pack(...) } end
  end })
  local function with_where(call)
    local arguments = call[1]
    if type(arguments[arguments.n]) ~= "table" then arguments.n, arguments[arguments.n + 1] = arguments.n + 1, {} end
    arguments[arguments.n].where = passes
    return call
  end
  local options, more = %s, tonumber(arg[1] or 0)
  options.max_keys, options.max_rows, options.agg = options.max_keys + more, options.max_rows + more, {}
  for name, call in pairs { %s } do options.agg[name] = plain[call.name](table.unpack(call[1])) end
  local source = %s
  source.from = plain.file "in.jsonl"
  plain.source("s", source)%s:%s(options)%s:sink "out"
]]

-- The script's argument raises its bounds. `case.source` has more options for the source, and `case.above` and
-- `case.below` more steps.
local function script_for(case)
  local entries, source = {}, { fields = case.fields, time = "t", lateness = LATENESS }
  for i, aggregate in ipairs(case.chosen) do entries[i] = aggregate.name .. " = " .. aggregate.text end
  for name, value in pairs(case.source or {}) do source[name] = value end
  return SCRIPT:format(literal(case.options), table.concat(entries, ",\n"), literal(source), case.above or "",
    case.step,
    case.below or "")
end

local function periodic(random, options)
  options.offset, options.empty = maybe(random, 0.5, random:int(-20, 20)), random:chance(0.5)
  options.expire = maybe(random, 0.5, random:int(0, 25))
  return options
end

local function forgetful(random, options)
  options.expire, options.evict = maybe(random, 0.5, random:int(0, 12)), random:chance(0.4)
  return options
end

local function dimensions(random)
  local dims = random:shuffle { { "a", 0, 3 }, { "b", -1, 2 }, { "c", 1, 5 } }
  for _, dimension in ipairs(dims) do dimension.preceding, dimension.following = random:int(0, 2), random:int(0, 2) end
  return table.move(dims, 1, random:pick { 1, 2, 2, 3, 3 }, 1, {})
end

local SHAPES = {
  { "over", "rows", function(r) return forgetful(r, { rows = r:int(1, 30) }) end },
  { "over", "rows and following",
    function(r) return forgetful(r, { rows = r:int(1, 8), following = r:int(1, 5) }) end },
  { "over", "range", function(r) return forgetful(r, { range = r:int(0, 30) }) end },
  { "over", "range and following",
    function(r) return forgetful(r, { range = r:int(0, 20), following = r:int(0, 6) }) end },
  { "tumble", "size", function(r) return periodic(r, { size = r:int(1, 20) }) end },
  { "tumble", "rows", function(r) return { rows = r:int(1, 9), expire = maybe(r, 0.5, r:int(0, 12)) } end },
  { "hop", "overlaps", function(r) return periodic(r, { size = r:int(7, 30), slide = r:int(2, 6) }) end },
  { "hop", "gaps", function(r) return periodic(r, { size = r:int(1, 5), slide = r:int(5, 9) }) end },
  { "session", "gap", function(r) return { gap = r:int(1, 9) } end },
  { "group", "keys", function() return {} end },
  { "grid", "frames", function(r) return { dims = dimensions(r), frame = "frame" } end },
  { "over", "many rows", function(r) return { rows = r:int(33, 70), following = r:int(0, 1) * 20 } end },
  { "tumble", "early", function(r) return periodic(r, { size = r:int(4, 30), early = r:int(0, 7) }) end },
  { "hop", "early",
    function(r) return periodic(r, { size = r:int(7, 30), slide = r:int(3, 9), early = r:int(0, 7) }) end },
  { "session", "early", function(r) return { gap = r:int(1, 9), early = r:int(0, 7) } end },
  { "group", "early", function(r) return { early = r:int(0, 30) } end },
}

-- Tells apart windows that have the same key and no bounds.
local FIRST_ID = { name = "first_id", text = "weir.first 'id'", of = function(rows) return rows[1] and rows[1].id end }

local function make_case(number, is_tight, seed)
  local step, _, make_options = table.unpack(SHAPES[number])
  local random = support.random(seed * 100 + number + (is_tight and 50 or 0))
  local case = { step = step, options = make_options(random), random = random, fields = FIELDS, to_script = script_for }
  case.options.by, case.options.max_keys = "k", is_tight and random:int(1, 4) or 8
  case.options.max_rows = is_tight and random:int(2, 16) or 200
  case.arriving, case.ordered = make_rows(random)
  case.chosen, case.traits = choose_aggregates(random, seed, step)
  table.insert(case.chosen, FIRST_ID)
  case.script = script_for(case)
  case.context = ("seed %d: :%s %s"):format(seed, step, literal(case.options))
  return case
end

-- Returns a list of { name, is_tight, make(seed) }.
local kinds = {}
for number, shape in ipairs(SHAPES) do
  for _, is_tight in ipairs((shape[1] == "grid" or shape[2] == "early") and { false } or { false, true }) do
    kinds[#kinds + 1] = {
      name = (":%s with %s%s"):format(shape[1], shape[2], is_tight and ", when rows find no room" or ""),
      is_tight = is_tight,
      make = function(seed) return make_case(number, is_tight, seed) end,
    }
  end
end
return kinds
