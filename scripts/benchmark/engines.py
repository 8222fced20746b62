"""The three jobs on other engines. Each has a script under peers/, which runs on that engine's own Python."""
from __future__ import annotations

from typing import Any, NamedTuple

from .bench import HERE, Bench, Data, Figures, Process, Take, execute
from .job import RANGE, TUMBLE, WINDOW, Job
from .section import Measure, Section

JOBS = {"rows": Job(WINDOW.steps + ":filter(function(r) return r.bid > r.mean * 1.02 end)"),
        "range": RANGE, "tumble": TUMBLE}
JSON, HALF = Data(format="json"), Data(format="json", share=0.5)

NAMES = {"polars": "Polars", "duckdb": "DuckDB", "csp": "csp", "flink": "Flink"}


class Contest(NamedTuple):
    weir_input: str
    weir_data: Data
    peer_input: str
    peer_data: Data
    source: str  # as the peers' scripts call it
    goals: dict[str, float | None]  # the engines that take part, with the least ratio to weir that is aimed for


CONTESTS = [
    Contest("JSON", JSON, "JSON", JSON, "file", {"polars": 2, "duckdb": 2}),
    Contest("half the JSON", HALF, "half the JSON", HALF, "file", {"flink": 2}),
    Contest("msgpack", Data(), "memory", JSON, "memory", {"polars": 1.5, "duckdb": None, "csp": 5}),
]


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

    def on(engine: str, job: str, contest: Contest) -> Take:
        def take(bench: Bench) -> Figures:
            script, data = HERE / f"peers/on_{engine}.py", contest.peer_data
            process, peak = with_peak(bench, interpreters[engine], script, job, bench.path(data), contest.source)
            seconds, results, versions[NAMES[engine]] = process.printed.split()
            peers.note = "Versions: " + ", ".join(" ".join(entry) for entry in versions.items()) + "."
            return {"cpu": float(seconds) * 1e9 / bench.count(data), "peak": peak, "results": int(results)}
        return take

    for name, job in JOBS.items():
        for contest in CONTESTS:
            ours = Measure(f"{name}: weir from {contest.weir_input}", on_weir(job.but(data=contest.weir_data)))
            theirs = [Measure(f"{name}: {NAMES[engine]} from {contest.peer_input}", on(engine, name, contest),
                              ours.name, at_least=goal, agrees=True, is_slow=engine == "flink")
                      for engine, goal in contest.goals.items() if engine in interpreters]
            peers.measures += [ours, *theirs] if theirs else []
    return peers
