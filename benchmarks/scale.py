"""What each job costs for each event: the figures from which docs/scale.md sizes a cluster.

    python -m benchmarks.scale [--sessions 1800000] [--only paths] [--one-day] [--crawler]

`--one-day` folds the 28 days of the workload into one, and `--crawler` gives one user a fifth of it.
"""

import argparse
import json
import multiprocessing
import resource
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv

import trodden
from benchmarks.speed.logs import write_log
from mr.runtime import pool
from mr.runtime.runners import Runner
from mr.runtime.workers import Workers
from storage import commits
from trodden.datasets import registry
from trodden.datasets.events import EVENTS
from trodden.project import Project

DAY_MS = 86_400_000
CAMPAIGN = '[[campaign]]\nname = "{0}"\nconversion = {{ type = "page", item = "/section{0}/page-{0}" }}\n'


@dataclass
class Cost:
    """Of one job."""

    shuffled: int = 0
    tasks: list[tuple[float, int]] = field(default_factory=list)  # CPU seconds and peak KiB of each


class Meter:
    """Listens in on the inline runner. Its tasks run in other processes, which report through a file."""

    def __init__(self, folder: Path) -> None:
        self.costs: dict[str, Cost] = defaultdict(Cost)
        self._reports = folder / "tasks.jsonl"
        self._job, self._lock = "", threading.Lock()

    def attach(self, stack: ExitStack) -> None:
        run, gather, run_in_pool = Runner.run, pool._gather, Workers._run_in_pool
        step_itself = pool.PoolRunner._run_step
        multiprocessing.set_start_method("fork", force=True)

        def run_job(runner, job, *arguments, **named):
            self._job = job.__module__.removeprefix("mr.jobs.")
            return run(runner, job, *arguments, **named)

        def run_step(runner, step, number):
            if runner._num_steps() > 1:
                self._job = f"{self._job.partition(' ')[0]} {number + 1}"
            step_itself(runner, step, number)

        def shuffle(lines, destination):
            with self._lock:
                self.costs[self._job].shuffled += sum(line.length for line in lines)
            gather(lines, destination)

        def run_tasks(workers, tasks, on_done):
            self._reports.write_text("")
            run_in_pool(workers, [partial(_measure, task, self._reports) for task in tasks], on_done)
            workers.close()  # so that a peak is that of one phase
            self.costs[self._job].tasks += map(json.loads, self._reports.read_text().splitlines())

        stack.enter_context(patch.object(Runner, "run", run_job))
        stack.enter_context(patch.object(pool.PoolRunner, "_run_step", run_step))
        stack.enter_context(patch.object(pool, "_gather", shuffle))
        stack.enter_context(patch.object(Workers, "_run_in_pool", run_tasks))


def _measure(task, reports: Path) -> None:
    start = time.process_time()
    task()
    with reports.open("a") as file:
        print([time.process_time() - start, peak_memory(resource.RUSAGE_SELF)], file=file)


def peak_memory(who: int) -> int:
    return resource.getrusage(who).ru_maxrss


def write_workload(logs: Path, sessions: int, one_day: bool, crawler: bool) -> None:
    write_log(logs, sessions)
    for day, path in enumerate(sorted(logs.iterdir()) if one_day or crawler else []):
        events = pyarrow.csv.read_csv(path)
        if one_day:
            events = events.set_column(1, "time", pa.array(events["time"].to_numpy() - day * DAY_MS))
        if crawler:
            users = np.where(np.arange(len(events)) % 5, events["user"].to_numpy(), "crawler")
            events = events.set_column(0, "user", pa.array(users))
        pyarrow.csv.write_csv(events, path)


def report(config: Path, costs: dict[str, Cost]) -> None:
    store = Project.load(config).store
    snapshot = commits.latest(store)
    files = list(registry.files(snapshot))
    events = sum(each.file.rows for each in EVENTS.of(snapshot).event_files())
    print(f"{events:,} events\n\n{'job':<20}CPU µs/event  shuffled B/event  slowest task s  largest task MB")
    for job, cost in costs.items():
        seconds, memory = zip(*cost.tasks, strict=True)
        print(
            f"{job:<20}{sum(seconds) / events * 1e6:12.2f}{cost.shuffled / events:18.1f}"
            f"{max(seconds):16.1f}{max(memory) / 1024:17.0f}"
        )

    sizes, rows, counts = Counter(), Counter(), Counter()
    for file in files:
        dataset = file.folder.partition("/")[0]
        sizes[dataset] += file.size
        rows[dataset] += file.rows
        counts[dataset] += 1
    print(f"\n{'dataset':<20}stored B/event  files        rows")
    for dataset, size in sizes.items():
        print(f"{dataset:<20}{size / events:14.1f}{counts[dataset]:7}{rows[dataset]:12,}")
    print(f"\nmanifests: {sizes['manifests'] / len(files):.0f} bytes a file")
    print(f"driver: {time.process_time():.1f} CPU s, {peak_memory(resource.RUSAGE_SELF) / 1024:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sessions", type=int, default=1_800_000)
    parser.add_argument("--only", action="append", choices=["paths", "profiles", "anomalies", "targeting"])
    parser.add_argument("--one-day", action="store_true")
    parser.add_argument("--crawler", action="store_true")
    options = parser.parse_args()

    with TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        # In a process of its own, or its memory would count as the driver's and every task's.
        with ProcessPoolExecutor(1) as writer:
            shape = (options.sessions, options.one_day, options.crawler)
            writer.submit(write_workload, folder / "logs", *shape).result()
        config = folder / "trodden.toml"
        campaigns = "".join(CAMPAIGN.format(page) for page in range(10, 15))
        config.write_text(f'[[source]]\nfiles = ["logs/*.csv"]\n{campaigns}')
        meter = Meter(folder)
        meter.attach(stack)
        for part in options.only or [None]:
            trodden.run(part, workers=2, config=config)
        report(config, meter.costs)


if __name__ == "__main__":
    main()
