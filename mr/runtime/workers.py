"""The processes in which tasks run on this machine. They end with the driver."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, nullcontext
from itertools import count, islice
from multiprocessing.process import BaseProcess
from types import ModuleType

import pyarrow as pa
import pyarrow.parquet  # once here, and not again in each fork

from clickstream.errors import TroddenError
from clickstream.threads import CORES
from mr.runtime.signals import DISTURBANCES, undisturbed

_starting = threading.Lock()  # two threads must not swap `__main__` at once


class Workers:
    """A process pool. It forks where that is Python's default, as on Linux before 3.14, and else spawns.

    Its processes serve until `close`, since a new one must first fault in all its memory. A spawned one
    imports the driver's `__main__` only if it `needs_main`: a script with no guard would run again there.
    """

    def __init__(self, cores: int, *, needs_main: bool = False) -> None:
        method = (
            multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
        )
        self._cores, self._method = cores, "fork" if method == "fork" else "spawn"
        self._hides_main = self._method == "spawn" and not needs_main
        self._pool: ProcessPoolExecutor | None = None
        self._processes: set[BaseProcess] = set()

    def run(self, tasks: Sequence[Callable[[], None]], on_done: Callable[[int], None]) -> None:
        """`on_done` is called with the number of finished tasks. With one core, no pool is used."""
        if self._cores == 1:
            for done, task in enumerate(tasks, 1):
                task()
                on_done(done)
        elif tasks:
            self._run_in_pool(tasks, on_done)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool, self._processes = None, set()

    def _run_in_pool(self, tasks: Sequence[Callable[[], None]], on_done: Callable[[int], None]) -> None:
        busy = min(self._cores, len(tasks))
        pool = self._pool = self._pool or ProcessPoolExecutor(
            self._cores, multiprocessing.get_context(self._method), _start
        )

        def begin(task: Callable[[], None]) -> Future[None]:
            with self._starting_processes():
                return pool.submit(_run, task, self._cores // busy)

        try:
            # Submit only to idle workers: before Python 3.11.5, a pool whose pipe is full cannot be killed.
            waiting, done = map(begin, tasks), count(1)
            running = set(islice(waiting, busy))
            while running:
                ended, running = wait(running, return_when=FIRST_COMPLETED)
                for future in ended:
                    future.result()
                    running.update(islice(waiting, 1))
                    on_done(next(done))
        except BaseException as error:
            for process in self._processes:
                process.kill()
            self.close()
            if isinstance(error, BrokenProcessPool):
                raise TroddenError("a worker process was killed, perhaps for want of memory") from None
            raise

    @contextmanager
    def _starting_processes(self) -> Iterator[None]:
        """Block signals while workers start, and note the new processes.

        Python swallows an exception that a signal handler raises in a fork's hooks, and a worker must not run
        the driver's handlers before `_start` resets them.
        """
        with undisturbed(), _main_hidden() if self._hides_main else nullcontext():
            before = set(multiprocessing.active_children())
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, DISTURBANCES)
            try:
                yield
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                self._processes |= set(multiprocessing.active_children()) - before


@contextmanager
def _main_hidden() -> Iterator[None]:
    with _starting:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _start() -> None:
    pa.set_cpu_count(1)
    gc.freeze()  # a collection would touch, and so copy, every page of the driver's objects
    for number in DISTURBANCES:
        if callable(signal.getsignal(number)):  # a fork has the driver's handlers
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver handles Ctrl-C, and kills its workers
    signal.pthread_sigmask(signal.SIG_UNBLOCK, DISTURBANCES)
    threading.Thread(target=_end_with_driver, daemon=True).start()


def _end_with_driver() -> None:
    driver = multiprocessing.parent_process()
    assert driver is not None
    driver.join()
    os._exit(1)


def _run(task: Callable[[], None], cores: int) -> None:
    CORES.set(cores)
    task()
