"""Counting sessions by column, for everyone and in slices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickstream.blocks import Ints, sum_by
from clickstream.sessions.session import Sessions
from clickstream.slices import Split
from dect.incidents.counting import groups
from dect.locate import Slice


@dataclass(frozen=True, eq=False)
class Slicing:
    """The sessions' groups by the values of some attributes together. With no attribute, all are one."""

    splits: tuple[Split, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(split.values) for split in self.splits)

    @cached_property
    def slices(self) -> dict[int, Slice]:
        """By the number of their group. One that holds an attribute's rare values is no slice."""
        return {
            number: {
                split.name: split.values[place] for split, place in zip(self.splits, places, strict=True)
            }
            for number, places in enumerate(np.ndindex(self.shape))
            if all(place < size - 1 for place, size in zip(places, self.shape, strict=True))
        }

    def groups(self, sessions: Sessions) -> Ints:
        numbers = np.zeros(len(sessions), np.int64)
        for split in self.splits:
            numbers = numbers * len(split.values) + groups(sessions, split)
        return numbers


class Piece:
    """Some of a day's sessions, with the column of each."""

    def __init__(self, sessions: Sessions, column: Ints) -> None:
        self.sessions, self.column = sessions, column
        self._cells: dict[Slicing, Ints] = {}

    def cells(self, slicing: Slicing, columns: int) -> Ints:
        """Each session's group and column, as one number."""
        if slicing not in self._cells:
            self._cells[slicing] = slicing.groups(self.sessions) * columns + self.column
        return self._cells[slicing]


class Counter:
    """For each slicing, `counts` by sessions or their total, by row, by group and by column."""

    def __init__(self, rows: int, slicings: Sequence[Slicing], columns: int) -> None:
        self.counts = {
            each: np.zeros((2, rows, np.prod(each.shape, dtype=int), columns), np.int64) for each in slicings
        }

    def add(self, piece: Piece, sessions: Ints, rows: Ints | int, totals: Ints | None = None) -> None:
        """Count each of these sessions in its row."""
        for slicing, (counts, sums) in self.counts.items():
            _, size, width = counts.shape
            cells = piece.cells(slicing, width).take(sessions)
            cells += np.multiply(rows, size * width, dtype=np.int64)
            counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
            if totals is not None:
                sums += sum_by(cells, totals, sums.size).reshape(sums.shape)

    def rows(self) -> Iterator[tuple[int, Slice, Ints]]:
        """Each row and slice that has any session, with its counts."""
        for slicing, counts in self.counts.items():
            for row, number in np.argwhere(counts[0].any(axis=2)).tolist():
                if number in slicing.slices:
                    yield row, slicing.slices[number], counts[:, row, number]
