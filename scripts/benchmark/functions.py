"""Text, lookups and nested data in functions."""
from __future__ import annotations

from .bench import Bench, Data, Figures, Take, execute
from .files import beside
from .job import READ, Job
from .section import Measure, Section

# `rawequal` has no native form, and costs little.
IN_LUA = "rawequal(0, 0)"
# The symbols are those of baseline/generate.c.
LIMITS = """local limits = {}
for i = 0, 999 do
  local key = i * 449
  limits[string.char(65 + key % 26, 65 + key // 26 % 26, 65 + key // 676 % 26, 65 + key // 17576 % 26)] = i / 5
end"""

TEXT_FUNCTIONS = {
    "a lookup": 'r.bid > limits[r.symbol] and "high" or nil',
    "join": 'r.symbol:lower() .. "/" .. r.qty',
    "match": 'r.symbol:match "^.-([A-M]%u*)"',
    "format": '("%s %.2f"):format(r.symbol, r.bid)',
    "os.date": 'os.date("!%Y-%m-%d %H:%M", r.ts // 1000)',
}

DECODING = """package.path = "lua/?.lua;lua/?/init.lua;" .. package.path
package.cpath = arg[1] .. "/lua/?.so;" .. package.cpath
local decoders = { ["weir.json"] = require("weir").json.decode, ["lua-cjson"] = require("cjson").decode }
local decode = decoders[arg[2]]
for line in io.lines(arg[3]) do decode(line) end
"""


def text() -> Section:
    measures = [Measure("read", READ)]
    for name, result in TEXT_FUNCTIONS.items():
        for label, first in {f"{name} in Lua": IN_LUA, name: ""}.items():
            step = f':derive("text", "string(24)?", function(r) {first} return {result} end)'
            job = Job(step, Data(share=0.5), setup=LIMITS)
            measures.append(Measure(label, job, f"{name} in Lua" if label == name else None))
    return Section("text", "Text in functions", "Each figure includes `read`.", measures)


def chains() -> Section:
    return Section("chains", "A chain of :derive", "Each step adds one float.", beside("10 steps", {
        f"{length} steps": Job("".join(f':derive("d{i}", "float", function(r) return r.bid * 2 end)\n'
                                       for i in range(length)), Data(share=0.5)) for length in (10, 100)}))


def decoding(library: str) -> Take:
    def take(bench: Bench) -> Figures:
        data, script = Data("nested", "json", share=0.2), bench.work / "decoding.lua"
        script.write_text(DECODING)
        return execute("lua5.4", script, bench.build, library, bench.path(data)).per_row(bench.count(data))
    return take


def json() -> Section:
    return Section("json", "JSON in Lua", "A stock Lua interpreter reads nested ticks by lines, and decodes each.", [
        Measure("lua-cjson", decoding("lua-cjson")),
        Measure("weir.json", decoding("weir.json"), "lua-cjson", at_most=1),
    ])


def sections() -> list[Section]:
    return [text(), chains(), json()]
