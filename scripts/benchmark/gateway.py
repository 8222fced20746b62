"""Measures of HTTP, UDP, serial ports, programs, logs and line protocol. Every message is one tick."""
from __future__ import annotations

import os
import socket
import tty
from collections.abc import Callable
from pathlib import Path

from .bench import Bench, Data, Figures, Process, Take, free_port, is_listening
from .job import READ, Job
from .section import Measure, Section

LINES, DATAGRAMS, REQUESTS = Data(format="json"), Data(format="json", share=0.25), Data(format="json", share=0.01)
TIMES = {"wall": "wall ns a row", "cpu": "CPU ns a row"}
DIRECT = {**os.environ, "no_proxy": "*"}

# Starts one end of a connection, given its address and the ticks that will pass.
End = Callable[[Bench, str, Data], Process]


def bare_reader(role: str) -> End:
    return lambda bench, address, data: Process(bench.baseline("gateway"), role, address, bench.count(data))


def bare_writer(role: str) -> End:
    return lambda bench, address, data: Process(bench.baseline("gateway"), role, address, bench.path(data), env=DIRECT)


def weir_reader(connector: str) -> End:
    """`connector` is Lua, with %s for the address."""
    return lambda bench, address, data: READ.reading(connector % address, time=None, lateness=None).start(
        bench, "--count", bench.count(data))


def weir_writer(connector: str) -> End:
    return lambda bench, address, data: Job(data=data, sink={"format": '"json"'}).writing(connector % address).start(
        bench, env=DIRECT)


def timed(end: End, bench: Bench, address: str, data: Data) -> Figures:
    bench.path(data)
    with end(bench, address, data) as process:
        return process.finish().per_row(bench.count(data))


def to_http(writer: End) -> Take:
    def take(bench: Bench) -> Figures:
        port = free_port()
        with Process(bench.baseline("gateway"), "serve", port) as server:
            server.wait_until(lambda: is_listening(port))
            return timed(writer, bench, f"http://127.0.0.1:{port}/", REQUESTS)
    return take


def to_udp(writer: End) -> Take:
    def take(bench: Bench) -> Figures:
        with socket.socket(type=socket.SOCK_DGRAM) as unread:
            unread.bind(("127.0.0.1", 0))
            return timed(writer, bench, str(unread.getsockname()[1]), DATAGRAMS)
    return take


def from_udp(reader: End) -> Take:
    def take(bench: Bench) -> Figures:
        port = str(free_port())
        with bare_writer("flood")(bench, port, DATAGRAMS):
            return timed(reader, bench, port, DATAGRAMS)
    return take


def over_serial(end: End, is_reader: bool) -> Take:
    def take(bench: Bench) -> Figures:
        device, port = os.openpty()
        with open(device, "rb"), open(port, "rb"):
            tty.setraw(port)
            script = ["cat \"$0\" >&0", bench.path(DATAGRAMS)] if is_reader else ["cat >/dev/null"]
            with Process("sh", "-c", "exec " + script[0], *script[1:], stdin=device):
                return timed(end, bench, os.ttyname(port), DATAGRAMS)
    return take


def through_pipe(end: End, peer: str) -> Take:
    """`peer` is a shell line, with $0 for the ticks and $1 for the pipe."""
    def take(bench: Bench) -> Figures:
        with bench.folder() as folder:
            os.mkfifo(folder / "pipe.jsonl")
            with Process("sh", "-c", peer, bench.path(LINES), folder / "pipe.jsonl"):
                return timed(end, bench, str(folder / "pipe.jsonl"), LINES)
    return take


def on_ticks(end: End) -> Take:
    return lambda bench: timed(end, bench, str(bench.path(LINES)), LINES)


def in_folder(end: End, name: str) -> Take:
    def take(bench: Bench) -> Figures:
        with bench.folder() as folder:
            return timed(end, bench, str(Path(folder, name)), LINES)
    return take


def group(name: str, ours: Take, bare: Take, plain: Take | None = None) -> list[Measure]:
    return [Measure(f"{name}: weir", ours), Measure(f"{name}: bare loop", bare, f"{name}: weir", at_least=0.8),
            *([Measure(f"{name}: weir.file", plain, f"{name}: weir", at_least=0.8)] if plain else [])]


def connectors() -> Section:
    serial, read, write = 'weir.serial { path = "%s" }', bare_reader("read"), bare_writer("write")
    plain_reader, plain_writer = weir_reader('weir.file "%s"'), weir_writer('weir.file "%s"')
    fill, empty = 'exec cat "$0" >"$1"', 'exec cat "$1" >/dev/null'
    note = ("Ticks as JSON, which weir decodes, and encodes again for a sink. A bare loop only moves the bytes: it "
            "makes one call for each line that it sends, and counts the lines that it reads. `weir.file` is the same "
            "job on a plain file or a named pipe. The serial port is a pseudo-terminal.")
    return Section("gateway", "HTTP, UDP, serial ports, programs and logs", note, [
        *group("HTTP", to_http(weir_writer('weir.http { url = "%s" }')), to_http(bare_writer("post"))),
        *group("UDP in", from_udp(weir_reader('weir.udp { bind = "127.0.0.1:%s" }')), from_udp(bare_reader("receive"))),
        *group("UDP out", to_udp(weir_writer('weir.udp { connect = "127.0.0.1:%s" }')), to_udp(bare_writer("send"))),
        *group("serial in", over_serial(weir_reader(serial), True), over_serial(read, True)),
        *group("serial out", over_serial(weir_writer(serial), False), over_serial(write, False)),
        *group("exec in", on_ticks(weir_reader('weir.exec { "cat", "%s" }')), through_pipe(read, fill),
               through_pipe(plain_reader, fill)),
        *group("exec out", on_ticks(weir_writer('weir.exec { "dd", "of=/dev/null", "bs=128K", "status=none" }%.0s')),
               through_pipe(write, empty), through_pipe(plain_writer, empty)),
        *group("follow", on_ticks(weir_reader('weir.file("%s", { follow = true })')), on_ticks(read),
               on_ticks(plain_reader)),
        *group("dated", in_folder(weir_writer('weir.file("%s", { dated = true })'), "%F-%H-%M"),
               in_folder(write, "out"), in_folder(plain_writer, "out")),
        *group("rotating", in_folder(weir_writer('weir.file("%s", { max_size = "10M" })'), "out"),
               in_folder(write, "out"), in_folder(plain_writer, "out")),
    ], TIMES)


def line_protocol() -> Section:
    def to_null(**options: str) -> Job:
        return Job(sink={"to": 'weir.file "/dev/null"', **options})

    return Section("influx", "Line protocol", "Writing ticks, less the time to read them. `symbol` is a tag.", [
        Measure("read", READ),
        Measure("json", to_null(format='"json"'), less="read"),
        Measure("influx", to_null(format='"influx"', tags='"symbol"'), "json", less="read", at_most=1),
    ])


def sections() -> list[Section]:
    return [connectors(), line_protocol()]
