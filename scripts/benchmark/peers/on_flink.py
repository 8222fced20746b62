"""on_flink.py JOB FILE file: prints the CPU seconds beyond a run on 1000 rows, its results and the version."""
import importlib.metadata
import importlib.util
import itertools
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

FLINK = Path(importlib.util.find_spec("pyflink").origin).parent

# A day's window folds the output into a row or two. The second column keeps its inputs from being optimised away.
QUERIES = {
    "rows": """SELECT COUNT(*), SUM(high - low) FROM (
        SELECT rt, bid, MIN(bid) OVER w low, MAX(bid) OVER w high, AVG(bid) OVER w mean FROM ticks
        WINDOW w AS (PARTITION BY symbol ORDER BY rt ROWS BETWEEN 999 PRECEDING AND CURRENT ROW))
        WHERE bid > mean * 1.02""",
    "range": """SELECT COUNT(*), 0e0 FROM (SELECT rt, SUM(qty) OVER (PARTITION BY symbol ORDER BY rt
        RANGE BETWEEN INTERVAL '10' SECOND PRECEDING AND CURRENT ROW) volume FROM ticks) WHERE volume > 9000""",
    "tumble": """SELECT COUNT(*), SUM(mean) + SUM(n) FROM (SELECT window_time rt, AVG(bid) mean, COUNT(*) n
        FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(rt), INTERVAL '30' SECOND))
        GROUP BY symbol, window_start, window_end, window_time)""",
}


def statements(job, path):
    return [
        f"""CREATE TABLE ticks (ts BIGINT, symbol STRING, bid DOUBLE, qty BIGINT, rt AS TO_TIMESTAMP_LTZ(ts, 3),
            WATERMARK FOR rt AS rt - INTERVAL '0.001' SECOND)
            WITH ('connector' = 'filesystem', 'path' = 'file://{path}', 'format' = 'json')""",
        "CREATE TABLE results (n BIGINT, x DOUBLE) WITH ('connector' = 'print')",
        f"INSERT INTO results {QUERIES[job]} GROUP BY TUMBLE(rt, INTERVAL '1' DAY)",
    ]


def timed(command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, printed


def main(job, path, source):
    with tempfile.TemporaryDirectory() as folder, open(path) as ticks:
        classes = f"{FLINK}/lib/*:{folder}"
        subprocess.run(["javac", "-proc:none", "-cp", classes, "-d", folder, Path(__file__).with_name("RunSql.java")],
                       check=True)
        module_options = re.findall(r"--add-\S+", (FLINK / "conf/config.yaml").read_text())
        java = ["java", f"-Djava.io.tmpdir={folder}", *module_options, "-cp", classes, "RunSql"]
        head = Path(folder, "head.jsonl")
        head.write_text("".join(itertools.islice(ticks, 1000)))
        start_up, _ = timed(java + statements(job, head))
        whole, printed = timed(java + statements(job, path))
    results = sum(int(count) for count in re.findall(r"\+I\[(\d+)", printed))
    print(whole - start_up, results, importlib.metadata.version("apache-flink"))


main(*sys.argv[1:])
