"""Ending a run in good order when it is told to stop."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType
from typing import Any

_TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)
_DISTURBANCES = (signal.SIGINT, signal.SIGALRM, *_TERMINATIONS)

_put_off: list[dict[int, Any]] = []  # the handlers that each open `undisturbed` stands in for


def unwinding_on_termination() -> AbstractContextManager[object]:
    """A scheduler's SIGTERM or a closed terminal raises SystemExit, so that all is cleared up as on Ctrl-C.

    A handler of the caller's own is left in place.
    """
    return handling([number for number in _TERMINATIONS if signal.getsignal(number) == signal.SIG_DFL], _exit)


@contextmanager
def undisturbed() -> Iterator[None]:
    """Put off Ctrl-C, termination and the time limit until the block has ended."""
    heard: list[int] = []
    _put_off.append({number: signal.getsignal(number) for number in _DISTURBANCES})
    try:
        with handling(_DISTURBANCES, lambda number, _: heard.append(number)):
            yield
    finally:
        _put_off.pop()
    if heard:
        signal.raise_signal(heard[0])


@contextmanager
def handling(signals: Iterable[int], handler: Callable[[int, FrameType | None], object]) -> Iterator[bool]:
    """Yields whether the handler is set, which only the main thread can do."""
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in signals if is_main}
    try:
        yield is_main
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _exit(number: int, _: FrameType | None) -> None:
    sys.exit(128 + number)


def _let_forks_die() -> None:
    for number, handler in _put_off[0].items() if _put_off else ():
        signal.signal(number, handler)
    for number in _TERMINATIONS:
        if signal.getsignal(number) is _exit:
            signal.signal(number, signal.SIG_DFL)


os.register_at_fork(after_in_child=_let_forks_die)
