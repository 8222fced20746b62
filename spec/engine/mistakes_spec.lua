local support = require "spec.support"

local ROWS = 'from = weir.rows { { t = 1, x = 2 } }, fields = { t = "time(ms)", x = "float" }'
local LIVE = 'from = weir.zmq.sub { connect = "tcp://127.0.0.1:1" }, fields = { t = "time(ms)", n = "int" }'
local PUB = 'to = weir.zmq.pub { bind = "tcp://127.0.0.1:1" }'

local function source(options) return ('weir.source("s", { %s })'):format(options) end

describe("a mistake in a script", function()
  for _, case in ipairs {
    { "weir.sorce()", "`sorce` is no part of weir; did you mean `source`?" },
    { 'weir.mean "x"', "did you mean `avg`?" },
    { source(ROWS .. ', latenes = "1s"'), "`latenes` is no option of weir.source; did you mean `lateness`?" },
    { source 'fields = { x = "int" }', "weir.source needs `from`" },
    { source 'from = "a.csv", fields = { x = "int" }', "must be a connector that reads" },
    { source 'from = weir.stdout(), fields = { x = "int" }', "must be a connector that reads" },
    { source 'from = weir.stdin(), fields = { x = "flaot" }', "did you mean `float`?" },
    { source 'from = weir.stdin(), fields = { x = "time" }', "did you mean `time(s)`?" },
    { source(ROWS .. ', time = "t"'), "with `time` needs `lateness`" },
    { 'weir.mean "x"', "did you mean `avg`?" },
    { source(ROWS .. ', lateness = "1s"'), "needs `time`" },
    { source(ROWS .. ', time = "tt", lateness = "0s"'), "`tt` is no field; did you mean `t`?" },
    { source(ROWS .. ', time = "x", lateness = "0s"'), "must be a time or an int" },
    { source(ROWS .. ', time = "t", lateness = 5'), 'must be a duration such as "10s", not 5' },
    { source(ROWS .. ', time = "t", lateness = "5sec"'), "`sec` is no unit of time" },
    { source(ROWS .. ', time = "t", lateness = "-1s"'), "must be zero or more" },
    { source(ROWS .. ', sequence = "x"'), "must be an int" },
    { source(ROWS .. ', topic = "a"'), "`topic` is for messages" },
    { source(LIVE .. ', time = "n", lateness = "1s"'), "must be a plain integer" },
    { source(LIVE .. ', time = "n", lateness = 1, idle = 5'), "only `idle = false` fits" },
    { source(LIVE .. ', time = "t", lateness = "1s"') .. ':sink "o"', "rows would wait on the source `s`" },
    { source(LIVE .. ', time = "t", lateness = "0s"') .. ':tumble { size = "1s", agg = { weir.count() } }:sink "o"',
      "windows or joins would wait" },
    { source(ROWS) .. ':tumble { size = "1s", agg = { weir.count() } }', "names no `time` field" },
    { source(ROWS) .. ":fliter(print)", "`fliter` is no step; did you mean `filter`?" },
    { source(ROWS) .. ".filter(print)", "write :filter with a colon" },
    { source(ROWS), "the rows go nowhere" },
    { source(ROWS) .. source(ROWS):gsub("^", ";"), "the name `s` is taken" },
    { source(ROWS) .. ':sink("o", { when_full = "drop" })', "choose from wait, reject" },
    { "local s = " .. source(ROWS) .. '; s:each(print); s:sink("o", { ' .. PUB .. " })", "choose `when_full" },
    { "local s = " .. source(ROWS) .. '; s:sink("a", { format = "csv" }); s:sink "b"', "both write to stdout" },
    { 'weir.limits { message = "1X" }', 'must be a size such as "16M"' },
    { 'weir.output("o"):send { a = 1 }', ":send works only while the pipeline runs" },
    { 'weir.table("t", { from = weir.rows { { a = "x" } }, fields = { a = "int" } })', "cannot load the table t" },
  } do
    it("is named: " .. case[2], function()
      local message = support.mistake(case[1])
      assert.contains(message, "script.lua:1: ")
      assert.contains(message, case[2])
    end)
  end

  it("has the line of its own step in a chain, and in a function that returns the chain", function()
    local chain = source(ROWS) .. '\n:select { "x" }\n:over {\nrows = 0, agg = { weir.count() } }'
    assert.contains(support.mistake(chain), "script.lua:3: `rows` of :over must be from 1")
    assert.contains(support.mistake("local function f() return " .. chain .. " end\nf()"), "script.lua:3: ")
  end)

  it("stops a run before anything is opened", function()
    local run = support.run(source(ROWS) .. ':sink("o", { to = weir.file "kept.jsonl" }); error "no"',
      { files = { ["kept.jsonl"] = "kept" } })
    assert.same({ 2, "kept" }, { run.status, run.folder:read "kept.jsonl" })
  end)

  it("cannot be made by declaring while rows flow", function()
    local run = support.run("local s = " .. source(ROWS) .. '; s:each(function() s:sink "late" end)')
    assert.contains(run.rejects[1].detail, "cannot be changed while it runs")
  end)
end)
