"""The cores of this machine, and threads that use them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_CGROUP = Path("/sys/fs/cgroup")
# What holds a container's share of time and the period of that share, in versions 2 and 1.
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
_AHEAD = 2  # tasks for each thread, so that none waits while a result is taken


def usable_cores() -> int:
    """Fewer than the host's where a container's quota or the process's affinity says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no limit reads "max" or -1
            quota, period = (int(word) for name in names for word in (_CGROUP / name).read_text().split())
            if quota > 0:
                return min(cores, ceil(quota / period))
    return cores


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], workers: int) -> Iterator[Result]:
    """The results in order, with few held at once. No thread is started for one task, or outlives the last.

    Arrow and numpy release the interpreter's lock. Unlike a fork, a thread is safe in any caller's process.
    """
    if min(workers, len(tasks)) <= 1:
        yield from map(work, tasks)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool, begun = ThreadPoolExecutor(workers, "trodden"), deque[Future[Result]]()
    try:
        for task in tasks:
            begun.append(pool.submit(work, task))
            if len(begun) > _AHEAD * workers:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
