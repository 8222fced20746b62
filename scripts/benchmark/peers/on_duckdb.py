"""on_duckdb.py JOB FILE file|memory: prints the query's CPU seconds, on one thread, its results and the version."""
import sys
import time

import duckdb

# Outputs after the first keep their inputs from being optimised away.
QUERIES = {
    "rows": """SELECT count(*), sum(high - low) FROM (
        SELECT bid, min(bid) OVER w low, max(bid) OVER w high, avg(bid) OVER w mean FROM ticks
        WINDOW w AS (PARTITION BY symbol ORDER BY ts ROWS 999 PRECEDING)) WHERE bid > mean * 1.02""",
    "range": """SELECT count(*) FROM (
        SELECT sum(qty) OVER (PARTITION BY symbol ORDER BY ts RANGE 10000 PRECEDING) volume FROM ticks)
        WHERE volume > 9000""",
    "tumble": """SELECT count(*), sum(mean), sum(n) FROM (
        SELECT avg(bid) mean, count(*) n FROM ticks GROUP BY ts // 30000, symbol)""",
}


def main(job, path, source):
    database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false")
    database.execute(f"""CREATE {'TABLE' if source == 'memory' else 'VIEW'} ticks AS FROM read_json('{path}',
        format = 'newline_delimited', columns = {{ts: 'BIGINT', symbol: 'VARCHAR', bid: 'DOUBLE', qty: 'BIGINT'}})""")
    start = time.process_time()
    results = database.execute(QUERIES[job]).fetchone()[0]
    print(time.process_time() - start, results, duckdb.__version__)


main(*sys.argv[1:])
