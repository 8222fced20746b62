"""Measures that read a file."""
from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from .bench import HERE, Bench, Data, Figures, Take, execute
from .job import BY, LOW_HIGH_MEAN, RANGE, READ, ROWS, TUMBLE, Job
from .section import Measure, Section

MEAN = 'agg = { weir.avg "bid" }'
JSON, NUMBERED = Data(format="json"), Data("numbered")
NUMBERS = {name: '"int"' for name in ("id", "frame", "x", "y")}


def counted(bench: Bench, data: Data, *command: Any) -> Figures:
    """Times a command that takes a file of ticks last, and prints its count of results."""
    process = execute(*command, bench.path(data))
    return {**process.per_row(bench.count(data)), "results": int(process.printed)}


def by_hand(job: str, decoder: str = "msgpack-c", data: Data = Data()) -> Take:
    return lambda bench: counted(bench, data, bench.baseline("hand"), decoder, job)


def in_plain_lua(bench: Bench) -> Figures:
    return counted(bench, JSON, "lua5.4", HERE / "baseline/plain.lua")


def beside(reference: str, jobs: dict[str, Job]) -> list[Measure]:
    """A measure for each job. All are compared with the one called `reference`."""
    return [Measure(name, job, None if name == reference else reference) for name, job in jobs.items()]


def headline() -> Section:
    measures, data = [], Data(share=2)
    for name, job in {"rows": ROWS, "range": RANGE, "tumble": TUMBLE}.items():
        ours = f"{name}: weir"
        measures += [Measure(ours, job.but(data=data)),
                     Measure(f"{name}: C on msgpack-c", by_hand(name, data=data), ours,
                             at_least=3 if name == "range" else 3.5, agrees=True),
                     Measure(f"{name}: C that knows the layout", by_hand(name, "limit", data), ours, agrees=True)]
    ours, changing = "rows from JSON: weir", Data("changing")
    measures += [
        Measure(ours, ROWS.but(data=JSON)),
        Measure("rows from JSON: Lua with cjson", in_plain_lua, ours, at_least=15, agrees=True, is_slow=True),
        Measure("changing layouts: weir", TUMBLE.but(data=changing)),
        Measure("changing layouts: C on msgpack-c", by_hand("tumble", data=changing), "changing layouts: weir",
                at_least=1, agrees=True),
    ]
    note = ("The three jobs get twice the ticks here. `changing layouts` is `tumble` on messages of which no two have "
            "the same layout.")
    return Section("headline", "Beside hand-written code", note, measures)


def functions() -> Section:
    # `rawequal` has no native form.
    setup = "local function same(x) return rawequal(x, x) and x end"
    scan = f':scan({{ {BY}, state = {{ level = "float" }}, initial = {{ level = 0 }} }}, function(s, r) %s end)'
    steps = {
        "filter": ":filter(function(r) return r.bid > 100 end)",
        "derive": ':derive("value", "float", function(r) return r.bid * r.qty end)',
        "scan": scan % "s.level = s.level * 0.9 + r.bid * 0.1",
        "sort by a comparator": ":sort { limit = 100, compare = function(a, b) return a.bid > b.bid end }",
        "derive in Lua": ':derive("value", "float", function(r) return same(r.bid) * r.qty end)',
        "scan in Lua": scan % "s.level = s.level * 0.9 + same(r.bid) * 0.1",
        "each": ":each(function(r) same(r) end)",
    }
    in_lua = Job(":filter(function(r) return same(r.bid) > 100 end)", setup=setup)
    return Section("functions", "Lua functions", "Those not marked `in Lua` run natively, except `each`.", [
        *beside("read", {"read": READ, **{name: Job(text, setup=setup) for name, text in steps.items()}}),
        Measure("rows: C on msgpack-c", by_hand("rows")),
        Measure("filter in Lua, less read", in_lua, "rows: C on msgpack-c", less="read", at_most=1),
    ])


def steps() -> Section:
    return Section("steps", "Steps", "Each figure includes `read`. Windows take a mean for each key.", beside("read", {
        "read": READ,
        "reorder within 1 s": Job(data=Data("disordered"), source={"lateness": '"1s"'}),
        "select": Job(':select { "symbol", price = "bid" }'),
        "number, slice": Job(':number "n" :slice(10, 1 << 40)'),
        "throttle": Job(f':throttle {{ {BY}, every = "5s" }}'),
        "sort, top 100": Job(':sort { by = { "-bid" }, limit = 100 }'),
        "sort, all rows": Job(':sort { by = { "-bid" }, max_rows = 500000 }', Data(most=500_000)),
        "over rows": Job(f":over {{ {BY}, rows = 1000, {MEAN} }}"),
        "over rows, following": Job(f":over {{ {BY}, rows = 1000, following = 10, {MEAN} }}"),
        "over range": Job(f':over {{ {BY}, range = "10s", max_rows = 16384, {MEAN} }}'),
        "over range, following": Job(f':over {{ {BY}, range = "10s", following = "1s", max_rows = 16384, {MEAN} }}'),
        "tumble": Job(f':tumble {{ {BY}, size = "30s", {MEAN} }}'),
        "tumble in a zone": Job(f':tumble {{ {BY}, size = "1d", zone = "Europe/Berlin", {MEAN} }}'),
        "tumble rows": Job(f":tumble {{ {BY}, rows = 30, {MEAN} }}"),
        "hop": Job(f':hop {{ {BY}, size = "60s", slide = "30s", {MEAN} }}'),
        "session": Job(f':session {{ {BY}, gap = "3s", {MEAN} }}'),
        "group": Job(f":group {{ {BY}, {MEAN} }}"),
        "interpolate": Job(f':interpolate {{ {BY}, every = "5s", gap = "10s", max_rows = 65536, '
                           'fill = { bid = "linear" } }'),
    }))


def aggregates() -> Section:
    calls = {name: f'{name} "bid"' for name in "avg count missing sum min first previous variance skew".split()}
    calls |= {
        "sum of ints": 'sum "qty"', "max of strings": 'max "symbol"', "full": "full()",
        "slope by row": 'slope("bid", "row")', "slope by time": 'slope("bid", "1s")',
        "integral": 'integral "bid"', "time_avg": 'time_avg "bid"',
        "median": 'median "bid"', "quantile": 'quantile("bid", 0.95)',
        "mode": 'mode "qty"', "count_distinct": 'count_distinct "qty"',
        "custom": 'custom("float", function(w) return w[#w].bid - w[1].bid end)',
    }
    windows = {"over": f":over {{ {BY}, rows = 100", "tumble": f':tumble {{ {BY}, size = "30s", max_rows = 65536'}
    measures = [measure for window, text in windows.items() for measure in beside(f"{window}: avg", {
        f"{window}: {name}": Job(f"{text}, agg = {{ x = weir.{call} }} }}", Data(share=0.5))
        for name, call in calls.items()})]
    return Section("aggregates", "Aggregates", "`over` holds 100 rows of each key, and `tumble` 30 s.", measures)


def keys() -> Section:
    variants = {"1000 keys": Data(), "10 keys": Data(keys=10), "a million keys": Data(keys=1_000_000),
                "skewed keys": Data("skewed"), "40-byte keys": Data("long")}
    windows = {"rows": ":over { rows = 4", "range": ':over { range = "10s", max_rows = 16384',
               "tumble": ':tumble { size = "10m"'}
    measures = [measure for window, text in windows.items() for measure in beside(f"{window}: 1000 keys", {
        f"{window}: {name}": Job(f'{text}, by = "symbol", max_keys = {data.keys}, {MEAN} }}', data,
                                 fields={"symbol": '"string(40)"'} if data.shape == "long" else {})
        for name, data in variants.items()})]
    note = "A mean over 4 rows, over 10 s, and for each 10 minutes. Committing the room for a million keys counts."
    return Section("keys", "Keys", note, measures)


def scaling() -> Section:
    def series(name: str, sizes: tuple[int, ...], job: Callable[[int], Job]) -> list[Measure]:
        return beside(name.format(sizes[0]), {name.format(size): job(size) for size in sizes})

    def grid(side: int) -> Job:
        reach = f"0, 255, preceding = {side // 2}, following = {side // 2}"
        return Job(f':grid {{ frame = "frame", dims = {{ {{ "y", {reach} }}, {{ "x", {reach} }} }}, {MEAN} }}',
                   NUMBERED, fields=NUMBERS)

    sizes, ten_keys = (10, 1000, 1_000_000), Data(keys=10)
    return Section("scaling", "Window size", "`hop` and `tumble` have 10 keys and close every second.", [
        *series("over {:,} rows", sizes, lambda n: Job(f":over {{ rows = {n}, {LOW_HIGH_MEAN} }}")),
        *series("over {:,} ms", sizes,
                lambda n: Job(f':over {{ range = "{n}ms", max_rows = {n + 2}, {LOW_HIGH_MEAN} }}')),
        *series("median of {:,} rows", sizes,
                lambda n: Job(f':over {{ rows = {n}, agg = {{ weir.median "bid" }} }}')),
        *series("hop of {} slides", (2, 30, 1000), lambda n: Job(
            f':hop {{ by = "symbol", max_keys = 10, size = "{n}s", slide = "1s", {LOW_HIGH_MEAN} }}', ten_keys)),
        *series("grid of {0} x {0}", (3, 11, 31), grid),
        *series("tumble with room for {:,} keys", (10, 100_000), lambda n: Job(
            f':tumble {{ by = "symbol", max_keys = {n}, size = "1s", {MEAN} }}', ten_keys)),
    ])


def lookup(size: int, column: str, value: str) -> str:
    """Lua that declares `names`, a static table whose key `column` is `value` for each i below `size`."""
    return f"""local path = arg[0] .. ".{size}.csv"
    if not io.open(path) then
      local file <close> = io.open(path, "w")
      file:write "{column},name\\n"
      for i = 0, {size - 1} do file:write({value}, ",name ", i, "\\n") end
    end
    local names = weir.table("names", {{ from = weir.file(path), fields = {{ {column} = "int", name = "string" }} }})"""


def joins() -> Section:
    def with_other(steps: str) -> Job:
        return Job(steps, NUMBERED, 'local other = source "other"', {"id": '"int"'})

    def interval(how: str) -> Job:
        return with_other(f':join(other, {{ on = "id", within = "1s", max_rows = 65536, how = "{how}" }})')

    scattered = ':derive("n", "int", function(r) return r.ts * 7919 % 1000000 end)'
    return Section("joins", "Joins", "With two streams, a figure is for each row of either. Loading a table counts.", [
        Measure("tumble", TUMBLE),
        Measure("table of 1000 rows, then tumble",
                Job(':join(names, { on = "qty" })' + TUMBLE.steps, setup=lookup(1000, "qty", "i + 1")),
                "tumble", at_most=1.5),
        Measure("table of a million rows, then tumble",
                Job(scattered + ':join(names, { on = "n" })' + TUMBLE.steps, setup=lookup(1_000_000, "n", "i")),
                "tumble"),
        Measure("live table", with_other(f':join(other:table {{ {BY} }}, {{ on = "symbol" }})'), "tumble"),
        Measure("asof", with_other(':asof(other, { on = "symbol", max_keys = 1000 })'), "tumble"),
        Measure("streams, one to one", interval("inner"), "tumble", at_most=3),
        Measure("streams, full", interval("full"), "tumble"),
        Measure("streams, anti", interval("anti"), "tumble"),
        Measure("union", with_other(":union(other)"), "tumble"),
    ])


def reading() -> Section:
    shapes = {"": Data(), ", 40 fields": Data("wide", share=0.25), ", mixed order": Data("shuffled"),
              ", changing widths": Data("widths"), ", 40-byte strings": Data("long"), ", text times": Data("dated")}
    jobs = {f"{format}{name}": Job(data=Data(data.shape, format, share=data.share),
                                   fields={"symbol": '"string(40)"'} if data.shape == "long" else {})
            for format in ("msgpack", "json", "csv") for name, data in shapes.items()
            if format == "msgpack" or data.shape in ("plain", "wide") or (format, data.shape) == ("json", "shuffled")}

    def within(parent: str, **types: str) -> dict[str, str]:
        return {name: f'{{ "{type}", path = "{parent}.{name}" }}' for name, type in types.items()}

    return Section("read", "Reading", "Four fields are read from each record, and then discarded.", beside("msgpack", {
        **jobs,
        "msgpack, a time format": Job(data=Data("dated"),
                                      fields={"ts": '{ "time(ms)", format = "%Y-%m-%dT%H:%M:%S.%fZ" }'}),
        "msgpack, paths": Job(data=Data("nested"), fields=within("quote", bid="float", qty="int")),
        "msgpack, columns": Job(data=Data("arrays"), source={"columns": '{ "ts", "symbol", "bid", "qty" }'}),
        "msgpack, unnest": Job(data=Data("lists"), source={"unnest": '"ticks"'},
                               fields=within("ticks", ts="time(ms)", symbol="string(8)", bid="float", qty="int")),
        "msgpack, 8 fields, sequence": Job(data=NUMBERED, source={"sequence": '"id"'}, fields={"id": '"int"'}),
    }))


def writing() -> Section:
    def to_null(**options: str) -> Job:
        return Job(sink={"to": 'weir.file "/dev/null"', **options})

    sinks = {
        "json": to_null(format='"json"'),
        "json, text times": to_null(format='"json"', times='"text"'),
        "csv": to_null(format='"csv"'),
        "a Lua format": to_null(format='function(r) return string.pack("<i8d", r.ts, r.bid) end'),
    }
    return Section("write", "Writing", "What writing four fields adds to `read`.", [
        Measure("read", READ),
        Measure("msgpack", to_null(format='"msgpack"'), "read", less="read", at_most=2),
        *(Measure(name, job, "read", less="read") for name, job in sinks.items()),
    ])


def through_library(ticks_a_call: int) -> Take:
    def take(bench: Bench) -> Figures:
        process = execute(bench.baseline("push"), TUMBLE.save(bench), bench.path(Data()), ticks_a_call)
        written = json.loads(process.printed)["sinks"]["out"]["written"]
        return {**process.per_row(bench.count(Data())), "results": written}
    return take


def through_module(bench: Bench) -> Figures:
    rows = bench.count(Data(share=0.1))
    paths = {"LUA_PATH": "lua/?.lua;lua/?/init.lua", "LUA_CPATH": f"{bench.build}/lua/?.so"}
    return execute("lua5.4", HERE / "baseline/push.lua", TUMBLE.save(bench), rows, env=os.environ | paths).per_row(rows)


def pushing() -> Section:
    note = "The `tumble` job. The C host's figure includes reading its own file, and Lua's the making of each table."
    return Section("push", "Pushing", note, [
        Measure("from a file", TUMBLE),
        Measure("weir_push, 100 ticks a call", through_library(100), "from a file", at_most=1.5, agrees=True),
        Measure("weir_push, one tick a call", through_library(1), "from a file", at_most=1.5, agrees=True),
        Measure(":push in Lua", through_module, "from a file"),
    ])


def sections() -> list[Section]:
    return [headline(), functions(), steps(), aggregates(), keys(), scaling(), joins(), reading(), writing(), pushing()]
