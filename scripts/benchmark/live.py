"""Measures on sockets and brokers, all on loopback, and of a run that goes on."""
from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .bench import Bench, Data, Figures, Process, Take, endpoint, execute, free_port, is_listening
from .job import BY, LOW_HIGH_MEAN, READ, ROWS, Job
from .section import Measure, Section

# Starts a receiver of so many messages at an address.
Receiver = Callable[[Bench, str, int], Process]

WIRE, BROKERED = Data(), Data(share=0.1)
PARTITIONED = Data(most=1_000_000)  # what Kafka's mock cluster keeps
TIMES = {"wall": "wall ns a row", "cpu": "CPU ns a row"}


def bare(program: str, role: str) -> Receiver:
    return lambda bench, address, count: Process(bench.baseline(program), role, address, count)


def weir(job: Job, connector: str, **source: str | None) -> Receiver:
    """`connector` is Lua, with %s for the address."""
    return lambda bench, address, count: job.reading(connector % address, **source).start(bench, "--count", count)


def fresh_state(bench: Bench) -> tuple[str, Path]:
    """The arguments for a state directory that is empty."""
    shutil.rmtree(bench.work / "state", ignore_errors=True)
    return "--state", bench.work / "state"


def zmq(kind: str, side: str, options: str = "") -> str:
    return f'weir.zmq.{kind} {{ {side} = "%s", hwm = 10000, {options} }}'


def bare_sender(role: str) -> Callable[[Bench, str], Process]:
    return lambda bench, address: Process(bench.baseline("wire"), role, address, bench.path(WIRE))


def weir_sender(job: Job, options: str = "") -> Callable[[Bench, str], Process]:
    return lambda bench, address: job.writing(zmq("push", "connect", options) % address).start(bench)


def over_zmq(sender: Callable[[Bench, str], Process], receiver: Receiver, rows_a_message: int = 1,
             of_sender: bool = False) -> Take:
    """Wall time runs from the sender's start to the receiver's end. CPU time is that of one of them."""
    def take(bench: Bench) -> Figures:
        port, rows = free_port(), bench.count(WIRE)
        bench.path(WIRE)
        with receiver(bench, endpoint(port), rows // rows_a_message) as receiving:
            receiving.wait_until(lambda: is_listening(port))
            with sender(bench, endpoint(port)) as sending:
                receiving.start = sending.start
                figures = receiving.finish().per_row(rows)
                sending.finish()
        return {**figures, "cpu": sending.per_row(rows)["cpu"]} if of_sender else figures
    return take


@contextlib.contextmanager
def mosquitto(bench: Bench) -> Iterator[tuple[Process, int]]:
    """A broker, and its port. It names each subscription in its complaints."""
    port, settings = free_port(), bench.work / "broker"
    settings.write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
                        "set_tcp_nodelay true\nlog_dest stderr\nlog_type subscribe\n")
    with Process(shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", settings) as broker:
        broker.wait_until(lambda: is_listening(port))
        yield broker, port


def over_mqtt(receiver: Receiver, role: str = "send") -> Take:
    def take(bench: Bench) -> Figures:
        rows, ticks = bench.count(BROKERED), bench.path(BROKERED)
        with mosquitto(bench) as (broker, port), receiver(bench, str(port), rows) as receiving:
            receiving.wait_until(lambda: "ticks" in broker.complaints)
            with Process(bench.baseline("mqtt"), role, port, ticks) as sending:
                receiving.start = sending.start
                return receiving.finish().per_row(rows)
    return take


def over_kafka(receiver: Receiver) -> Take:
    def take(bench: Bench) -> Figures:
        rows = bench.count(PARTITIONED)
        with Process(bench.baseline("kafka"), "serve", bench.path(PARTITIONED)) as cluster:
            cluster.wait_until(lambda: cluster.printed.endswith("\n"))
            with receiver(bench, cluster.printed.strip(), rows) as receiving:
                return receiving.finish().per_row(rows)
    return take


def connectors() -> Section:
    def pair(name: str, over: Callable[[Receiver], Take], theirs: Receiver, ours: Receiver) -> list[Measure]:
        return [Measure(f"{name}: weir", over(ours)),
                Measure(f"{name}: bare loop", over(theirs), f"{name}: weir",
                        at_least=0.85 if name.startswith("ZeroMQ") else 0.8)]

    note = ("One message a tick. weir runs the `rows` job, and a bare loop only receives. For `ZeroMQ PUSH`, both "
            "send a file's ticks, which weir also decodes and encodes.")
    return Section("connectors", "Connectors", note, [
        *pair("ZeroMQ PULL", lambda to: over_zmq(bare_sender("push"), to), bare("wire", "pull"),
              weir(ROWS, zmq("pull", "bind"))),
        *pair("ZeroMQ SUB", lambda to: over_zmq(bare_sender("pub"), to), bare("wire", "sub"),
              weir(ROWS, zmq("sub", "bind"))),
        *pair("ZeroMQ PUSH", lambda sender: over_zmq(sender, bare("wire", "pull"), of_sender=True),
              bare_sender("push"), weir_sender(READ)),
        *pair("MQTT", over_mqtt, bare("mqtt", "receive"),
              weir(ROWS, 'weir.mqtt { url = "mqtt://127.0.0.1:%s", topic = "ticks", qos = 0 }', format='"msgpack"')),
        *pair("Kafka", over_kafka, bare("kafka", "receive"),
              weir(ROWS, 'weir.kafka { brokers = "%s", topic = "ticks" }', format='"msgpack"', idle="false")),
    ], TIMES)


def from_recording(bench: Bench) -> Figures:
    recording = bench.work / "ticks.rec"
    if not recording.exists():
        over_zmq(bare_sender("push"), lambda _, address, count: Process(
            bench.build / "weir", "record", address, recording, "--bind", "--pull", "--count", count))(bench)
    return READ.reading(f'weir.file "{recording}"')(bench)


def framings() -> Section:
    def between_weirs(sink: dict[str, str], rows_a_message: int = 1, both: str = "", **source: str) -> Take:
        return over_zmq(weir_sender(Job(sink=sink), both), weir(READ, zmq("pull", "bind", both), **source),
                        rows_a_message)

    batch, zlib = {"batch": '{ rows = 10, wait = "1h" }'}, {"compression": '"zlib"'}
    packed = 'function(r) return string.pack("<i8di8s1", r.ts, r.bid, r.qty, r.symbol) end'
    unpacked = ('function(bytes) local ts, bid, qty, symbol = string.unpack("<i8di8s1", bytes) '
                "return { ts = ts, bid = bid, qty = qty, symbol = symbol } end")
    takes = {
        "json": between_weirs({"format": '"json"'}, format='"json"'),
        "a topic frame": between_weirs({"topic": '"ticks"'}),
        "topic and body in one frame": between_weirs({"topic": '"ticks"'}, both='separator = " "'),
        "a Lua format": between_weirs({"format": packed}, format=unpacked),
        "batches of 10": between_weirs(batch, 10),
        "batches of 10, zlib": between_weirs(batch | zlib, 10, **zlib),
        "a recording, from its file": from_recording,
    }
    return Section("framings", "Framings", "One weir sends to another over ZeroMQ. CPU time is the receiver's.", [
        Measure("msgpack", between_weirs({})), *(Measure(name, take, "msgpack") for name, take in takes.items()),
    ], TIMES)


def relays(probe: str, ticks: int, probe_cores: list[int], relay_cores: list[int]) -> list[Measure]:
    def on(cores: list[int]) -> dict[str, Callable[[], None]]:
        return {"preexec_fn": lambda: os.sched_setaffinity(0, cores)}

    def through(relay: Callable[[Bench, str, str], Process], warm_up: int = 10_000) -> Take:
        def take(bench: Bench) -> Figures:
            there, back = endpoint(free_port()), endpoint(free_port())
            with relay(bench, there, back):
                delays = execute(bench.baseline(probe), there, back, warm_up, 20_000 if bench.is_quick else ticks,
                                 **on(probe_cores))
            return dict(zip(("median", "p99"), map(float, delays.printed.split())))
        return take

    def window(rows: int, options: Callable[[Bench], tuple] = lambda _: ()) -> Callable[[Bench, str, str], Process]:
        job = Job(f":over {{ rows = {rows}, {LOW_HIGH_MEAN} }}")
        return lambda bench, there, back: job.reading(zmq("pull", "bind") % there).writing(
            zmq("push", "connect") % back).start(bench, *options(bench), **on(relay_cores))

    forwarder = through(lambda bench, *ends: Process(bench.baseline("wire"), "forward", *ends, **on(relay_cores)))
    return [Measure("bare forwarder", forwarder),
            Measure("window of 1000 rows", through(window(1000)), "bare forwarder", at_most=1.3),
            Measure("the same, journaled", through(window(1000, fresh_state)), "window of 1000 rows", at_most=1.25),
            Measure("window of a million rows", through(window(1_000_000), 990_000), "bare forwarder", at_most=1.3)]


def latency() -> list[Section]:
    cores, columns = sorted(os.sched_getaffinity(0)), {"median": "median µs", "p99": "p99 µs"}
    apart = ("Socket to socket at 50,000 messages a second. The probe has one core, and the relay the others. The "
             "large window becomes full while it is measured. The goal for p99 is ≤ 2.")
    crowded = ("The same, but the probe is on libzmq, and all threads share all cores. Where the scheduler puts them "
               "changes a turn's figures severalfold, so these are the medians of five times the turns.")
    return [Section("latency", "Latency", apart, relays("probe_tcp", 100_000, cores[:1], cores[1:] or cores), columns),
            Section("crowded", "Latency on shared cores", crowded, relays("probe_zmq", 25_000, cores, cores), columns,
                    is_erratic=True)]


def cpu_seconds(process: Process) -> float:
    threads = Path(f"/proc/{process.child.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def at_rest(bench: Bench) -> Figures:
    port, seconds = free_port(), 0.5 if bench.is_quick else 2
    job = Job(f":over {{ {BY}, rows = 10, {LOW_HIGH_MEAN} }}").reading(zmq("pull", "bind") % endpoint(port))
    with job.start(bench) as process:
        process.wait_until(lambda: is_listening(port))
        ready = time.monotonic() - process.start
        time.sleep(0.1)
        before = cpu_seconds(process)
        time.sleep(seconds)
        pages = int(Path(f"/proc/{process.child.pid}/statm").read_text().split()[1])
        return {"ready": ready * 1e3, "resident": pages * os.sysconf("SC_PAGE_SIZE") / 1e6,
                "busy": (cpu_seconds(process) - before) / seconds * 100}


def idle() -> Section:
    return Section("idle", "At rest", "A ZeroMQ source and a window of 10 rows for each of 1000 keys.",
                   [Measure("no messages", at_rest)],
                   {"ready": "ms until it listens", "resident": "resident MB", "busy": "% of a core"})


def saving(is_saved: bool) -> Take:
    """Feeds a large window for two periods of saving, from when it is full."""
    job = Job(f':over {{ {BY}, rows = 6250, agg = {{ weir.avg "bid" }} }}').reading(
        "weir.stdin()", format='"msgpack"', time=None, lateness=None)
    rows_to_fill = 7_000_000

    def take(bench: Bench) -> Figures:
        period, ticks = 1 if bench.is_quick else 10, bench.path(WIRE)
        with bench.folder() as state:
            options = ("--state", state, "--save-every", f"{period}s") if is_saved else ()
            with job.start(bench, *options, stdin=subprocess.PIPE) as process:
                def feed(is_enough: Callable[[int], bool]) -> int:
                    rows = 0
                    while not is_enough(rows):
                        subprocess.run(["cat", ticks], stdout=process.child.stdin, check=True)
                        rows += bench.count(WIRE)
                    return rows

                feed(lambda rows: rows >= rows_to_fill)
                start = time.monotonic()
                rows = feed(lambda _: time.monotonic() > start + 2 * period)
                wall = time.monotonic() - start
                process.child.stdin.close()
                process.finish()
            return {"wall": wall * 1e9 / rows, "saved": sum(file.stat().st_size for file in state.iterdir()) / 1e6}
    return take


def checkpoints() -> Section:
    return Section("checkpoints", "Checkpoints", "A mean over 6250 rows for each of 1000 keys, fed through a pipe.", [
        Measure("without --state", saving(False), is_slow=True),
        Measure("saved every 10 s", saving(True), "without --state", at_most=1.1, is_slow=True),
    ], {"wall": TIMES["wall"], "saved": "MB on disk"})


def sections() -> list[Section]:
    return [connectors(), framings(), *latency(), idle(), checkpoints()]
