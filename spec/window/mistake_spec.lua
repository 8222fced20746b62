local helpers = require "spec.window.helpers"
local support = require "spec.support"

local TIMED = 't = "time(s)", x = "float", i = "int", name = "string"'
local COUNTED = 't = "int", x = "float"'
local TIMELESS = 'x = "float"'

local MISTAKES = {
  { ":over { agg = { weir.count() } }", "needs either `rows` or `range`" },
  { ':over { rows = 2, range = "1s", agg = { weir.count() } }', "needs either `rows` or `range`" },
  { ':over { range = "1s", agg = { weir.count() } }', "`range` needs `max_rows`" },
  { ":over { rows = 2 }", "needs `agg`" },
  { ':over { rows = 2, by = "name", agg = { weir.count() } }', "needs `max_keys`" },
  { ":over { row = 2 }", "did you mean `rows`?" },
  { ':over { rows = 2, following = "1s" }', "`following` of :over must be a whole number" },
  { ':over { rows = 2, agg = { weir.avg "xx" } }', "did you mean `x`?" },
  { ':over { rows = 2, agg = { weir.avg "name" } }', "weir.avg needs numbers, but `name` is a string(64)" },
  { ':over { rows = 2, agg = { x = weir.avg "x" } }', "two fields would be called `x`" },
  { ":over { rows = 2, agg = { weir.count } }", "must be an aggregate" },
  { ':over { rows = 2, agg = { weir.quantile("x", 0.1), weir.quantile("x", 0.9) } }', "would be called `x_quantile`" },
  { ':over { rows = 2, agg = { weir.quantile("x", 95) } }', "a number from 0 to 1" },
  { ':over { rows = 2, agg = { weir.slope "x" } }', '"row" or a duration' },
  { ':over { rows = 2, agg = { weir.slope("x", "rows") } }', "did you mean `row`?" },
  { ':over { rows = 2, agg = { weir.custom("real", print) } }', 'cannot be "real"' },
  { ':over { rows = 2, following = 1, agg = { weir.count() } }:session { gap = "1s" }', "has no time order" },
  { ':tumble { size = "1m", agg = { weir.median "x" } }', "weir.median keeps values, so :tumble needs `max_rows`" },
  { ':tumble { size = "1m", agg = { weir.integral("x", { method = "linear" }) } }', "put an :interpolate before it" },
  { ':tumble { size = "1m", evict = true }', "`evict` is no option of :tumble" },
  { ':tumble { size = "0s" }', "more than zero" },
  { ":tumble { size = 60 }", "must be a duration" },
  { ':tumble { size = "1m", rows = 3 }', "either `size` or `rows`" },
  { ':tumble { size = "1d", zone = "Europe/Berlim" }', "Europe/Berlim" },
  { ':hop { size = "1m" }', "needs `slide`" },
  { ':hop { size = "1d", slide = "1ns" }', "times its `slide`" },
  { ':session { gap = "1m", expire = "1s" }', "would drop open sessions" },
  { ':group { agg = { weir.count() } }:tumble { size = "1m" }', "the output of :group has none" },
  { ':grid { dims = { "i", 1, 2 } }', "a dimension of :grid must be written as" },
  { ':grid { dims = { { "x", 1, 2 } } }', "must be an `int`" },
  { ':grid { dims = { { "i", 2, 1 } } }', "before its start" },
  { ':grid { dims = { { "i", 1, 2, preceeding = 1 } } }', "did you mean `preceding`?" },
  { ':grid { dims = { { "i", math.mininteger, math.maxinteger } } }', "cells" },
  { ':grid { dims = { { "i", 1, 2 } }, agg = { weir.integral "x" } }', "weir.integral needs time" },
  { ':tumble { size = "1.5mo" }', "whole months" },
  { ':hop { size = "1mo", slide = "1d" }', "`mo` is no unit of time" },
  { ':group { agg = { weir.lag "x" } }', "works only in :over" },
  { ':over { rows = 2, agg = { weir.median("x", { error = 0.01 }) } }', "leave out `error`" },
  { ':group { agg = { weir.median("x", { error = 1 }) } }', "a number from 0.0001 to 0.5" },
  { ':group { agg = { weir.count_distinct("x", { error = 0.1, max_values = 5 }) } }', "not both" },
  { ':group { agg = { weir.count_distinct "x" } }', "or give it `max_values`" },
  { ':group { agg = { weir.sum("x", { were = print }) } }', "did you mean `where`?" },
  { ':group { agg = { weir.sum("x", "i") } }', "takes no further field" },
  { ':group { agg = { weir.wavg("x", "name") } }', "weir.wavg needs numbers" },
  { ':group { agg = { weir.increase("i", { wrap = 0.5 }) } }', "must be a whole number" },
  { ':group { by = "i", max_keys = 2, empty = true }', "needs it to have no `by`" },
  { ':group { early = "1s", agg = { weir.sum "x" } }:select { "x_sum" }:group {}', "keep the field `final`" },
  { ':tumble { size = "1m" }', "a plain integer", COUNTED },
  { ':tumble { size = 10, zone = "UTC" }', "needs a `time` field", COUNTED },
  { ':over { rows = 2, expire = "1m" }', "needs time", TIMELESS },
  { ':over { rows = 2, agg = { weir.slope("x", "1s") } }', "weir.slope needs time", TIMELESS },
}

describe("a mistake in a window shows with its line:", function()
  for _, case in ipairs(MISTAKES) do
    it(case[1], function()
      local message = support.mistake(helpers.script("x = { 1 }", case[3] or TIMED, case[1]))
      assert.contains(message, "script.lua:2:")
      assert.contains(message, case[2])
    end)
  end
end)
