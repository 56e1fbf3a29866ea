"""How long a Combined access log takes to read, against the same events as CSV.

    python -m benchmarks.formats [--lines 1000000]

The files are read into events on one core, in turns. The best CPU time of each counts.
The target is held against a CSV file of exactly the log's events. A smaller one, with short user ids in
place of the hashes, is shown beside it.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from clickstream.reading.reader import open_log, read_rows
from clickstream.reading.source import Source

TARGET_RATIO = 3
LOG, SAME, SHORT = "access.log", "same-events.csv", "short-ids.csv"
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
DAYS, PAGES, AGENTS, VIEWS_PER_VISIT, VISITS_PER_USER = 7, 5000, 500, 5, 2
AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{}.0.{}.0 Safari/537.36"
)


def write_log(path: Path, lines: int) -> None:
    """Visits of a few minutes each, over a week. Every line is a page view, so none is cheap to skip."""
    random = np.random.default_rng(1)
    visits = max(1, lines // VIEWS_PER_VISIT)
    visit = random.integers(visits, size=lines)
    seconds = START + random.integers(DAYS * 86_400, size=visits)[visit] + random.integers(300, size=lines)
    users = random.integers(max(1, visits // VISITS_PER_USER), size=visits)[visit]
    pages = random.zipf(1.3, size=lines) % PAGES
    with path.open("w") as log:
        for second, user, page in np.column_stack([seconds, users, pages])[np.argsort(seconds)].tolist():
            moment, url = datetime.fromtimestamp(second, UTC), f"/section{page % 20}/page-{page}"
            address, agent = f"10.{user >> 16}.{user >> 8 & 255}.{user & 255}", user % AGENTS
            log.write(
                f'{address} - - [{moment:%d/%b/%Y:%H:%M:%S %z}] "GET {url} HTTP/1.1" 200 5120 '
                f'"https://shop.example/" "{AGENT.format(100 + agent % 30, agent)}"\n'
            )


def write_table(path: Path, users: pa.ChunkedArray, events: pa.Table) -> None:
    times = pc.strftime(events["time"].cast(pa.timestamp("s")), "%Y-%m-%dT%H:%M:%SZ")
    table = pa.table({"user": users, "time": times, "item": events["item"]})
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))


def read(path: Path) -> Iterator[pa.Table]:
    source = Source(files=(path.name,), format="access-log" if path.name == LOG else "csv", salt="benchmark")
    with path.open("rb") as raw, open_log(raw, source) as content:
        for rows in read_rows(content, source, timezone="UTC", now=time.time_ns() // 1000):
            yield rows.events


def events_of(path: Path) -> pa.Table:
    schema = pa.schema({"user": pa.string(), "time": pa.timestamp("us", "UTC"), "item": pa.string()})
    return pa.concat_tables(read(path)).select(schema.names).cast(schema)


def cpu_seconds(path: Path, lines: int) -> float:
    began = time.process_time()
    if sum(map(len, read(path))) != lines:
        sys.exit(f"{path.name} lost rows.")
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=9)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        paths = {name: Path(folder, name) for name in (LOG, SAME, SHORT)}
        write_log(paths[LOG], arguments.lines)
        events = events_of(paths[LOG])
        write_table(paths[SAME], events["user"], events)
        write_table(paths[SHORT], events["user"].combine_chunks().dictionary_encode().indices, events)
        if not events_of(paths[SAME]).equals(events):
            sys.exit("The log and the table did not give the same events.")
        best = dict.fromkeys(paths, float("inf"))
        for name in list(paths) * arguments.turns:
            best[name] = min(best[name], cpu_seconds(paths[name], arguments.lines))
        for name, path in paths.items():
            ratio = f"   the log takes {best[LOG] / best[name]:.2f} times as long" if name != LOG else ""
            print(f"{name:16}{path.stat().st_size / 1e6:5.0f} MB{best[name]:7.2f} s{ratio}")
    is_met = best[LOG] <= TARGET_RATIO * best[SAME]
    print(f"target, at most {TARGET_RATIO} times {SAME}: {'met' if is_met else 'MISSED'}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
