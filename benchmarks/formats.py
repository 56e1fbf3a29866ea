"""How long a Combined access log takes to read, against the same events as CSV.

    python benchmarks/formats.py [--lines 1000000]

Both files are read into events on one core, in turns. The best CPU time of each counts.
"""

import argparse
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from clickstream.reading import open_log, read_rows
from clickstream.source import Source

TARGET_RATIO = 3
START = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp())
DAYS, PAGES, AGENTS, VIEWS_PER_VISIT, VISITS_PER_USER = 7, 5000, 500, 5, 2
AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/{}.0.{}.0 Safari/537.36"
)


def write_logs(folder: Path, lines: int) -> None:
    """Visits of a few minutes each, over a week. Every line is a page view, so none is cheap to skip."""
    random = np.random.default_rng(1)
    visits = max(1, lines // VIEWS_PER_VISIT)
    visit = random.integers(visits, size=lines)
    seconds = START + random.integers(DAYS * 86_400, size=visits)[visit] + random.integers(300, size=lines)
    users = random.integers(max(1, visits // VISITS_PER_USER), size=visits)[visit]
    pages = random.zipf(1.3, size=lines) % PAGES
    events = np.column_stack([seconds, users, pages])[np.argsort(seconds)]
    with (folder / "access.log").open("w") as log, (folder / "events.csv").open("w") as table:
        table.write("user,time,item\n")
        for second, user, page in events.tolist():
            moment, url = datetime.fromtimestamp(second, UTC), f"/section{page % 20}/page-{page}"
            address, agent = f"10.{user >> 16}.{user >> 8 & 255}.{user & 255}", user % AGENTS
            log.write(
                f'{address} - - [{moment:%d/%b/%Y:%H:%M:%S %z}] "GET {url} HTTP/1.1" 200 5120 '
                f'"https://shop.example/" "{AGENT.format(100 + agent % 30, agent)}"\n'
            )
            table.write(f"u{user},{moment:%Y-%m-%dT%H:%M:%SZ},{url}\n")


def read(path: Path, source: Source) -> tuple[float, tuple[int, int]]:
    """The CPU seconds that it took, and the number of events with a checksum of their times."""
    began, count, checksum = time.process_time(), 0, 0
    with path.open("rb") as raw, open_log(raw, source) as content:
        for rows in read_rows(content, source, timezone="UTC", now=time.time_ns() // 1000):
            count += rows.events.num_rows
            checksum += int((rows.events["time"].cast(pa.int64()).to_numpy() // 1_000_000).sum())
    return time.process_time() - began, (count, checksum)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    sources = {
        "events.csv": Source(files=("events.csv",)),
        "access.log": Source(files=("access.log",), format="access-log", salt="benchmark"),
    }
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_logs(folder, arguments.lines)
        turns = [
            [read(folder / file, source) for file, source in sources.items()] for _ in range(arguments.turns)
        ]
        sizes = [(folder / file).stat().st_size for file in sources]
    if len({result for turn in turns for _, result in turn}) > 1:
        sys.exit("The two files did not give the same events.")
    best = [min(seconds for seconds, _ in results) for results in zip(*turns, strict=True)]
    for file, size, seconds in zip(sources, sizes, best, strict=True):
        print(f"{file:12}{size / 1e6:6.0f} MB{seconds:7.2f} s")
    print(f"ratio {best[1] / best[0]:.2f} (target: at most {TARGET_RATIO})")
    return int(best[1] > TARGET_RATIO * best[0])


if __name__ == "__main__":
    sys.exit(main())
