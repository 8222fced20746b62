"""Measures of putting rows in order: a clock for each sender, `:retime`, a buffer that spills, and many sources."""
from __future__ import annotations

import time

from .bench import Bench, Data, Figures, Process, Take, endpoint, execute, free_port, is_listening
from .job import TUMBLE, Job
from .live import cpu_seconds
from .section import Measure, Section

MANY = 100_000


def minutes(keys: int, lateness: str, **source: str) -> Job:
    steps = f':tumble {{ by = "symbol", max_keys = {keys}, size = "1m", agg = {{ weir.avg "bid", weir.count() }} }}'
    return Job(steps, Data(keys=keys), source={"lateness": f'"{lateness}"', **source})


def by_sender(keys: int) -> dict[str, str]:
    return {"clock_by": '"symbol"', "max_keys": str(keys)}


def senders() -> Section:
    measures = []
    for keys in 100, MANY:
        for lateness in "0s", "2s":
            name = f"{keys} senders, lateness {lateness}"
            measures += [Measure(f"{name}: one clock", minutes(keys, lateness)),
                         Measure(f"{name}: clock_by", minutes(keys, lateness, **by_sender(keys)), f"{name}: one clock",
                                 at_most=1.5, agrees=True)]
    return Section("senders", "A clock for each sender", "A mean for each sender and minute, from msgpack.", measures)


def with_silent_senders(keys: int) -> Take:
    """Each has a window open for a day, and has been silent for longer than `idle`."""
    def take(bench: Bench) -> Figures:
        port, ticks, seconds = free_port(), Data(keys=keys, share=0.25), 1 if bench.is_quick else 5
        job = minutes(keys, "2s", idle='"100ms"', **by_sender(keys))
        job = job.but(steps=job.steps.replace('"1m"', '"1d"')).reading(f'weir.zmq.pull {{ bind = "{endpoint(port)}" }}')
        with job.start(bench) as receiving:
            receiving.wait_until(lambda: is_listening(port))
            with Process(bench.baseline("wire"), "push", endpoint(port), bench.path(ticks)) as sending:
                sending.finish()
            time.sleep(3)  # until the last held rows have gone on
            before = cpu_seconds(receiving)
            time.sleep(seconds)
            return {"busy": 100 * (cpu_seconds(receiving) - before) / seconds}
    return take


def silent_senders() -> Section:
    return Section("silent", "Silent senders", "Every sender is idle, and has a window open.",
                   [Measure(f"{keys} senders", with_silent_senders(keys), is_slow=True) for keys in (100, MANY)],
                   {"busy": "% of a core"})


def ordering() -> Section:
    disordered = TUMBLE.but(data=Data("disordered"), source={"lateness": '"1s"'})
    retimed = disordered.but(steps=':retime { time = "ts", lateness = "1s" }' + TUMBLE.steps,
                             source={"time": None, "lateness": None})
    held = TUMBLE.but(source={"lateness": '"10m"'})
    return Section("order", "Ordering", "The `tumble` job. A `lateness` of 10 m holds 600,000 rows.", [
        Measure("in order", TUMBLE),
        Measure("a second out of order", disordered, "in order"),
        Measure("the same by :retime", retimed, "a second out of order", agrees=True),
        Measure("10 m held in memory", held.but(source={**held.source, "buffer": "700000"}), "in order", agrees=True),
        Measure("10 m held in a file", held, "10 m held in memory", agrees=True),
    ])


def united(count: int) -> Take:
    job = Job(":union(rest)", Data(share=1 / count), 'local rest = source "2"\n'
              f"for i = 3, {count} do rest = rest:union(source(tostring(i))) end")

    def take(bench: Bench) -> Figures:
        with bench.folder() as folder:
            for n in range(2, count + 1):
                (folder / f"{n}.msgpack").symlink_to(bench.path(job.data))
            inputs = [word for n in range(2, count + 1) for word in ("--in", f"{n}={folder}/{n}.msgpack")]
            return execute(*job.command(bench), *inputs).per_row(count * bench.count(job.data))
    return take


def many_sources() -> Section:
    return Section("sources", "Many sources", "Files that are united one after another, with as many rows in all.",
                   [Measure(f"{n} files", united(n), None if n == 2 else "2 files") for n in (2, 10, 50)])


def sections() -> list[Section]:
    return [senders(), silent_senders(), ordering(), many_sources()]
