"""weir scripts, put together from the few words in which one measure differs from the next."""
from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any

from .bench import Bench, Data, Failure, Figures, Process, execute

TICK_FIELDS = {"ts": '"time(ms)"', "symbol": '"string(8)"', "bid": '"float"', "qty": '"int"'}

SCRIPT = """local weir = require "weir"
local function source(name) return weir.source(name, {source}) end
local ticks = source "ticks"
{setup}
local out = ticks{steps}
if out then out:sink("out", {sink}) end
"""


def lua_table(entries: dict[str, str | None]) -> str:
    return "{ " + ", ".join(f"{name} = {value}" for name, value in entries.items() if value) + " }"


@dataclass(frozen=True)
class Job:
    """Steps on the stream `ticks`. The values in `fields`, `source` and `sink` are Lua, and replace the defaults."""
    steps: str = ""
    data: Data = Data()
    setup: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    source: dict[str, str | None] = field(default_factory=dict)
    sink: dict[str, str] = field(default_factory=dict)

    def but(self, **changes: Any) -> Job:
        return replace(self, **changes)

    def reading(self, connector: str, **options: str | None) -> Job:
        return self.but(source={**self.source, "from": connector, **options})

    def writing(self, connector: str) -> Job:
        return self.but(sink={**self.sink, "to": connector})

    def save(self, bench: Bench) -> str:
        """Writes the script, and returns its path."""
        source = {"fields": lua_table({**TICK_FIELDS, **self.fields}), "time": '"ts"', "lateness": '"0s"',
                  **self.source}
        source["from"] = source.get("from") or f'weir.file "{bench.path(self.data)}"'
        script = bench.work / "job.lua"
        script.write_text(SCRIPT.format(source=lua_table(source), setup=self.setup, steps=self.steps,
                                        sink=lua_table({"to": "weir.discard()", **self.sink})))
        return str(script)

    def command(self, bench: Bench) -> list[Any]:
        return [bench.build / "weir", "run", self.save(bench), "--stats", bench.work / "stats.json"]

    def start(self, bench: Bench, *arguments: Any, **options: Any) -> Process:
        return Process(*self.command(bench), *arguments, **options)

    def __call__(self, bench: Bench) -> Figures:
        return self.figures(bench, execute(*self.command(bench)))

    def figures(self, bench: Bench, process: Process) -> Figures:
        """Of a run that has just read its file to the end. With two sources, the rows of both count."""
        stats = json.loads((bench.work / "stats.json").read_text())
        received = {name: source["received"] for name, source in stats["sources"].items()}
        if received["ticks"] < bench.count(self.data):
            raise Failure(f"weir received {received['ticks']} rows of {bench.count(self.data)}")
        rows = received["ticks"] + received.get("other", 0)
        return {**process.per_row(rows), "results": stats["sinks"].get("out", {}).get("written", 0)}


BY = 'by = "symbol", max_keys = 1000'
LOW_HIGH_MEAN = 'agg = { low = weir.min "bid", high = weir.max "bid", mean = weir.avg "bid" }'

READ = Job()
WINDOW = Job(f":over {{ {BY}, rows = 1000, {LOW_HIGH_MEAN} }}")
ROWS = Job(WINDOW.steps + ":filter(function(r) return r.bid > r.mean * 1.02 and r.high - r.low > 0.505 end)")
RANGE = Job(f':over {{ {BY}, range = "10s", max_rows = 16384, agg = {{ volume = weir.sum "qty" }} }}'
            ":filter(function(r) return r.volume > 9000 end)")
TUMBLE = Job(f':tumble {{ {BY}, size = "30s", agg = {{ weir.avg "bid", weir.count() }} }}')
