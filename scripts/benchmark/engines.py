"""The three jobs on other engines. Each has a script under peers/, which runs on that engine's own Python."""
from __future__ import annotations

from typing import Any

from .bench import HERE, Bench, Data, Figures, Process, Take, execute
from .job import RANGE, TUMBLE, WINDOW, Job
from .section import Measure, Section

JOBS = {"rows": Job(WINDOW.steps + ":filter(function(r) return r.bid > r.mean * 1.02 end)"),
        "range": RANGE, "tumble": TUMBLE}
JSON = Data(format="json")

NAMES = {"polars": "Polars", "duckdb": "DuckDB", "csp": "csp", "flink": "Flink"}
# For each way to get their input, the engines that have it, with the least ratio to weir that is aimed for.
GOALS = {"file": {"polars": 2, "duckdb": 2, "flink": 2}, "memory": {"polars": 1.5, "duckdb": None, "csp": 5}}


def with_peak(bench: Bench, *command: Any) -> tuple[Process, float]:
    """Runs a command, and also gives its most resident MB. Our own child's count would start from our own size."""
    record = bench.work / "peak"
    process = execute("time", "--format=%M", f"--output={record}", *command, patience=3600)
    return process, int(record.read_text()) * 1024 / 1e6


def on_weir(job: Job) -> Take:
    def take(bench: Bench) -> Figures:
        process, peak = with_peak(bench, *job.command(bench))
        return {**job.figures(bench, process), "peak": peak}
    return take


def section(interpreters: dict[str, str]) -> Section:
    peers = Section("peers", "Beside other engines", "", [], {"cpu": "CPU ns a row", "peak": "peak MB"})
    versions: dict[str, str] = {}

    def on(engine: str, job: str, source: str) -> Take:
        def take(bench: Bench) -> Figures:
            script = HERE / f"peers/on_{engine}.py"
            process, peak = with_peak(bench, interpreters[engine], script, job, bench.path(JSON), source)
            seconds, results, versions[NAMES[engine]] = process.printed.split()
            peers.note = "Versions: " + ", ".join(" ".join(entry) for entry in versions.items()) + "."
            return {"cpu": float(seconds) * 1e9 / bench.count(JSON), "peak": peak, "results": int(results)}
        return take

    for name, job in JOBS.items():
        for source, data, ours, theirs in (("file", JSON, "JSON", "JSON"), ("memory", Data(), "msgpack", "memory")):
            reference = f"{name}: weir from {ours}"
            peers.measures.append(Measure(reference, on_weir(job.but(data=data))))
            peers.measures += [Measure(f"{name}: {NAMES[engine]} from {theirs}", on(engine, name, source), reference,
                                       at_least=goal, agrees=True, is_slow=engine == "flink")
                               for engine, goal in GOALS[source].items() if engine in interpreters]
    return peers
