"""Measures of the steps that watch for patterns, and of saving a large state."""
from __future__ import annotations

import json
import random
import signal
import subprocess
import time
from pathlib import Path
from typing import IO

from .bench import Bench, Failure, Figures, execute
from .job import BY, READ, Job
from .section import Measure, Section

MIB = 1 << 20

# Each key holds 256 bytes. A row with `echo` comes back, so the time to its answer shows any pause.
LARGE_STATE = """local weir = require "weir"
weir.source("s", { from = weir.stdin(), format = "json", fields = { k = "int", echo = "bool?" } })
  :scan({ by = "k", max_keys = %d, state = { note = "string(200)" }, initial = { note = "" } }, function() end)
  :filter(function(r) return r.echo end):select { "k" }:sink "out"
"""


def patterns() -> Section:
    high, low = "function(r) return r.bid > 100 end", "function(r) return r.bid < 99 end"
    scan = (f':scan({{ {BY}, state = {{ on = "bool" }}, initial = {{ on = false }} }}, function(s, r) '
            "local was = s.on; s.on = r.bid > (was and 99 or 100); return s.on ~= was end)")
    match = f':match {{ {BY}, within = "10s", steps = {{ {{ "high", {high} }}, {{ "low", {low}%s }} }} }}'
    limited = {
        "alarm": f":alarm {{ {BY}, when = {high}, clear = {low} }}",
        "alarm with a hold": f':alarm {{ {BY}, when = {high}, clear = {low}, hold = "5s" }}',
        "alarm on silence": f':alarm {{ {BY}, silent = "3s" }}',
        "match": match % "",
        "match, absent": match % ", absent = true",
    }
    return Section("patterns", "Alarms and patterns", "Each figure includes `read`. The `scan` is `alarm` by hand.", [
        Measure("read", READ),
        Measure("scan", Job(scan)),
        *(Measure(name, Job(steps), "scan", at_most=1.5) for name, steps in limited.items()),
        Measure("top 10", Job(f':top {{ {BY}, n = 10, order = "-bid" }}'), "scan"),
        Measure("top 10, early", Job(f':top {{ {BY}, n = 10, order = "-bid", early = "1m" }}'), "scan"),
    ])


class Run:
    """weir on the large state, with pipes to both ends."""

    def __init__(self, command: list[str]):
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self.child.stdin and self.child.stdout and self.child.stderr
        self.input: IO[bytes] = self.child.stdin
        self.output: IO[bytes] = self.child.stdout
        self.errors: IO[bytes] = self.child.stderr

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.kill()
        self.child.wait()

    def echo(self, key: int) -> float:
        start = time.monotonic()
        self.input.write(b'{"k":%d,"echo":true}\n' % key)
        self.input.flush()
        if not self.output.readline():
            raise Failure(f"weir ended: {self.errors.read().decode()[-500:]}")
        return time.monotonic() - start

    def peak(self) -> int:
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def reload(self) -> float:
        start = time.monotonic()
        self.child.send_signal(signal.SIGHUP)
        while b"reload" not in (line := self.errors.readline()) and line:
            pass
        if b"reloaded" not in line:
            raise Failure(line.decode())
        return time.monotonic() - start


def longest_pause(run: Run, keys: int, checkpoint: Path) -> float:
    """Over three checkpoints, of which the first may have been under way already."""
    longest, seen = 0.0, set()
    while len(seen) < 4:
        longest = max(longest, run.echo(random.randrange(keys)))
        seen.add(checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0)
        time.sleep(0.0005)
    return longest


def large_state(bench: Bench) -> Figures:
    keys = 100_000 if bench.is_quick else 2_000_000
    with bench.folder() as folder:
        (folder / "s.lua").write_text(LARGE_STATE % keys)
        weir, arguments = str(bench.build / "weir"), [str(folder / "s.lua"), "--state", str(folder / "state")]
        stated = json.loads(execute(weir, "check", "--json", *arguments).printed)["memory"]
        with Run([weir, "run", *arguments, "--save-every", "1s"]) as run:
            run.input.writelines(b'{"k":%d}\n' % key for key in range(keys))
            run.echo(0)
            pause, reload = longest_pause(run, keys, folder / "state/checkpoint"), run.reload()
            peak = run.peak()
        with Run([weir, "run", *arguments]) as run:
            restart = run.echo(0)
            peak = max(peak, run.peak())
    return {"state": stated / MIB, "pause": pause * 1e3, "over": (peak - stated) / MIB, "reload": reload * 1e3,
            "restart": restart * 1e3}


def sections() -> list[Section]:
    columns = {"pause": "longest pause, ms", "state": "stated MiB", "over": "peak MiB above that",
               "reload": "reload, ms", "restart": "restart, ms"}
    note = ("The pause is the longest wait for a row's echo while checkpoints are taken. The peak is of resident "
            "memory, through checkpoints, a reload and a restart.")
    return [patterns(), Section("state", "A large state", note, [Measure("scan", large_state)], columns)]
