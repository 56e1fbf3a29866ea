"""Counting sessions by column, for everyone and in slices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from msgspec import json
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from clickstream.blocks import Ints, Mask, offsets_of, sort_order
from clickstream.sessions.session import Sessions
from clickstream.slices import Split
from dect.incidents.counting import groups

Texts = NDArray[np.object_]

_CELLS_AT_ONCE = 1 << 18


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


class Piece(NamedTuple):
    """Some of a day's sessions, with the column of each."""

    sessions: Sessions
    column: Ints


class Layout:
    """The groups of some slicings side by side, each with so many columns."""

    def __init__(self, slicings: Sequence[Slicing], columns: int) -> None:
        edges = offsets_of(np.array([prod(each.shape) for each in slicings], np.int64)).tolist()
        self.groups = dict(zip(slicings, map(slice, edges, edges[1:]), strict=True))
        self.shape = edges[-1], columns
        self.slices: Texts = np.concatenate([np.empty(0, object), *(each.slices for each in slicings)])
        self.is_slice: Mask = np.concatenate([np.empty(0, bool), *(each.is_slice for each in slicings)])
        self._held: tuple[Piece, Ints] | None = None

    def cells(self, piece: Piece) -> Ints:
        """For each session and slicing, the group and column as one number."""
        if not (self._held and self._held[0] is piece):
            cells = np.empty((len(self.groups), len(piece.column)), np.int32)
            found: dict[int, Ints] = {}  # by the identity of a split, which pairs share
            for own, (slicing, place) in zip(cells, self.groups.items(), strict=True):
                own[:] = 0
                for split in slicing.splits:
                    if id(split) not in found:
                        found[id(split)] = groups(piece.sessions, split).astype(np.int32)
                    own *= len(split.values)
                    own += found[id(split)]
                own += place.start
            cells *= self.shape[1]
            cells += piece.column.astype(np.int32)
            self._held = piece, np.ascontiguousarray(cells.T)
        return self._held[1]

    def zeros(self, rows: int, kind: DTypeLike = np.int64) -> Ints:
        return np.zeros((rows, *self.shape), kind)

    def add(
        self, counts: Ints, piece: Piece, sessions: Ints, rows: Ints, amounts: Ints | None = None
    ) -> None:
        """Count each of these sessions in its row of `counts`, once or by its amount."""
        if not self.groups:
            return
        cells, order, each = self.cells(piece), sort_order(rows), len(self.groups)
        flat = counts.reshape(len(counts), prod(self.shape))
        # A dense copy sums a sparse matrix's repeats. Few rows at a time keep that in the processor's cache.
        for first in range(0, len(order), at_once := _CELLS_AT_ONCE // each):
            own = rows.take(some := order[first : first + at_once])
            ends = np.searchsorted(own, np.arange(own[0], own[-1] + 2)) * each
            added = np.ones(ends[-1], flat.dtype) if amounts is None else amounts[some].repeat(each)
            entries = added, cells.take(sessions.take(some), axis=0).ravel(), ends.astype(np.int32)
            flat[own[0] : own[-1] + 1] += csr_array(entries, (len(ends) - 1, flat.shape[1])).toarray()


class Counted(NamedTuple):
    """Some pairs of a row and a slice."""

    rows: Ints
    slices: Texts
    counts: Ints  # by sessions or their total, by pair and by column


class Counter:
    """Sessions and their totals, by row, by group and by column."""

    def __init__(self, rows: int, layout: Layout) -> None:
        self._layout, self.sessions, self.totals = layout, layout.zeros(rows), layout.zeros(rows)

    def add(self, piece: Piece, sessions: Ints, rows: Ints | int, totals: Ints | None = None) -> None:
        """Count each of these sessions in its row."""
        rows = np.broadcast_to(rows, len(sessions))
        self._layout.add(self.sessions, piece, sessions, rows)
        if totals is not None:
            self._layout.add(self.totals, piece, sessions, rows, totals)

    def counted(self) -> Counted:
        """The rows and slices that have any session."""
        rows, numbers = np.nonzero(self.sessions.any(axis=2) & self._layout.is_slice)
        counts = np.stack([self.sessions[rows, numbers], self.totals[rows, numbers]])
        return Counted(rows, self._layout.slices[numbers], counts)
