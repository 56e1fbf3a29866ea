"""The days' tallies, side by side on the grid."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from clickstream.actions import Action
from clickstream.blocks import Ints
from dect.grid import Grid
from dect.incidents.amounts.tally import Key, Tally


class _Day(NamedTuple):
    numbers: Ints  # of its keys, ascending
    columns: slice
    counts: Ints


class Tallies:
    def __init__(self, days: Iterable[Tally], grid: Grid, seams: Mapping[str, int] | None = None) -> None:
        """`days` are in order. `seams` has the time from which an attribute is read as it is now."""
        self.grid = grid
        # The column from which each attribute is known. It may have begun in the middle of its first day.
        self.known: dict[str, int] = {}
        self._numbers: dict[Key, int] = {}
        self._days: list[_Day] = []
        sizes = np.zeros(0, np.int64)
        for day in days:
            start = day.first - grid.first // grid.width
            first, stop = max(start, 0), min(start + day.counts.shape[2], len(grid))
            if first >= stop:
                continue
            for name in {name for key in day.keys if key.measure == "traffic" for name in key.slice}:
                self.known.setdefault(name, stop if self._days else 0)
            numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in day.keys])
            sizes = np.pad(sizes, (0, len(self._numbers) - len(sizes)))
            np.add.at(sizes, numbers, day.counts[0].sum(axis=1))
            counts = day.counts[:, np.argsort(numbers), first - start : stop - start]
            self._days.append(
                _Day(np.sort(numbers), slice(first, stop), counts.astype(np.min_scalar_type(counts.max())))
            )

        changed = {name: int(np.searchsorted(grid.edges, time)) for name, time in (seams or {}).items()}
        self.known = {name: max(first, changed.get(name, 0)) for name, first in sorted(self.known.items())}
        # By measure: everyone's first, then by their sessions.
        self.keys: dict[str, list[Key]] = defaultdict(list)
        size_of = dict(zip(self._numbers, sizes.tolist(), strict=True))
        for key in sorted(size_of, key=lambda key: (bool(key.slice), -size_of[key], str(key))):
            self.keys[key.measure].append(key)

    def of(self, keys: Sequence[Key]) -> tuple[Ints, Ints]:
        """Their `sessions` and `total`, by key and column. Both are 0 on a day whose tally lacks the key."""
        wanted = np.array([self._numbers.get(key, -1) for key in keys], np.int64)
        counts = np.zeros((2, len(keys), len(self.grid)), np.int64)
        for day in self._days:
            rows = np.searchsorted(day.numbers, wanted) % len(day.numbers)
            held = day.numbers[rows] == wanted
            counts[:, held, day.columns] += day.counts[:, rows[held]].astype(np.int64)
        for row, key in enumerate(keys):
            counts[:, row, : self.first_known(key)] = 0
        return counts[0], counts[1]

    def has(self, goal: Action) -> bool:
        """Whether any session reached it."""
        return bool(self.of([Key.of(goal)])[0].any())

    def first_known(self, key: Key) -> int:
        return max((self.known[name] for name in key.slice), default=0)
