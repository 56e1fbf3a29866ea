"""Logs and progress on standard error: bars on a terminal, plain lines anywhere else."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

# Control characters, and the marks that turn the direction of the text after them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Text that a terminal shows and does not act on.

    >>> print(printable("a\x1b[2J\n"))
    a\x1b[2J\n
    """
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        clock = "" if sys.stderr.isatty() else datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ ")
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print(f"{clock}{level}{printable(record.getMessage())}", file=sys.stderr, flush=True)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("trodden"), _Lines()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None] | None]:
    """What to pass as `progress`. In a log, the line that each stage begins with is enough."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(file=sys.stderr)
    # It has no thread of its own, since workers are forked while it shows.
    with Progress(
        *columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("starting", total=None)

        def show(stage: str, done: int, total: int) -> None:
            if done == 0:
                bar.reset(task)
            bar.update(task, description=stage, completed=done, total=total, refresh=True)

        yield show
