local script = require "spec.row.script"
local support = require "spec.support"

local FIELDS = 'k = "int?", x = "float?", mode = "string(3)?", f = "int", other = "int"'

-- The first row with the field, going from `position` in `direction`.
local function nearest(rows, name, position, direction)
  while rows[position] and not rows[position][name] do
    position = position + direction
  end
  return rows[position]
end

local function added_row(rows, position, time, gap)
  local row = { t = time, k = rows[position].k, f = rows[position].f + rows[position + 1].f + time }
  local from, to = nearest(rows, "x", position, -1), nearest(rows, "x", position + 1, 1)
  if from and to and to.t - from.t <= gap then row.x = from.x + (to.x - from.x) * (time - from.t) / (to.t - from.t) end
  local last = nearest(rows, "mode", position, -1)
  row.mode = last and time - last.t <= gap and last.mode or nil
  return row
end

local function brute_force(rows, options)
  local by_key, output = {}, {}
  local function is_multiple(time) return (time - options.offset) % options.every == 0 end
  for _, row in ipairs(rows) do
    by_key[row.k or 0] = by_key[row.k or 0] or {}
    table.insert(by_key[row.k or 0], row)
    if not options.only or is_multiple(row.t) then table.insert(output, row) end
  end
  for _, own in pairs(by_key) do
    for i = 1, #own - 1 do
      for time = own[i].t + 1, own[i + 1].t - own[i].t <= options.gap and own[i + 1].t - 1 or own[i].t do
        if is_multiple(time) then table.insert(output, added_row(own, i, time, options.gap)) end
      end
    end
  end
  return output
end

local function by_time_and_key(a, b) return a.t < b.t or a.t == b.t and (a.k or 0) < (b.k or 0) end

describe(":interpolate", function()
  it("agrees with brute force, in time order", function()
    for seed = 1, 60 do
      local random = support.random(seed)
      local keys = random:pick { 1, 2, 6 }
      local rows = script.random_rows(random, 150, function(row, i)
        row.k, row.f, row.other = random:chance(0.9) and random:int(1, keys) or nil, random:int(0, 9), i
        row.x, row.mode =
          random:chance(0.6) and random:int(-99, 99) / 4 or nil, random:chance(0.5) and "m" .. i % 50 or nil
      end)
      local options = {
        every = random:pick { 1, 3, 10, 50 },
        offset = random:int(-12, 12),
        gap = random:pick { 1, 4, 15, 60 },
        only = random:chance(0.3),
      }
      local step = ([[:interpolate { every = %d, offset = %d, gap = %d, only = %s,
        by = "k", max_keys = 7, max_rows = 150,
        fill = { x = "linear", mode = "previous", f = function(a, b, t) return a.f + b.f + t end } }]]):format(
        options.every,
        options.offset,
        options.gap,
        options.only
      )
      local got = script.rows(rows, FIELDS, step)
      assert.same(script.column(script.sorted(got, by_time_and_key), "t"), script.column(got, "t"), step)
      assert.rows(
        script.sorted(brute_force(rows, options), by_time_and_key),
        script.sorted(got, by_time_and_key),
        { context = step }
      )
    end
  end)

  it("takes `previous` rows as neighbours for each key, and adds nothing between two of them", function()
    local rows = script.rows(
      { { t = 35, k = 1, x = 9, note = "a" }, { t = 36, k = 2, x = 0, note = "b" } },
      'k = "int", x = "float", note = "string"',
      [[
      :interpolate { every = 10, gap = 40, by = "k", max_keys = 2, max_rows = 2, fill = { x = "linear" },
                     previous = { { t = 26, k = 2, x = 10 }, { t = 5, k = 1, x = 0 }, { t = -20, k = 1, x = 7 } } }]]
    )
    assert.rows({
      { t = 10, k = 1, x = 1.5 },
      { t = 20, k = 1, x = 4.5 },
      { t = 30, k = 1, x = 7.5 },
      { t = 30, k = 2, x = 6.0 },
      { t = 35, k = 1, x = 9.0, note = "a" },
      { t = 36, k = 2, x = 0.0, note = "b" },
    }, rows)
  end)

  it("works in the stream's own unit of time, and reads `previous` as a source would", function()
    local rows = support.rows [[
      weir.source("s", { from = weir.rows { { at = 2500, x = 0 } }, fields = { at = "time(ms)", x = "int" },
                         time = "at", lateness = "0s" })
        :interpolate { every = "1s", gap = "1m", previous = { { at = "1970-01-01 00:00:01", x = 0 } },
                       fill = { x = function(_, _, at) return at end } }
        :sink "out"]]
    assert.rows({ { at = 2000, x = 2000 }, { at = 2500, x = 0 } }, rows)
  end)

  it("finds the multiples at both ends of time", function()
    local least, most = math.mininteger, math.maxinteger
    local rows = { { t = least }, { t = least + 9 }, { t = most - 9 }, { t = most } }
    local got = script.rows(rows, "", ":interpolate { every = 5, gap = 20, only = true }")
    assert.same({ least + 3, least + 8, most - 7, most - 2 }, script.column(got, "t"))
  end)

  it("stays finite between the largest floats", function()
    local rows = script.rows(
      { { t = 0, x = -1.5e308 }, { t = 2, x = 1.5e308 } },
      'x = "float"',
      ':interpolate { every = 1, gap = 2, fill = { x = "linear" } }'
    )
    assert.equal(0.0, rows[2].x)
  end)

  it("rejects an added row whose fill fails, and no other", function()
    local run = script.run(
      { { t = 0, x = 0 }, { t = 3, x = 0 } },
      'x = "int"',
      ":interpolate { every = 1, gap = 9, fill = { x = function(_, _, t) return 4 // (t - 1) end } }"
    )
    assert.rows({ { t = 0, x = 0 }, { t = 2, x = 4 }, { t = 3, x = 0 } }, run.rows)
    assert.same({ t = 1 }, run.rejects[1].record)
  end)

  it("lets keys go once `gap` has passed", function()
    local rows = {}
    for t = 1, 3000 do
      rows[t] = { t = t, k = t }
    end
    assert.equal(
      3000,
      #script.rows(rows, 'k = "int"', ':interpolate { every = 7, gap = 10, by = "k", max_keys = 12, max_rows = 12 }')
    )
  end)

  it("rejects a row that finds no room to wait", function()
    local rows = { { t = 0, k = 1 }, { t = 2, k = 2 }, { t = 3, k = 2 }, { t = 20, k = 2 } }
    local run =
      script.run(rows, 'k = "int"', ':interpolate { every = 1, gap = 9, by = "k", max_keys = 2, max_rows = 1 }')
    assert.same({ 0, 2, 20 }, script.column(run.rows, "t"))
    assert.contains(run.rejects[1].detail, "raise `max_rows` (now 1)")
  end)

  it("fills a gap of any length in fixed memory, and a stop cuts it short", function()
    local process = support.start(
      script.source("s")
        .. [[
      :interpolate { every = 1, gap = 1 << 62 }
      :slice(1000000, 1000000)
      :each(function() io.stderr:write "filling\n" end)]],
      { files = { ["s.jsonl"] = { { t = 0 }, { t = 1 << 61 } } } }
    )
    process:wait_for "filling"
    assert.contains(process:stop().stderr, "stopped before this row and the rest of its gap were added")
  end)

  it("names its mistakes", function()
    local function mistake(options)
      return script.mistake(FIELDS, (":interpolate { every = 1, gap = 5, %s }"):format(options))
    end
    assert.contains(mistake 'fill = { f = "linear" }', "needs a float, but `f` is int")
    assert.contains(mistake 'fill = { x = "liner" }', "did you mean `linear`?")
    assert.contains(mistake 'fill = { t = "previous" }', "`t` needs no fill")
    assert.contains(mistake 'fill = { x = "linear" }', "needs `max_rows`")
    assert.contains(mistake 'by = "k", max_keys = 2', "needs `max_rows`")
    assert.contains(mistake "previous = { { x = 1 } }", "row 1 of `previous`: ")
    assert.contains(mistake 'previous = { { t = 1, moed = "a" } }', "did you mean `mode`?")
  end)
end)
