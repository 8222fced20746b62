"""Measures on messages of the shapes that devices send: nested, with times as text, and a little out of order."""
from __future__ import annotations

import ctypes
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path
from random import Random
from typing import Any

import msgpack

from .bench import Bench, Figures, Take, execute
from .section import Measure, Section

Record = dict[str, Any]


def as_text(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).isoformat(timespec="milliseconds")[:-6] + "Z"


def inverter(random: Random, time: int, device: int) -> Record:
    strings = [{"volts": round(random.uniform(200, 600), 1), "amps": round(random.uniform(0, 12), 2)} for _ in range(2)]
    return {"serial": f"INV{device:07}", "at": as_text(time), "state": random.choice(["feeding", "feeding", "idle"]),
            "ac": {"hertz": round(random.gauss(50, 0.02), 2), "watts": random.randrange(8000),
                   "phases": [round(random.gauss(230, 2), 1) for _ in range(3)]},
            "dc": strings, "today": round(random.uniform(0, 60), 3), "faults": []}


def vehicle(random: Random, time: int, device: int) -> Record:
    stops = [{"id": f"{random.getrandbits(24):06x}", "name": random.choice(["Mill Lane", "Station", "Caf\u00e9 Nord"]),
              "due": as_text(time + random.randrange(900_000)), "delay": random.randrange(-60, 400)}
             for _ in range(random.randint(1, 6))]
    return {"header": {"version": "2.1", "vehicle": f"bus-{device}"}, "sent": as_text(time),
            "position": {"lat": random.uniform(48, 49), "lon": random.uniform(9, 10), "speed": random.randrange(90)},
            "doors": random.random() < 0.1, "next": stops}


def sensor(random: Random, time: int, device: int) -> Record:
    kinds = ["co2", "lux", "humidity", "pressure", "noise", "pm25", "battery", "rssi"]
    readings = {kind: round(random.uniform(0, 900), 1) for bit, kind in enumerate(kinds) if device % 13 * 19 >> bit & 1}
    return {"id": f"{device * 2654435761 % 2 ** 48:012x}", "ts": time, **readings,
            "celsius": round(random.gauss(20, 3), 2)}


@dataclass(frozen=True)
class Feed:
    make: Callable[[Random, int, int], Record]
    paths: tuple[str, str, str]  # of the key, the time and a value

    @property
    def fields(self) -> str:
        return 'key = { "string(20)", path = "%s" }, ts = { "time(ms)", path = "%s" }' % self.paths[:2]

    def path(self, bench: Bench, extension: str) -> Path:
        path = bench.work / f"{self.make.__name__}.{extension}"
        if not path.exists():
            random = Random(1)
            records = (self.make(random, 1_709_251_200_000 + 10 * n - random.randrange(400), random.randrange(1000))
                       for n in range(count(bench)))
            path.write_bytes(b"".join(ENCODERS[extension](record) for record in records))
        return path


def recorded(record: Record) -> bytes:
    """An entry of a recording, as runtime/connector/recording.h has it, with a topic and a msgpack payload."""
    frames = f"site/north/{record['id']}/telemetry".encode(), msgpack.packb(record)
    body = struct.pack("<q", record["ts"] * 10 ** 6) + b"".join(struct.pack("<I", len(f)) + f for f in frames)
    checksum = XXHASH.XXH64(body, ctypes.c_size_t(len(body)), ctypes.c_uint64(0)) & 0xffffffff
    return struct.pack("<III", len(body), len(body) ^ 0xffffffff, checksum) + body


XXHASH = ctypes.CDLL("libxxhash.so.0")
ENCODERS: dict[str, Callable[[Record], bytes]] = {
    "jsonl": lambda record: json.dumps(record, separators=(",", ":")).encode() + b"\n",
    "msgpack": msgpack.packb,
    "entries": recorded,
}
INVERTER = Feed(inverter, ("serial", "at", "ac.watts"))
VEHICLE = Feed(vehicle, ("header.vehicle", "sent", "position.speed"))
SENSOR = Feed(sensor, ("id", "ts", "celsius"))


def count(bench: Bench) -> int:
    return bench.rows // 4


def run(bench: Bench, path: Path, source: str, rest: str = ':sink("out", { to = weir.discard() })') -> Figures:
    """Times a script. "results" is the number of rows that its sink has written."""
    script, stats = bench.work / "job.lua", bench.work / "stats.json"
    script.write_text(f'local weir = require "weir"\nweir.source("s", {{ from = weir.file "{path}", {source} }}){rest}')
    process = execute(bench.build / "weir", "run", script, "--stats", stats)
    return {**process.per_row(count(bench)), "results": json.loads(stats.read_text())["sinks"]["out"]["written"]}


def in_weir(feed: Feed, extension: str) -> Take:
    source = f'time = "ts", lateness = "1s", fields = {{ {feed.fields}, x = {{ "float", path = "{feed.paths[2]}" }} }}'
    steps = (':tumble { size = "1m", by = "key", max_keys = 1000, agg = { weir.count(), weir.sum "x", weir.max "x" } }'
             ':sink("out", { to = weir.discard() })')
    return lambda bench: run(bench, feed.path(bench, extension), source, steps)


def by_hand(feed: Feed) -> Take:
    def take(bench: Bench) -> Figures:
        process = execute(bench.baseline("feed"), feed.path(bench, "msgpack"), *feed.paths)
        return {**process.per_row(count(bench)), "results": int(process.printed)}
    return take


def feeds() -> Section:
    measures = []
    for feed in SENSOR, INVERTER, VEHICLE:
        name = feed.make.__name__
        ours = f"{name}: weir from msgpack"
        measures += [Measure(ours, in_weir(feed, "msgpack")),
                     Measure(f"{name}: C on msgpack-c", by_hand(feed), ours, at_least=2.5, agrees=True),
                     Measure(f"{name}: weir from JSON", in_weir(feed, "jsonl"), ours, agrees=True)]
    note = ("Three fields of each record go into one-minute windows for 1000 keys. As JSON, `sensor` has about 110 "
            "bytes in 13 layouts, `inverter` 225, and `vehicle` 460.")
    return Section("feeds", "Messages of real shapes, beside hand-written code", note, measures)


def with_topic(options: str) -> Take:
    def take(bench: Bench) -> Figures:
        path = bench.work / "sensor.recording"
        if not path.exists():
            path.write_bytes(b"\x89weirrec" + struct.pack("<I", 1) + SENSOR.path(bench, "entries").read_bytes())
        return run(bench, path, options)
    return take


def per_leaf(extension: str) -> Take:
    def take(bench: Bench) -> Figures:
        figures = run(bench, INVERTER.path(bench, extension), f'unpivot = {{ name = "k", value = "v" }}, '
                      f'fields = {{ {INVERTER.fields}, k = "string(20)", v = "float" }}')
        others = run(bench, INVERTER.path(bench, extension), f"fields = {{ {INVERTER.fields} }}")
        return {"cpu": (figures["cpu"] - others["cpu"]) * count(bench) / figures["results"]}
    return take


def shaping() -> Section:
    plain, whole = 'fields = { celsius = "float", id = "string(12)" }', 'record = { "any(400)", meta = "record" }'
    measures = [
        Measure("a message", with_topic(plain)),
        Measure("what a topic pattern adds", with_topic('topic = "site/+/{id}/telemetry", ' + plain), less="a message"),
    ]
    for extension, name in ("jsonl", "JSON"), ("msgpack", "msgpack"):
        def reading(fields: str, *rest: str, extension: str = extension) -> Take:
            return lambda bench: run(bench, INVERTER.path(bench, extension), f"fields = {{ {fields} }}", *rest)
        forward = (':derive("site", "string(8)", function() return "north" end):sink("out", { to = weir.file '
                   f'"/dev/null", format = "{name.lower()}", merge = "record" }})')
        measures += [
            Measure(f"{name}: a leaf by `unpivot`", per_leaf(extension)),
            Measure(f"{name}: reading two fields", reading(INVERTER.fields)),
            Measure(f"{name}: reading the whole record", reading(whole)),
            Measure(f"{name}: forwarding it by `merge`", reading(whole, forward), f"{name}: reading the whole record",
                    at_most=2.5),
        ]
    note = ("The messages with topics are `sensor` records in a recording; the rest are `inverter` records, each with "
            "ten leaves. A leaf costs what `unpivot` adds to reading two fields. "
            "The goals are 30 ns for a pattern and 40 ns for a leaf.")
    return Section("shaping", "Topics, `unpivot` and `merge`", note, measures, {"cpu": "CPU ns"})


def sections() -> list[Section]:
    return [feeds(), shaping()]
