"""Letting a task use the cores that no other task does. Its results never depend on how many those are."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# A new thread starts with the default, so work that is already spread is not spread again.
CORES: ContextVar[int] = ContextVar("cores", default=1)


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, for independent work on large arrays, during which other threads can run."""
    items = list(items)
    if (threads := min(CORES.get(), len(items))) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))
