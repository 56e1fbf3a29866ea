"""Timing whole commands, and printing the comparisons."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from statistics import median

import psutil

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
_SAMPLE_EVERY = 0.05


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0  # the peak of all its processes' resident memory together
    largest: float = 0  # and that of the largest alone


def measure(*command: object) -> Cost:
    peak, largest, ended = 0, 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak, largest
        while not ended.wait(_SAMPLE_EVERY):
            with suppress(psutil.Error):
                sizes = [each.memory_info().rss for each in (process, *process.children(True))]
                peak, largest = max(peak, sum(sizes)), max(largest, *sizes)

    os.sync()  # or the command's own syncs would wait for what was written and removed before it
    started = time.perf_counter()
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        threading.Thread(target=watch, args=(process,), daemon=True).start()
        errors = process.communicate()[1]
        ended.set()
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.decode()}")
    return Cost(time.perf_counter() - started, peak / 1e6, largest / 1e6)


def timed(work: Callable[[], object]) -> Cost:
    started = time.perf_counter()
    work()
    return Cost(time.perf_counter() - started)


def in_turn(*sides: Callable[[], Cost], rounds: int = ROUNDS) -> list[Cost]:
    """Each side's medians. They take turns, so that a slow minute of the machine falls on all."""
    costs = [[side() for side in sides] for _ in range(rounds)]
    return [_median(side) for side in zip(*costs, strict=True)]


def compare(work: str, ours: float, theirs: float, unit: str, must: float | None = None) -> None:
    ratio = ours / theirs
    verdict = "" if must is None else f"{'within' if ratio <= must else 'OVER'} {must:.2f}"
    print(
        f"{work:<62} {ours:>9,.2f} {unit:<2} {theirs:>9,.2f} {unit:<2} {ratio:>6.2f}  {verdict}", flush=True
    )


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))
