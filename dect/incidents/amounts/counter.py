"""Counting sessions by column, for everyone and in slices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import NDArray

from clickstream.blocks import Ints, Mask
from clickstream.sessions.session import Sessions
from clickstream.slices import Split
from dect.incidents.counting import groups

Texts = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Slicing:
    """The sessions' groups by the values of some attributes together. With no attribute, all are one."""

    splits: tuple[Split, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(split.values) for split in self.splits)

    @cached_property
    def slices(self) -> Texts:
        """Each group in JSON."""
        names, values = [split.name for split in self.splits], product(*(each.values for each in self.splits))
        return np.array(
            [json.encode(dict(zip(names, each, strict=True))).decode() for each in values], object
        )

    @property
    def is_slice(self) -> Mask:
        """For each group. One that holds an attribute's rare values is none."""
        is_slice = np.zeros(self.shape, np.bool_)
        is_slice[(slice(-1),) * len(self.shape)] = True
        return is_slice.ravel()


class Piece:
    """Some of a day's sessions, with the column of each among so many."""

    def __init__(self, sessions: Sessions, column: Ints, columns: int) -> None:
        self.sessions, self._column, self._columns = sessions, column, columns
        self._groups: dict[int, Ints] = {}  # by the identity of a split, which the slicings keep alive
        self._cells: dict[Slicing, Ints] = {}

    def cells(self, slicing: Slicing) -> Ints:
        """Each session's group and column, as one number."""
        if slicing not in self._cells:
            cells, stride = self._column, self._columns
            for split in reversed(slicing.splits):
                if id(split) not in self._groups:
                    self._groups[id(split)] = groups(self.sessions, split)
                cells, stride = cells + stride * self._groups[id(split)], stride * len(split.values)
            self._cells[slicing] = cells
        return self._cells[slicing]


class Counted(NamedTuple):
    """Some pairs of a row and a slice."""

    rows: Ints
    slices: Texts
    counts: Ints  # by sessions or their total, by pair and by column


class Counter:
    """For each slicing, `counts` by sessions or their total, by row, by group and by column."""

    def __init__(self, rows: int, slicings: Sequence[Slicing], columns: int) -> None:
        self.counts = {each: np.zeros((2, rows, prod(each.shape), columns), np.int64) for each in slicings}

    def add(self, piece: Piece, sessions: Ints, rows: Ints | int, totals: Ints | None = None) -> None:
        """Count each of these sessions in its row."""
        starts = cache(lambda size: np.multiply(rows, size, dtype=np.int64))
        for slicing, (counts, sums) in self.counts.items():
            cells = piece.cells(slicing).take(sessions)
            cells += starts(prod(counts.shape[1:]))
            np.add.at(counts.ravel(), cells, 1)
            if totals is not None:
                np.add.at(sums.ravel(), cells, totals)

    def counted(self) -> Iterator[Counted]:
        """The rows and slices that have any session."""
        for slicing, counts in self.counts.items():
            rows, numbers = np.nonzero(counts[0].any(axis=2) & slicing.is_slice)
            yield Counted(rows, slicing.slices[numbers], counts[:, rows, numbers])
