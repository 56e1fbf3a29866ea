"""How long a Combined access log takes to read, against the same events as CSV.

    python -m benchmarks.formats [--lines 1000000]

The files are read into events on one core, in turns. The best CPU time of each counts.
The target is held against a CSV file of exactly the log's events, both without attributes and with the
log's own. A smaller one, with short user ids in place of the hashes, is shown beside it.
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
from msgspec.structs import replace
from pyarrow import csv

from clickstream.attributes import ATTRIBUTE
from clickstream.event import concat_events
from clickstream.reading.attributes import BUILT_IN
from clickstream.reading.reader import open_log, read_rows
from clickstream.reading.source import Source

TARGET_RATIO = 3
LOG, SAME, SHORT, FULL = "access.log", "same-events.csv", "short-ids.csv", "with-attributes.csv"
BARE_LOG = f"{LOG}, attributes off"
ATTRIBUTES = ("device", "os", "browser", "source")
SERVER = Source(files=(LOG,), format="access-log", salt="benchmark", own_hosts=("shop.example",))
# Each reading with its file and settings, and the pairs to compare, with whether their events are equal.
READINGS = {
    LOG: (LOG, SERVER),
    FULL: (FULL, Source(files=(FULL,), attributes={name: name for name in ATTRIBUTES})),
    BARE_LOG: (LOG, replace(SERVER, attributes=dict.fromkeys(BUILT_IN, ""))),
    SAME: (SAME, Source(files=(SAME,))),
    SHORT: (SHORT, Source(files=(SHORT,))),
}
PAIRS = ((LOG, FULL, True), (BARE_LOG, SAME, True), (BARE_LOG, SHORT, False))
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
            referrer = "search.example" if (second + user) % VIEWS_PER_VISIT == 0 else "shop.example"
            log.write(
                f'{address} - - [{moment:%d/%b/%Y:%H:%M:%S %z}] "GET {url} HTTP/1.1" 200 5120 '
                f'"https://{referrer}/" "{AGENT.format(100 + agent % 30, agent)}"\n'
            )


def write_table(path: Path, users: pa.Array, events: pa.Table, attributes: tuple[str, ...] = ()) -> None:
    times = pc.strftime(events["time"].cast(pa.timestamp("s")), "%Y-%m-%dT%H:%M:%SZ")
    columns = {"user": users, "time": times, "item": events["item"]}
    columns |= {name: events[ATTRIBUTE + name] for name in attributes}
    csv.write_csv(pa.table(columns), path, csv.WriteOptions(quoting_style="none"))


def read(folder: Path, reading: str) -> Iterator[pa.Table]:
    name, source = READINGS[reading]
    with (folder / name).open("rb") as raw, open_log(raw, source) as content:
        for rows in read_rows(content, source, timezone="UTC", now=time.time_ns() // 1000):
            yield rows.events


def events_of(folder: Path, reading: str) -> pa.Table:
    events = concat_events(read(folder, reading))
    texts = sorted(name for name in events.column_names if name in ("user", "item") or ATTRIBUTE in name)
    return pa.table({"time": events["time"]} | {name: events[name].cast(pa.string()) for name in texts})


def cpu_seconds(folder: Path, reading: str, lines: int) -> float:
    began = time.process_time()
    if sum(map(len, read(folder, reading))) != lines:
        sys.exit(f"{reading} lost rows.")
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=9)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_log(folder / LOG, arguments.lines)
        events = events_of(folder, LOG)
        users = events["user"].combine_chunks()
        write_table(folder / FULL, users, events, ATTRIBUTES)
        write_table(folder / SAME, users, events)
        write_table(folder / SHORT, users.dictionary_encode().indices, events)
        if not all(
            events_of(folder, log).equals(events_of(folder, table)) for log, table, same in PAIRS if same
        ):
            sys.exit("The log and the table did not give the same events.")
        best = dict.fromkeys(READINGS, float("inf"))
        for reading in list(READINGS) * arguments.turns:
            best[reading] = min(best[reading], cpu_seconds(folder, reading, arguments.lines))
        for reading, (file, _) in READINGS.items():
            print(f"{reading:28}{(folder / file).stat().st_size / 1e6:5.0f} MB{best[reading]:7.2f} s")
    for log, table, _ in PAIRS:
        print(f"{log} takes {best[log] / best[table]:.2f} times as long as {table}")
    is_met = all(best[log] <= TARGET_RATIO * best[table] for log, table, same in PAIRS if same)
    print(f"target, at most {TARGET_RATIO} times a table of the same events: {'met' if is_met else 'MISSED'}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
