"""The days' tallies, side by side on the grid."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from clickstream.actions import Action
from clickstream.blocks import Ints, unify
from dect.grid import Grid
from dect.incidents.amounts.tally import Key, Tally, read_keys


class _Day(NamedTuple):
    numbers: Ints  # of its keys, ascending
    columns: slice
    counts: Ints


class Tallies:
    def __init__(self, days: Iterable[Tally], grid: Grid, seams: Mapping[str, int] | None = None) -> None:
        """`days` are in order. `seams` has the time from which an attribute is read as it is now."""
        self.grid = grid
        self._days: list[_Day] = []
        texts, sizes = pa.array([], pa.string()), np.zeros(0, np.int64)
        came: list[int] = []  # for each key, the first day that has it
        for day in days:
            start = day.first - grid.first // grid.width
            first, stop = max(start, 0), min(start + day.counts.shape[2], len(grid))
            if first >= stop:
                continue
            (_, numbers), texts = unify([texts, day.keys])
            came += [len(self._days)] * (len(texts) - len(came))
            sizes = np.pad(sizes, (0, len(texts) - len(sizes)))
            np.add.at(sizes, numbers, day.counts[0].sum(axis=1))
            counts = day.counts.astype(np.min_scalar_type(day.counts.max()))
            counts = counts[:, :, first - start : stop - start].take(np.argsort(numbers), axis=1)
            self._days.append(_Day(np.sort(numbers), slice(first, stop), counts))
        keys = read_keys(texts)
        self._numbers = {key: number for number, key in enumerate(keys)}

        # The column from which each attribute is known. It may have begun in the middle of its first day.
        self.known: dict[str, int] = {}
        for key, place in zip(keys, came, strict=True):
            for name in key.slice if key.measure == "traffic" else ():
                self.known.setdefault(name, self._days[place].columns.stop if place else 0)
        changed = {name: int(np.searchsorted(grid.edges, time)) for name, time in (seams or {}).items()}
        self.known = {name: max(first, changed.get(name, 0)) for name, first in sorted(self.known.items())}
        # By measure: everyone's first, then by their sessions.
        self.keys: dict[str, list[Key]] = defaultdict(list)
        size_of = dict(zip(self._numbers, sizes.tolist(), strict=True))
        for key in sorted(size_of, key=lambda key: (bool(key.slice), -size_of[key], str(key))):
            self.keys[key.measure].append(key)

    def of(self, keys: Sequence[Key], kind: DTypeLike = np.int64) -> tuple[Ints, Ints]:
        """Their `sessions` and `total`, by key and column. Both are 0 on a day whose tally lacks the key."""
        wanted = np.array([self._numbers.get(key, -1) for key in keys], np.int64)
        counts = np.zeros((2, len(keys), len(self.grid)), kind)
        for day in self._days:
            rows = np.searchsorted(day.numbers, wanted) % len(day.numbers)
            held = day.numbers[rows] == wanted
            counts[:, :, day.columns] += (day.counts.take(rows, axis=1) * held[:, None]).astype(kind)
        for row, key in enumerate(keys) if any(self.known.values()) else ():
            counts[:, row, : self.first_known(key)] = 0
        return counts[0], counts[1]

    def has(self, goal: Action) -> bool:
        """Whether any session reached it."""
        return bool(self.of([Key.of(goal)])[0].any())

    def first_known(self, key: Key) -> int:
        return max((self.known[name] for name in key.slice), default=0)
