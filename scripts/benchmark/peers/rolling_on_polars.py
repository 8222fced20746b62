"""rolling_on_polars.py NAME ROWS FILE: prints the CPU seconds of one rolling aggregate from memory, on one thread."""
import os
import sys
import time

os.environ["POLARS_MAX_THREADS"] = "1"
import polars as pl  # noqa: E402


def rolling(name, rows):
    if name in ("cov", "corr"):
        return getattr(pl, f"rolling_{name}")("bid", "qty", window_size=rows, min_samples=2)
    fraction = {"quantile": 0.95, "interpolation": "linear"} if name == "quantile" else {}
    return getattr(pl.col("bid"), f"rolling_{name}")(window_size=rows, min_samples=1, **fraction)


def main(name, rows, path):
    ticks = pl.read_ndjson(path, schema={"symbol": pl.String, "bid": pl.Float64, "qty": pl.Float64}).rechunk()
    start = time.process_time()
    ticks.select(rolling(name, int(rows)).over("symbol").sum())
    print(time.process_time() - start)


main(*sys.argv[1:])
