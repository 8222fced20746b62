local helpers = require "spec.codec.helpers"
local support = require "spec.support"

describe("a logger's CSV file", function()
  local FIELDS = 'fields = { t = "time(s)", v = "float?" }'

  it("has up to three rows of units skipped, and weir says so", function()
    local run = helpers.read("csv", "t,v\nTS,m3/h\n,Avg\n,-\nmore,words\n1,2\nlate,words\n", FIELDS)
    assert.rows({ { t = 1, v = 2.0 } }, run.rows)
    assert.same({ type = 2 }, run.rejected)
    assert.equal(3, select(2, run.stderr:gsub("skipped as a row of units", "")))
  end)

  it("keeps a first row of data that is bad or has gaps", function()
    assert.same({ type = 1 }, helpers.read("csv", "t,v\n31/01/2024,\n", FIELDS).rejected)
    assert.rows({ { s = "a" } }, helpers.rows("csv", "s,v\na,\n", 'fields = { s = "string", v = "float?" }'))
  end)

  it("has a repeated header skipped, and a changed one followed", function()
    local rows = helpers.rows("csv", "\u{feff}t,v\ns,V\n1,2\n\u{feff}t,v\ns,V\n3,4\nv,x,t\n6,0,5\n", FIELDS)
    assert.rows({ { t = 1, v = 2.0 }, { t = 3, v = 4.0 }, { t = 5, v = 6.0 } }, rows)
    assert.rows({ { s = "a" }, { s = "b" } }, helpers.rows("csv", "s\na\ns\nb\n", 'fields = { s = "string" }'))
  end)

  it("keeps first rows whose numbers are missing or failed", function()
    for _, cell in ipairs { "NaN", "inf", "#DIV/0!", "-", "45%" } do
      local run = helpers.read("csv", ("s,v\na,%s\nb,1\n"):format(cell), 'fields = { s = "string", v = "float" }')
      assert.same({ [cell:find "^%a" and "missing" or "type"] = 1 }, run.rejected, cell)
    end
  end)

  it("has a changed header followed after a byte-order mark, and whatever the types of the fields", function()
    assert.rows({ { t = 1, v = 2.0 }, { t = 3, v = 4.0 } },
      helpers.rows("csv", '\u{feff}v,t\n2,1\n\u{feff}"t",v\n3,4\n', FIELDS))
    assert.rows({ { name = "pump", state = "on" }, { name = "fan", state = "off" } },
      helpers.rows("csv", "name,state\npump,on\nstate,name\noff,fan\n",
        'fields = { name = "string", state = "string" }'))
    assert.rows({ { name = "pump", on = true }, { name = "fan", on = false } },
      helpers.rows("csv", "name,on\npump,true\non,name\nfalse,fan\n", 'fields = { name = "string", on = "bool" }'))
    assert.rows({ { id = "x", k = "a", v = 1 }, { id = "x", k = "b", v = 2 }, { id = "y", k = "b", v = 3 },
      { id = "y", k = "a", v = 4 } }, helpers.rows("csv", "id,a,b\nx,1,2\nid,b,a\ny,3,4\n",
      'unpivot = { name = "k", value = "v" }, fields = { id = "string", k = "string", v = "int" }'))
  end)

  it("has the rows under a header that lacks a field rejected, until one has it again", function()
    local run = helpers.read("csv", "t,temp\n1,20\nt,hum\n2,56\nt,hum,temp\n3,57,21\n",
      'fields = { t = "int", temp = "int" }')
    assert.rows({ { t = 1, temp = 20 }, { t = 3, temp = 21 } }, run.rows)
    assert.same({ missing = 1 }, run.rejected)
    assert.contains(run.stderr, "line 3 is a new header")
  end)

  it("keeps a row that holds the name of a field", function()
    assert.rows({ { name = "state", state = "on" }, { name = "name", state = "7" } },
      helpers.rows("csv", "name,state\nstate,on\nname,7\n", 'fields = { name = "string", state = "string?" }'))
    assert.rows({ { name = "a" }, { name = "b" } },
      helpers.rows("csv", "name,sorted_by\na,name\nb,size\n", 'fields = { name = "string" }'))
  end)

  it("loses at most the one line that looks a little like a header", function()
    for text, count in pairs {
      ["a,b\nx,y\nA,C\nB,A\nz,b\n"] = 4, ["a,b,v\nx,y,1\na,off,\nx,y,2\n"] = 3,
      ["a,b,v\nx,y,1\na,offline,now\nx,y,2\n"] = 2, ["v,a,b\n1,x,y\nreset,a,again\n2,x,y\n"] = 2,
    } do
      local run = helpers.read("csv", text, 'fields = { a = "string", b = "string", v = "int?" }')
      assert.equal(count, #run.rows, text)
      assert.not_contains(run.stderr, "new header")
    end
  end)

  it("has 1,250 rejected and not read as 1250, if it has shown both decimal marks", function()
    local run = helpers.read("csv", 'v,w\n52.52,"1,25"\n52.52,"1,250"\n', 'fields = { v = "float", w = "float" }')
    assert.rows({ { v = 52.52, w = 1.25 } }, run.rows)
    assert.same({ type = 1 }, run.rejected)
  end)

  it("has `where` match a number with a decimal comma", function()
    assert.rows({ { n = 1 } },
      helpers.rows("csv", "k;n\n1,5;1\n2,5;2\n", 'where = { k = 1.5 }, fields = { n = "int" }'))
  end)

  it("gives a field that is added to the script its column, and goes on where it was", function()
    local options = { folder = support.folder(), args = { "--state", "state", "--count", 1 } }
    local script = "weir.source('s', { from = weir.file 'in.csv', fields = { %s } }):sink 'out'"
    options.folder:write("in.csv", "a,b\n1,2\n3,4\n")
    assert.rows({ { b = 2 } }, support.rows(script:format "b = 'int'", options))
    assert.rows({ { a = 3, b = 4 } }, support.rows(script:format "a = 'int', b = 'int'", options))
  end)
end)
