"""on_polars.py JOB FILE file|memory: prints the query's CPU seconds, on one thread, its results and the version."""
import os
import sys
import time

os.environ["POLARS_MAX_THREADS"] = "1"
import polars as pl  # noqa: E402


def rows(ticks):
    bid = pl.col("bid")
    windows = ticks.with_columns(
        low=bid.rolling_min(1000, min_samples=1).over("symbol"),
        high=bid.rolling_max(1000, min_samples=1).over("symbol"),
        mean=bid.rolling_mean(1000, min_samples=1).over("symbol"))
    # Outputs after the first keep their inputs from being optimised away.
    return windows.filter(bid > pl.col("mean") * 1.02).select(pl.len(), (pl.col("high") - pl.col("low")).sum())


def time_range(ticks):
    return ticks.select((pl.col("qty").rolling_sum_by("ts", "10000i", closed="both").over("symbol") > 9000).sum())


def tumble(ticks):
    windows = ticks.group_by(pl.col("ts") // 30000, "symbol").agg(pl.col("bid").mean(), n=pl.len())
    return windows.select(pl.len(), pl.col("bid").sum(), pl.col("n").sum())


def main(job, path, source):
    ticks = pl.scan_ndjson(path, schema={"ts": pl.Int64, "symbol": pl.String, "bid": pl.Float64, "qty": pl.Int64})
    if source == "memory":
        ticks = ticks.collect().rechunk().lazy()
    start = time.process_time()
    results = {"rows": rows, "range": time_range, "tumble": tumble}[job](ticks).collect().row(0)[0]
    print(time.process_time() - start, results, pl.__version__)


main(*sys.argv[1:])
