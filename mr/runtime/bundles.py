"""Small files share a task, since starting a task costs more than reading them."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def bundles(items: Iterable[T], size: Callable[[T], int], limit: int = 500_000) -> list[list[T]]:
    """Consecutive items, as many together as stay within the limit."""
    tasks: list[list[T]] = []
    filled = 0
    for item in items:
        if not tasks or filled + size(item) > limit:
            tasks.append([])
            filled = 0
        tasks[-1].append(item)
        filled += size(item)
    return tasks
