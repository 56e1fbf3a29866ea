"""The paths that are busy enough to judge, as dense matrices of path by column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from clickstream.blocks import Ints, Mask, sum_by, whole
from dect.grid import Grid, add_up
from dect.paths import Paths, Sieve
from dect.series import Series

FEWEST_A_DAY = 12  # sessions; a path that never has as many is not watched

_MOST_SESSIONS_IN_32_BITS = 100_000  # in a column, leaving room for 20,000 steps each
_MATRICES = ("taken", "offered", "count", "context_count")


@dataclass(frozen=True)
class Watched:
    """Evidence is counted in sessions, so that one reloader is one visitor. Shares are told in visits."""

    paths: Paths
    taken: Ints  # the sessions that took the path
    offered: Ints  # the sum of `taken` over all targets of its context, watched or not
    count: Ints
    context_count: Ints

    def __len__(self) -> int:
        return len(self.paths)

    @classmethod
    def of(cls, paths: Paths, digests: Iterable[Series], grid: Grid) -> Self:
        """Lay out these paths from digests, of which one is held at a time."""
        sieve, kind = Sieve(paths), count_type(grid)
        taken, count = np.zeros((2, len(paths), len(grid)), kind)
        offered, context_count = np.zeros((2, len(sieve.contexts), len(grid)), kind)
        for digest in digests if len(paths) else ():
            digest = digest.during(grid.span)
            columns = grid.columns(digest.time)
            values = digest.values["sessions"], digest.values["count"]
            rows, contexts = sieve.find(digest.paths)
            add_up(rows, digest.row, columns, values, (taken, count))
            add_up(contexts, digest.row, columns, values, (offered, context_count))
        return cls(paths, taken, offered[sieve.context_of], count, context_count[sieve.context_of])

    def take(self, rows: Ints | Mask) -> "Watched":
        return Watched(self.paths.take(rows), *(getattr(self, name)[rows] for name in _MATRICES))

    @classmethod
    def concat(cls, parts: Sequence["Watched"]) -> Self:
        matrices = (np.concatenate([getattr(part, name) for part in parts]) for name in _MATRICES)
        return cls(Paths.concat([part.paths for part in parts]), *matrices)

    def to_table(self) -> pa.Table:
        size = self.taken.shape[1]
        rows = {n: pa.FixedSizeListArray.from_arrays(getattr(self, n).ravel(), size) for n in _MATRICES}
        return pa.table({"path": self.paths.to_arrow(), **rows})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        shape = len(table), table["taken"].type.list_size
        matrices = (whole(table[name]).flatten().to_numpy().reshape(shape) for name in _MATRICES)
        return cls(Paths.from_arrow(table["path"]), *matrices)


def count_type(grid: Grid) -> DTypeLike:
    return np.int32 if grid.sessions.max() < _MOST_SESSIONS_IN_32_BITS else np.int64


def busy_paths(digests: Iterable[Series], grid: Grid) -> Paths:
    """The paths that enough sessions took on some day. There is one digest for each day."""
    busy = Paths.of([])
    for digest in digests:
        digest = digest.during(grid.span)
        sessions = sum_by(digest.row, digest.values["sessions"], len(digest.paths))
        today = digest.paths.take(sessions >= FEWEST_A_DAY)
        if (is_new := busy.find(today) < 0).any():
            busy = Paths.concat([busy, today.take(is_new).compact()])
    return busy
