local script = require "spec.row.script"
local support = require "spec.support"

local function static(name, columns, fields)
  return ('local %s = weir.table("%s", { from = weir.columns { %s }, fields = { %s } })\n'):format(
    name,
    name,
    columns,
    fields
  )
end

local function run(prelude, rows, fields, steps, options)
  local text = prelude .. script.source("s", fields) .. steps .. ':sink "out"'
  return (options and options.verb or support.run)(
    text,
    { files = { ["s.jsonl"] = rows }, args = options and options.args }
  )
end

local function mistake(prelude, fields, steps) return run(prelude, "", fields, steps, { verb = support.mistake }) end

describe("a static table", function()
  local NAMES = static("names", 'id = { 1, 2 }, name = { "one", "two" }', 'id = "int", name = "string"')

  it("puts the right fields after the left, and renames those that clash as often as it must", function()
    local joined = run(
      NAMES,
      { { t = 0, id = 2, name = "x" } },
      'id = "int", name = "string"',
      ':join(names, { on = "id" }):join(names, { on = "id" })'
    )
    assert.equal('{"t":0,"id":2,"name":"x","name_right":"two","name_right_right":"two"}\n', joined.stdout)
  end)

  it("keeps keys of several fields apart", function()
    local parts =
      static("parts", 'x = { "ab", "a" }, y = { "c", "bc" }, n = { 1, 2 }', 'x = "string", y = "string", n = "int"')
    local rows = { { t = 0, p = "a", q = "bc" }, { t = 0, p = "ab", q = "c" }, { t = 0, p = "abc", q = "c" } }
    assert.same(
      { 2, 1 },
      script.column(
        run(parts, rows, 'p = "string", q = "string(2)"', ':join(parts, { on = { p = "x", q = "y" } })').rows,
        "n"
      )
    )
  end)

  it("matches strings by their whole text, whatever the sizes of the two fields", function()
    local texts, rows = {}, {}
    for length = 1, 30 do
      rows[length] = { t = 0, s = ("x"):rep(length) }
    end
    for _, longest in ipairs { 3, 4, 5, 12, 13 } do
      for length = 1, longest do
        texts[length] = '"' .. rows[length].s .. '"'
      end
      local joined = run(
        static("texts", ("s = { %s }"):format(table.concat(texts, ", ")), 's = "string"'),
        rows,
        's = "string(30)"',
        ':join(texts, { on = "s" })'
      )
      assert.rows(table.move(rows, 1, longest, 1, {}), joined.rows)
    end
  end)

  it("matches both zeros, and times in different units", function()
    local marks = static("marks", "x = { 0.0 }, at = { 2 }", 'x = "float", at = "time(s)"')
    local joined = run(
      marks,
      '{"t":0,"x":-0.0,"at":2000}\n{"t":1,"x":0.0,"at":2}\n',
      'x = "float", at = "time(ms)"',
      ':join(marks, { on = { "x", "at" } })'
    )
    assert.same({ 0 }, script.column(joined.rows, "t"))
  end)

  it("may be empty", function()
    local none = 'local none = weir.table("none", { from = weir.rows {}, fields = { id = "int", name = "string" } })\n'
    assert.rows(
      { { t = 0, id = 1 } },
      run(none, { { t = 0, id = 1 } }, 'id = "int"', ':join(none, { on = "id", how = "left" })').rows
    )
  end)

  describe("of 100,000 rows", function()
    local function with_big_table(verb, steps, options)
      local lines = { "id,square" }
      for id = 1, 100000 do
        lines[id + 1] = id .. "," .. id * id
      end
      options.files = { ["big.csv"] = table.concat(lines, "\n") }
      return verb(
        [[
        local big = weir.table("big", { from = weir.file "big.csv", fields = { id = "int", square = "int" } })
        weir.source("s", { from = weir.stdin(), format = "json", fields = { k = "int" } })]]
          .. steps
          .. ':sink "out"',
        options
      )
    end

    it("is whole before a row that was already waiting meets it", function()
      local rows =
        with_big_table(support.rows, ':join(big, { on = { k = "id" } })', { stdin = { { k = 100000 }, { k = 7 } } })
      assert.rows({ { k = 100000, square = 10000000000 }, { k = 7, square = 49 } }, rows)
    end)

    it("is held once, with one index for each key", function()
      local function memory(steps)
        return support.json.decode(with_big_table(support.check, steps, { args = { "--json" } }).stdout).memory
      end
      local by_id = ':join(big, { on = { k = "id" } })'
      local once = memory(by_id)
      assert.is_true(memory(by_id .. by_id) - once < 100000)
      assert.is_true(memory(by_id .. ':join(big, { on = { k = "square" } })') - once > 1000000)
    end)
  end)

  it("names its mistakes", function()
    assert.contains(
      mistake(NAMES, 'id = "float"', ':join(names, { on = "id" })'),
      "cannot match `id` (float) with `id` (int)"
    )
    assert.contains(
      mistake(NAMES, 'id = "int"', ':join(names, { on = { id = "idd" } })'),
      "no field of the right side; did you mean `id`?"
    )
    assert.contains(mistake(NAMES, 'id = "int"', ":join(names, {})"), "needs `on`")
    assert.contains(mistake(NAMES, 'id = "int"', ':join(names, { on = "id", how = "full" })'), 'cannot be "full"')
    assert.contains(mistake(NAMES, 'id = "int"', ":asof(names)"), "needs a stream, not a table")
    assert.contains(mistake(NAMES, 'id = "int"', ":join(names:filter(print))"), "a table has no `filter`")
  end)
end)

describe("a live table", function()
  local function self_joined(rows, table_options, join_options)
    local text = ('local s = %s\ns:join(s:table { %s }, { %s }):select { "t", "t_right" }:sink "out"'):format(
      script.source("s", 'k = "int", other = "int?"'),
      table_options,
      join_options
    )
    return support.run(text, { files = { ["s.jsonl"] = rows } })
  end

  it("already holds a row of its own stream when the join asks, and no later one", function()
    local joined = self_joined({ { t = 1, k = 1 }, { t = 2, k = 1 }, { t = 3, k = 1 } }, 'by = "k", max_keys = 1', "")
    assert.same({ 1, 2, 3 }, script.column(joined.rows, "t_right"))
  end)

  it("rejects a key with no room, until one is deleted or expires", function()
    local rows =
      { { t = 1, k = 1 }, { t = 2, k = 2 }, { t = 3, k = 1, other = 0 }, { t = 4, k = 2 }, { t = 10, k = 3 } }
    local joined =
      self_joined(rows, 'by = "k", max_keys = 1, expire = 5, delete = function(r) return r.other end', 'on = "k"')
    assert.same({ 1, 4, 10 }, script.column(joined.rows, "t"))
    assert.same({ max_keys = 1 }, joined.rejected)
  end)

  it("is unchanged by a row on which `delete` fails", function()
    local joined =
      self_joined({ { t = 1, k = 1, other = 0 }, { t = 2, k = 1 } }, "delete = function(r) return r.other > 0 end", "")
    assert.same({ 1, 1 }, script.column(joined.rows, "t_right"))
    assert.same({ error = 1 }, joined.rejected)
  end)

  it("has a row of equal time from another file only if that source was declared first", function()
    local text = ('local s = %s\nlocal u = %s\ns:join(u:table {}, { how = "left" }):sink "out"'):format(
      script.source "s",
      script.source "u"
    )
    local files = { ["s.jsonl"] = { { t = 1 }, { t = 2 } }, ["u.jsonl"] = { { t = 1 }, { t = 2 } } }
    assert.rows({ { t = 1 }, { t = 2, t_right = 1 } }, support.rows(text, { files = files }))
  end)

  it("must be joined on its whole key", function()
    local joined = self_joined("", 'by = { "k", "other" }, max_keys = 1', 'on = "k"')
    assert.contains(joined.stderr, "must match the table's `by`: k, other")
  end)
end)
