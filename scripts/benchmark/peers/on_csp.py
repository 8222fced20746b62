"""on_csp.py JOB FILE memory: prints the CPU seconds of the engine alone, its results and the version."""
import sys
import time
from datetime import timedelta

import csp
import csp.stats
import numpy as np
import pyarrow.json

clock_readings = []


@csp.node
def read_clock(start: csp.ts[bool]):
    with csp.stop():
        clock_readings.append(time.process_time())
    clock_readings.append(time.process_time())


def output(name, edge):
    csp.add_graph_output(name, edge, tick_count=1)


def rows(key, bid, window_ends):
    output(f"low{key}", csp.stats.min(bid, 1000, 1))
    output(f"high{key}", csp.stats.max(bid, 1000, 1))
    return csp.filter(bid > csp.stats.mean(bid, 1000, 1) * 1.02, bid)


def time_range(key, qty, window_ends):
    # The extra half millisecond takes in the row that is exactly 10 s old.
    return csp.filter(csp.stats.sum(qty, timedelta(seconds=10, microseconds=500), timedelta(0)) > 9000.0, qty)


def tumble(key, bid, window_ends):
    window = {"interval": timedelta(seconds=30), "min_window": timedelta(0), "trigger": window_ends}
    return csp.filter(csp.stats.count(bid, **window) > 0.0, csp.stats.mean(bid, **window))


def main(job, path, source):
    ticks = pyarrow.json.read_json(path, pyarrow.json.ReadOptions(use_threads=False)).combine_chunks()
    ms = ticks["ts"].to_numpy()
    times = ms.astype("datetime64[ms]").astype("datetime64[ns]")
    ends = (np.arange(ms[0] // 30000 + 1, ms[-1] // 30000 + 2) * 30_000_000_000 - 500_000).astype("datetime64[ns]")
    values = ticks["qty" if job == "range" else "bid"].to_numpy().astype(float)
    symbols = ticks["symbol"].chunk(0).dictionary_encode()
    keys, key_of_row = list(range(len(symbols.dictionary))), symbols.indices.to_numpy().astype(np.int64)
    results_of = {"rows": rows, "range": time_range, "tumble": tumble}[job]

    @csp.graph
    def graph():
        read_clock(csp.const(True))
        series = csp.demultiplex(csp.curve(float, (times, values)), csp.curve(int, (times, key_of_row)), keys)
        window_ends = csp.curve(float, (ends, np.ones(len(ends))))
        for key in keys:
            output(f"results{key}", csp.count(results_of(key, series[key], window_ends)))

    start, end = (moment.astype("datetime64[us]").item() for moment in (times[0], ends[-1]))
    outputs = csp.run(graph, starttime=start, endtime=end)
    results = sum(counts[-1][1] for name, counts in outputs.items() if name.startswith("results") and counts)
    print(clock_readings[1] - clock_readings[0], results, csp.__version__)


main(*sys.argv[1:])
