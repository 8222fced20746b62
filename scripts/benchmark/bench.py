"""One run of the benchmark: its settings, its generated data, and the processes that it times."""
from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PATIENCE_SECONDS = 90

# What one turn of a measure gives, by name. "cpu" and "wall" are nanoseconds a row; "results" must agree.
Figures = dict[str, float]


class Failure(Exception):
    """A measure did not run as it should. The others go on."""


@dataclass(frozen=True)
class Data:
    """A file of ticks. baseline/generate.c lists the shapes."""
    shape: str = "plain"
    format: str = "msgpack"
    keys: int = 1000
    share: float = 1  # of the run's rows
    most: int = 1 << 40


class Process:
    """A child whose own use of the machine is known once it ends. It is killed on leaving a `with`."""

    def __init__(self, *command: Any, **options: Any):
        self.output, self.errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.child = subprocess.Popen([str(word) for word in command], stdout=self.output, stderr=self.errors,
                                      **{"stdin": subprocess.DEVNULL, **options})
        self.start = time.monotonic()

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *_: Any) -> None:
        self.child.kill()
        self.child.wait()

    @property
    def printed(self) -> str:
        return os.pread(self.output.fileno(), 1 << 16, 0).decode()

    @property
    def complaints(self) -> str:
        return os.pread(self.errors.fileno(), 1 << 16, 0).decode(errors="replace")

    def failure(self, what: str) -> Failure:
        return Failure(f"{Path(self.child.args[0]).name} {what}: {self.complaints.strip()[-500:]}")

    def wait_until(self, condition: Callable[[], Any]) -> None:
        while not condition():
            if self.child.poll() is not None or time.monotonic() > self.start + PATIENCE_SECONDS:
                raise self.failure("never became ready")
            time.sleep(0.0005)

    def finish(self, patience: float = PATIENCE_SECONDS) -> Process:
        """Waits for a good end, and sets `cpu` and `wall`, in seconds."""
        watchdog = threading.Timer(patience, self.child.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(self.child.pid, 0)
        self.cpu, self.wall = usage.ru_utime + usage.ru_stime, time.monotonic() - self.start
        watchdog.cancel()
        self.child.returncode = os.waitstatus_to_exitcode(status)
        if self.child.returncode:
            raise self.failure(f"ended with status {self.child.returncode}")
        return self

    def per_row(self, rows: int) -> Figures:
        return {"cpu": self.cpu * 1e9 / rows, "wall": self.wall * 1e9 / rows}


def execute(*command: Any, patience: float = PATIENCE_SECONDS, **options: Any) -> Process:
    with Process(*command, **options) as process:
        return process.finish(patience)


@dataclass
class Bench:
    build: Path
    work: Path
    rows: int
    is_quick: bool

    def baseline(self, name: str) -> Path:
        return self.build / "baseline" / name

    def count(self, data: Data) -> int:
        return min(int(self.rows * data.share), data.most) // 10 * 10  # the shape `lists` holds ten to a record

    def path(self, data: Data) -> Path:
        extension = "jsonl" if data.format == "json" else data.format
        path = self.work / f"{data.shape}-{data.keys}-{self.count(data)}.{extension}"
        if not path.exists():
            with path.open("wb") as file:
                subprocess.run([self.baseline("generate"), data.format, data.shape, str(self.count(data)),
                                str(data.keys)], stdout=file, check=True)
                os.fsync(file.fileno())  # or writing it back would disturb a later measure
        return path

    @contextlib.contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            yield Path(folder)


Take = Callable[[Bench], Figures]  # one turn of a measure


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def endpoint(port: int) -> str:
    return f"tcp://127.0.0.1:{port}"


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
