-- Random Lua functions over awkward values, as source text.
local random_functions = {}

local INTEGERS = { "0", "1", "-1", "2", "3", "-7", "10", "63", "64", "-64", "200", "100000", "9007199254740993",
                   "-9007199254740993", "math.maxinteger", "math.mininteger" }
local FLOATS = { "0.0", "-0.0", "1.0", "2.0", "-2.5", "0.1", "10.0", "-3.0", "5e-324", "1e308", "-1e308",
                 "9007199254740992.0", "9223372036854775808.0", "-9223372036854775808.0" }
local TEXTS = { '""', '"a"', '"ab"', '"b"', '"a\\0b"', '"\\u{e9}"', '"10"', '"abcdefghijkl"', '"a=1,b=22"',
  '" 0x1F "', '"-2.5e1"', '"Ab.c/D"', '"1e"', '".5\\t"', '"aab aab"', '"+7"', '"ff"', '"1e999"' }
local TIMES = { "0", "1700000000", "1700000000.25", "-1.5", "3", "-7", "60", "1700000001" }
local BOOLS = { "true", "false" }

local FIELDS = {
  { "i", "int", INTEGERS }, { "j", "int?", INTEGERS }, { "x", "float", FLOATS }, { "y", "float?", FLOATS },
  { "t", "time(s)", TIMES }, { "u", "time(ms)?", TIMES }, { "s", "string(12)", TEXTS }, { "z", "string(12)?", TEXTS },
  { "b", "bool", BOOLS }, { "c", "bool?", BOOLS },
}

random_functions.PRELUDE = [[
local whole, real, word, yes, nothing, name = 5, 0.75, "ab", true, nil, "x"
local config = { limit = 3, deep = { scale = -1.5 }, 40 }
local floor, digits = math.floor, "%d+"
local limits = { a = 1, ab = 2.5, b = -3, [1] = 7, [2.5] = 8, [true] = 9 }
local names = { a = "first", ab = "10", [0] = "zero", [3] = "", ff = false }
local sites = { a = { high = 5, tags = { b = "x" } }, b = { high = 0.5, tags = {} }, ab = {}, [2] = true }
global_limit = 2.0
local function clamp(v, low, high) if v < low then return low elseif v > high then return high end return v end
local function positive(v) if v > 0 then return v end end
local function spread(row) return row.x - row.i, row.j end
]]

random_functions.STATE = [[state = { n = "int", m = "float?", w = "string(12)", v = "string(12)?", on = "bool" },
  initial = { n = 0, w = "a", on = false }]]

function random_functions.source(random, row_count)
  local types, rows = { 'id = "int"' }, {}
  for _, field in ipairs(FIELDS) do types[#types + 1] = ('%s = "%s"'):format(field[1], field[2]) end
  for id = 1, row_count do
    local cells = { "id = " .. id }
    for _, field in ipairs(FIELDS) do
      local is_missing = field[2]:find "?" and random:chance(0.15)
      cells[#cells + 1] = not is_missing and ("%s = %s"):format(field[1], random:pick(field[3])) or nil
    end
    rows[id] = ("{ %s }"):format(table.concat(cells, ", "))
  end
  return ('weir.source("in", { fields = { %s }, from = weir.rows {\n%s } })')
    :format(table.concat(types, ", "), table.concat(rows, ",\n"))
end

-- In a form, N stands for a number, I for a likely integer, T for text, C for a condition, A for anything, R for a row,
-- P for a pattern and D for the format of a date.
local LEAVES = {
  N = { "R.i", "R.x", "R.i", "R.x", "R.j", "R.y", "R.t", "R.u", "(R.j or 0)", "(R.y or 1)", "whole", "real", "R[name]",
        "config.limit", "config.deep.scale", "config[1]", "global_limit", "math.huge", "math.pi", "(0/0)", INTEGERS,
        FLOATS },
  I = { "R.i", "R.i", "R.j", "R.t", "whole", "#R.s", INTEGERS },
  T = { "R.s", "R.s", "R.z", "word", TEXTS },
  C = { "R.b", "R.c", "R.j", "R.z", "yes", "nothing", "config.absent" },
  P = { { "digits", '"a"', '"^a*"', '"b$"', '"(%a+)=(%d)"', '"[^,]*"', '"^[^=]*=1"', '"[^b]*b([^b]*)"', '"a.-b"',
          '"%f[%w]%w+"', '""', '"a?a?b"', '"%."',
          '"^(.*)b(.*)$"', '"[%]%l-]+"', '"(a(b*))"', '"%s*"', '"\\0"' } },
  D = { { '"!%Y-%m-%d"', '"!%H:%M"', '"!%T"', '"!%j %I%p"', '"!%c"' } },
  A = { "nil", "true", "false", "R.y", "R.z", "R.c", "R.u", "R.i" },
}
local STATE_LEAVES = { N = { "s.n", "s.m" }, I = { "s.n" }, T = { "s.w", "s.v" }, C = { "s.on", "s.m" }, A = { "s.v" } }
local FORMS = {
  N = { "(N + N)", "(N - N)", "(N * N)", "(N / N)", "(N // N)", "(N % N)", "(N ^ N)", "(- N)", "(N ^ 2)", "I",
        "(C and N or N)", "math.abs(N)", "math.ceil(N)", "floor(N)", "math.min(N, N)", "math.max(N, N, math.abs(N))",
        "math.sqrt(N)", "math.exp(N)", "math.log(N)", "math.log(N, N)", "math.sin(N)", "math.cos(N)", "math.tan(N)",
        "math.asin(N)", "math.acos(N)", "math.atan(N)", "math.atan(N, N)", "clamp(N, N, N)", "(positive(N) or N)",
        "math.min(spread(R))", "(tonumber(A) or N)", "tonumber(T)", "limits[A]", "(limits[T] or N)", "sites[T].high",
        "(sites[A] or sites.a).high", "(C and limits or sites.a)[T]" },
  I = { "(I + I)", "(I - I)", "(I * I)", "(I // I)", "(I % I)", "(I & I)", "(I | N)", "(I ~ I)", "(~ I)", "(I << I)",
        "(I >> I)", "#T", "T:find(P)", "(T:find(P, I) or 0)", "(T:find(T, 1, true) or 0)", "(select(2, T:gsub(P, '')))",
        "(T:byte(I) or 0)", "T:len()", "(tonumber(T, 16) or I)", "T:match('()b')" },
  T = { "(C and T or T)", "(R.z or T)", "(T .. T)", "(T .. N .. T)", "T:sub(I)", "T:sub(I, N)",
        "T:lower()", "T:upper()",
        "string.sub(N, 2)", "(tostring(A))", "(T:match(P) or T)", "(T:match(P, I))", "(T:gsub(P, '<%0%%>'))",
        "(T:gsub('(%a)(%w?)', '%2%1'))", "(names[A] or T)", "(sites[T].tags[T] or T)", "('%d|%5s|%s'):format(I, T, A)",
        "('%.2f %g%% %-6.1e'):format(N, N, N)", "('%03x %-3.2s.'):format(I, A)", "os.date(D, I)" },
  C = { "(N < N)", "(N <= N)", "(N > N)", "(N >= N)", "(N == N)", "(I < I)", "(A ~= A)", "(T == T)", "(T < T)",
        "(T >= T)", "(C and C)", "(C or C)", "(not A)", "(R.y and R.y > N)", "(T:find(P))", "(sites[A] ~= nil)" },
  A = { "N", "N", "I", "T", "C", "(A and A)", "(A or A)" },
}

local function expression(random, scope, sort, depth)
  local choices = depth > 0 and random:chance(0.8) and FORMS[sort]
    or scope.extra[sort] and random:chance(0.4) and scope.extra[sort] or LEAVES[sort]
  local form = random:pick(choices)
  if type(form) == "table" then return "(" .. random:pick(form) .. ")" end
  return (form:gsub("(%u)(:?)", function(part, colon)
    local source = part == "R" and random:pick(scope.rows) or expression(random, scope, part, depth - 1)
    return colon == "" and source or "(" .. source .. "):"
  end))
end

local function fill(random, scope, form)
  return (form:gsub("%u", function(sort) return expression(random, scope, sort, random:int(0, 2)) end))
end

local STATEMENTS = { "v = N", "if C then v = N end", "if C then v = N elseif C then return A else v = I end",
                     "do local unused = N end", "if C and C then error('refused') end" }
local STATE_STATEMENTS = { "s.n = I", "s.m = N", "s.w, s.v = T, s.w", "s.on = not C", "if C then s.n = s.n + 1 end",
                           "if C then s.m = nil else s.v = T end", "if C then return false end" }

-- `role` is "row", "fill", "scan" or "compare"; `result` is a letter, as in the forms.
function random_functions.make(random, role, result)
  local writes = role == "scan" or role == "fill"
  local scope = { rows = role == "compare" and { "r", "q" } or { "r" }, extra = role == "scan" and STATE_LEAVES or {} }
  local lines = { ("function(%s)"):format(({ row = "r", scan = "s, r", fill = "r, s", compare = "r, q" })[role]) }
  lines[2] = fill(random, scope, "local v = N")
  scope.extra = setmetatable({ N = { "v", table.unpack(scope.extra.N or {}) } }, { __index = scope.extra })
  for _ = 1, random:int(0, 2) + (writes and 1 or 0) do
    local forms = writes and random:chance(0.8) and STATE_STATEMENTS or STATEMENTS
    lines[#lines + 1] = fill(random, scope, random:pick(forms))
  end
  return table.concat(lines, "\n  ") .. "\n  return " .. expression(random, scope, result, 3) .. "\nend"
end

return random_functions
