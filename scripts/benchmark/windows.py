"""Aggregates beside `avg` in the same window, and rolling ones beside Polars."""
from __future__ import annotations

from .bench import HERE, Bench, Data, Figures, Take, execute
from .job import Job
from .section import Measure, Section

BY = 'by = "symbol", max_keys = 1000'
HALF = Data(share=0.5)

EVERYWHERE = {
    "avg": 'avg "bid"', "avg with where": 'avg("bid", { where = function(r) return r.qty > 250 end })',
    "arg_max": 'arg_max("bid", "qty")', "wavg": 'wavg("bid", "qty")', "corr": 'corr("bid", "qty")',
    "increase": 'increase "qty"', "count_distinct with max_values": 'count_distinct("qty", { max_values = 100000 })',
}
WINDOWS = {
    "over": (f":over {{ {BY}, rows = 100", {"lag": 'lag("bid", 50)'}),
    "tumble": (f':tumble {{ {BY}, size = "30s"', {
        "quantile with error": 'quantile("bid", 0.99, { error = 0.01 })',
        "count_distinct with error": 'count_distinct("qty", { error = 0.02 })'}),
}

# Polars' name for each, and weir's call.
ROLLING = {name: f'{ours} "bid"' for name, ours in {
    "sum": "sum", "mean": "avg", "min": "min", "var": "variance", "std": "stddev", "skew": "skew", "median": "median",
}.items()} | {"quantile": 'quantile("bid", 0.95)', "cov": 'covariance("bid", "qty")', "corr": 'corr("bid", "qty")'}


def beside_avg() -> Section:
    measures = [Measure(f"{window}: {name}", Job(f"{text}, agg = {{ x = weir.{call} }} }}", HALF),
                        *([] if name == "avg" else [f"{window}: avg"]), at_most=None if name == "avg" else 3)
                for window, (text, own) in WINDOWS.items() for name, call in (EVERYWHERE | own).items()]
    note = "`over` holds 100 rows of each key, and `tumble` 30 s."
    return Section("more-aggregates", "More aggregates", note, measures)


def beside_polars(python: str) -> Section:
    def on_polars(name: str, rows: int) -> Take:
        def take(bench: Bench) -> Figures:
            data = Data(format="json")
            process = execute(python, HERE / "peers/rolling_on_polars.py", name, rows, bench.path(data))
            return {"cpu": float(process.printed) * 1e9 / bench.count(data)}
        return take

    measures = []
    for rows in (100, 1000):
        for name, call in ROLLING.items():
            ours = f"{name} of {rows}: weir from msgpack"
            measures += [Measure(ours, Job(f":over {{ {BY}, rows = {rows}, agg = {{ x = weir.{call} }} }}")),
                         Measure(f"{name} of {rows}: Polars from memory", on_polars(name, rows), ours, at_least=1)]
    return Section("rolling", "Rolling aggregates beside Polars", "Each is over the last rows of 1000 keys.", measures)


def sections(polars: str | None = None) -> list[Section]:
    return [beside_avg()] + ([beside_polars(polars)] if polars else [])
