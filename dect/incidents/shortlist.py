"""A quick look at every watched path, which leaves a bounded number for the careful search.

A path is judged alone, so the shortlist of all paths does not depend on how they were sharded.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, Mask, whole
from dect.gaps import complete_columns
from dect.grid import Floats, Grid, chunks, ratio
from dect.incidents.watched import Watched, busy_paths
from dect.paths import Paths
from dect.series import Series

_SUSPECT = 4.0  # standard errors; well under any threshold of the search
_NOISE = 0.05  # assumed here, in log odds, so that the busiest paths do not crowd out the rest
_BUSY = 1 / 500  # of all sessions. Such paths are always listed: they show the site's usual noise.
_CELLS = 3_000_000  # paths times columns, which bounds the search's time and memory
_CELLS_LOADED = 6_000_000  # in a mapper at once: four matrices of them take 100 MB
_FEWEST_PLACES = 500  # for busy paths, and as many for suspects, however long the history


@dataclass(frozen=True)
class Shortlist:
    watched: Watched
    suspicion: Floats
    tested: int  # how many paths were watched, listed or not
    traffic: int  # and how often they were taken

    @classmethod
    def of(cls, digests: Callable[[], Iterable[Series]], kept: Paths, grid: Grid) -> "Shortlist":
        """`digests` gives one series a day. It is read to find the busy paths, and again for each load."""
        busy = busy_paths(digests(), grid)
        rows = np.flatnonzero(kept.find(busy) >= 0)
        loads = np.array_split(rows, 1 + len(rows) * len(grid) // _CELLS_LOADED)
        parts = (cls.of_watched(Watched.of(busy.take(load), digests(), grid), grid) for load in loads)
        return reduce(lambda one, other: one.merge(other, grid), parts)

    @classmethod
    def empty(cls, grid: Grid) -> "Shortlist":
        return cls.of_watched(Watched.of(Paths.of([]), (), grid), grid)

    @classmethod
    def of_watched(cls, watched: Watched, grid: Grid) -> "Shortlist":
        suspicion, complete = np.zeros(len(watched)), complete_columns(grid)
        for rows in chunks(len(watched)):
            suspicion[rows] = _suspicion(watched.taken[rows], watched.offered[rows], complete)
        return cls(watched, suspicion.round(3), len(watched), int(watched.taken.sum()))._trimmed(grid)

    def merge(self, other: "Shortlist", grid: Grid) -> "Shortlist":
        return Shortlist(
            Watched.concat([self.watched, other.watched]),
            np.concatenate([self.suspicion, other.suspicion]),
            self.tested + other.tested,
            self.traffic + other.traffic,
        )._trimmed(grid)

    def suspects(self, least: float) -> "Shortlist":
        rows = np.flatnonzero(self.suspicion >= least)
        return Shortlist(self.watched.take(rows), self.suspicion[rows], self.tested, self.traffic)

    def shares(self) -> Floats:
        """Each listed path's part of the false alarms: half go evenly to all watched, half by traffic."""
        shares: Floats = (1 / max(self.tested, 1) + self.watched.taken.sum(axis=1) / max(self.traffic, 1)) / 2
        return shares

    def to_table(self) -> pa.Table:
        totals = {"tested": str(self.tested), "traffic": str(self.traffic)}
        table = self.watched.to_table().append_column("suspicion", pa.array(self.suspicion))
        return table.replace_schema_metadata(totals)

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        tested, traffic = (int(table.schema.metadata[key]) for key in (b"tested", b"traffic"))
        return cls(Watched.from_table(table), whole(table["suspicion"]).to_numpy(), tested, traffic)

    def _trimmed(self, grid: Grid) -> "Shortlist":
        """The busiest and the most suspect paths, in alphabetical order."""
        places = max(_FEWEST_PLACES, _CELLS // len(grid) // 2)
        rank = self.watched.paths.alphabetical()
        taken = self.watched.taken.sum(axis=1)
        listed = np.zeros(len(rank), np.bool_)
        for merit, least in ((taken, _BUSY * grid.sessions.sum()), (self.suspicion, _SUSPECT)):
            best = np.lexsort((rank, -merit))[:places]
            listed[best[merit[best] >= least]] = True
        rows = np.flatnonzero(listed)
        rows = rows[np.argsort(rank[rows])]
        return Shortlist(self.watched.take(rows), self.suspicion[rows], self.tested, self.traffic)


def _suspicion(taken: Ints, offered: Ints, complete: Mask) -> Floats:
    """How far each path strays from its overall share, in stretches of 1, 2, 4... columns."""
    counts = np.array([taken, offered], np.float32)
    counts[..., ~complete] = 0
    share = ratio(*counts.sum(axis=2, dtype=np.float64)).astype(np.float32)[:, None]
    angle = np.arcsin(np.sqrt(share))  # the angle of a share has the variance 1/4n, whatever the share
    noise = _NOISE**2 * share * (1 - share)

    def strongest(hits: Floats, trials: Floats) -> Floats:
        distance = np.arcsin(np.sqrt(np.minimum(1, hits / np.maximum(trials, 1)))) - angle
        squares: Floats = 4 * (distance**2 * trials / (1 + noise * trials)).max(axis=1)
        return squares

    squares = strongest(*counts)
    while counts.shape[-1] > 2:
        if counts.shape[-1] % 2:
            counts = np.concatenate([np.zeros_like(counts[..., :1]), counts], axis=2)
        pairs = counts[..., :-1] + counts[..., 1:]
        squares = np.maximum(squares, strongest(*pairs))
        counts = pairs[..., ::2]
    return np.sqrt(squares)
