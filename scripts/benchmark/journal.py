"""What --state costs a live feed: its rate, the bytes that it writes, and the time to restart. And what a slow feed
costs, which is what most users have."""
from __future__ import annotations

import contextlib
import socket
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from .bench import Bench, Figures, Process, Take, endpoint, free_port, is_listening
from .job import BY, ROWS, Job
from .live import TIMES, Receiver, bare, bare_sender, cpu_seconds, fresh_state, mosquitto, over_mqtt, over_zmq, weir
from .section import Measure, Section

PULL = 'weir.zmq.pull { bind = "%s" }'
MQTT = 'weir.mqtt { url = "mqtt://127.0.0.1:%s", topic = "ticks" }'
MSGPACK = {"format": '"msgpack"'}
RATE = 1000

Send = Callable[[bytes], object]


def journaled(job: Job, connector: str, **source: str) -> Receiver:
    return lambda bench, address, count: job.reading(connector % address, **source).start(
        bench, "--count", count, *fresh_state(bench))


def rates() -> Section:
    return Section("journal", "The journal", "One message a tick, as fast as they can be sent, to the `rows` job.", [
        Measure("ZeroMQ, journaled", over_zmq(bare_sender("push"), journaled(ROWS, PULL))),
        Measure("ZeroMQ", over_zmq(bare_sender("push"), weir(ROWS, PULL)), "ZeroMQ, journaled", at_least=0.6),
        Measure("MQTT at QoS 1, journaled", over_mqtt(journaled(ROWS, MQTT, **MSGPACK), "assure")),
        Measure("MQTT at QoS 1", over_mqtt(weir(ROWS, MQTT, **MSGPACK), "assure"), "MQTT at QoS 1, journaled",
                at_least=0.7),
    ], TIMES)


def tick(number: int) -> bytes:
    return struct.pack(">B3sBq7s5s4sBd4sB", 0x84, b"\xa2ts", 0xd3, 1_700_000_000_000 + number, b"\xa6symbol",
                       b"\xa4S%03d" % (number % 1000), b"\xa3bid", 0xcb, 100.5, b"\xa3qty", 1)


def frame(message: bytes) -> bytes:
    return bytes([0, len(message)]) + message


def connect(port: int) -> socket.socket:
    peer = socket.create_connection(("127.0.0.1", port))
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return peer


@contextlib.contextmanager
def zmq_feed(bench: Bench, receiver: Receiver, count: int, port: int = 0,
             is_framed: bool = False) -> Iterator[tuple[Process, Send]]:
    """Speaks as a PUSH socket in ZMTP 3.0. With `is_framed`, what is sent has its frames' heads already."""
    port = port or free_port()
    with receiver(bench, endpoint(port), count) as process:
        process.wait_until(lambda: is_listening(port))
        with connect(port) as peer:
            ready = b"\x05READY\x0bSocket-Type\0\0\0\x04PUSH"
            peer.sendall((b"\xff" + bytes(8) + b"\x7f\x03\0NULL").ljust(64, b"\0") + bytes([4, len(ready)]) + ready)
            peer.recv(64 + 28, socket.MSG_WAITALL)
            yield process, peer.sendall if is_framed else lambda message: peer.sendall(frame(message))


@contextlib.contextmanager
def mqtt_feed(bench: Bench, receiver: Receiver, count: int) -> Iterator[tuple[Process, Send]]:
    """Publishes at QoS 1, and waits for each acknowledgement."""
    with mosquitto(bench) as (broker, port), receiver(bench, str(port), count) as process, connect(port) as peer:
        def send(message: bytes) -> None:
            peer.sendall(bytes([0x32, 9 + len(message)]) + b"\0\5ticks\0\1" + message)
            peer.recv(4, socket.MSG_WAITALL)

        process.wait_until(lambda: "ticks" in broker.complaints)
        peer.sendall(b"\x10\x0c\0\4MQTT\4\2\0\0\0\0")
        peer.recv(4, socket.MSG_WAITALL)
        yield process, send


def bytes_stored(process: Process) -> int:
    """Whole pages, as the kernel sends them to the disk."""
    lines = Path(f"/proc/{process.child.pid}/io").read_text().splitlines()
    return int(dict(line.split(": ") for line in lines)["write_bytes"])


def paced(feed: Callable, receiver: Receiver) -> Take:
    def take(bench: Bench) -> Figures:
        count = RATE // 2 if bench.is_quick else 4 * RATE
        with feed(bench, receiver, count + 1) as (process, send):
            time.sleep(0.2)
            cpu, stored, start = cpu_seconds(process), bytes_stored(process), time.monotonic()
            for number in range(count):
                time.sleep(max(0.0, start + number / RATE - time.monotonic()))
                send(tick(number))
            return {"cpu": (cpu_seconds(process) - cpu) * 1e6 / count,
                    "stored": (bytes_stored(process) - stored) / (count * len(tick(0)))}
    return take


def slow_feeds() -> Section:
    def three(name: str, feed: Callable, theirs: Receiver, connector: str, **source: str) -> list[Measure]:
        return [Measure(f"{name}: bare loop", paced(feed, theirs)),
                Measure(f"{name}: weir", paced(feed, weir(ROWS, connector, **source)), f"{name}: bare loop",
                        at_most=1.2),
                Measure(f"{name}: journaled", paced(feed, journaled(ROWS, connector, **source)), f"{name}: bare loop")]

    note = "1000 messages a second, of 43 bytes each. The goal for bytes stored is ≤ 3."
    return Section("paced", "A slow feed", note, [
        *three("ZeroMQ", zmq_feed, bare("wire", "pull"), PULL),
        *three("MQTT", mqtt_feed, bare("mqtt", "receive"), MQTT, **MSGPACK),
    ], {"cpu": "CPU µs a message", "stored": "bytes stored for each received"})


def restart(rows_a_key: int) -> Take:
    """Fills a window, kills weir amid more messages, and times the next run until a new message has come through."""
    def take(bench: Bench) -> Figures:
        port, count = free_port(), 1000 * rows_a_key // (20 if bench.is_quick else 1)
        job = Job(f':over {{ {BY}, rows = {rows_a_key}, agg = {{ weir.avg "bid" }} }}'
                  ':filter(function(r) return r.qty < 0 end)',
                  sink={"to": "weir.stdout()"}).reading(PULL % endpoint(port), time=None, lateness=None)
        state, messages = fresh_state(bench), b"".join(frame(tick(number)) for number in range(1000))

        def pass_through(times: int) -> float:
            with zmq_feed(bench, lambda *_: job.start(bench, *state), 0, port, True) as (process, send):
                for _ in range(times):
                    send(messages)
                send(frame(tick(0)[:-1] + b"\xff"))
                process.wait_until(lambda: process.printed)
                time.sleep(0.3 if times else 0)
                return time.monotonic() - process.start

        pass_through(count * 3 // 2000)
        saved = (state[1] / "checkpoint").stat().st_size
        journal = sum(file.stat().st_size for file in (state[1] / "journal").iterdir())
        return {"ready": pass_through(0), "saved": saved / 1e6, "journal": journal / 1e6}
    return take


def restarts() -> Section:
    return Section("restart", "A restart after kill -9", "Until a new message has come through. The goal is ≤ 5 s.", [
        Measure("a small state", restart(100)), Measure("a large state", restart(25_000), is_slow=True),
    ], {"ready": "seconds", "saved": "MB of checkpoint", "journal": "MB of journal"})


def sections() -> list[Section]:
    return [rates(), slow_feeds(), restarts()]
