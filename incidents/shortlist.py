"""A quick look at every path of the tree, which leaves a bounded number for the careful search.

A path is judged alone, so the shortlist of all paths does not depend on how they were sharded.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, Mask, sum_by, whole
from dect.grid import Floats, Grid, add_up, chunks, ratio
from dect.paths import Paths, Sieve
from dect.series import Series

FEWEST_A_DAY = 12  # sessions; a path that never has as many is not watched
Z_SUSPECT = 4.0  # standard errors; under any threshold of the search
# Sessions too many or too few, under what the search tries. Without it, an empty hour makes a path suspect.
_LEAST_EXCESS = 8
_NOISE = 0.05  # assumed here, in log odds, so that the busiest paths do not crowd out the rest
_BUSY = 1 / 500  # of all sessions. Such paths are always listed: they show the site's usual noise
_DAYS_PER_MERGE = 16
_CELLS = 3_000_000  # paths times buckets, which bounds the time and memory of a mapper and of the search


@dataclass(frozen=True)
class Shortlist:
    """Counts are of sessions, so that one who reloads is one visitor."""

    paths: Paths
    successes: Ints
    trials: Ints
    suspicion: Floats
    watched: int  # how many paths, listed or not
    total_successes: int  # and how often they were taken

    @classmethod
    def of(
        cls, digests: Callable[[], Iterable[Series]], kept: Paths, grid: Grid, judged: Mask
    ) -> "Shortlist":
        """`digests` gives one series a day. It is read to find the busy paths, and again for each load."""
        busy = _busy_paths(digests(), grid)
        rows = np.flatnonzero(kept.find(busy) >= 0)
        loads = np.array_split(rows, 1 + len(rows) * len(grid) // (2 * _CELLS))
        return cls.merged((cls._of_load(busy.take(load), digests(), grid, judged) for load in loads), grid)

    @classmethod
    def _of_load(cls, paths: Paths, digests: Iterable[Series], grid: Grid, judged: Mask) -> "Shortlist":
        sieve = Sieve(paths)
        successes, trials = (np.zeros((len(each), len(grid)), np.int64) for each in (paths, sieve.contexts))
        for digest in digests if len(paths) else ():
            digest = digest.during(grid.span)
            buckets = grid.buckets(digest.time)
            for places, matrix in zip(sieve.find(digest.paths), (successes, trials), strict=True):
                add_up(places, digest.row, buckets, digest.values["sessions"], matrix)
        successes[:, ~judged], trials[:, ~judged] = 0, 0
        scores = (suspicion(successes[some], trials[sieve.context_of[some]]) for some in chunks(len(paths)))
        score, totals = np.concatenate([np.zeros(0), *scores]), successes.sum(axis=1)
        rows = _listed(paths, totals, score, grid)
        trials = trials[sieve.context_of[rows]]
        return cls(paths.take(rows), successes[rows], trials, score[rows], len(paths), int(totals.sum()))

    @classmethod
    def merged(cls, parts: Iterable["Shortlist"], grid: Grid) -> "Shortlist":
        """One or more lists as one. Few of their paths are held at a time."""
        held: list[Shortlist] = []
        for part in parts:
            if sum(each.trials.size for each in held) > _CELLS:
                held = [cls._cut(held, grid)]
            held.append(part)
        return cls._cut(held, grid)

    @classmethod
    def _cut(cls, parts: Sequence["Shortlist"], grid: Grid) -> Self:
        paths = Paths.concat([part.paths for part in parts])
        successes, trials, scores = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("successes", "trials", "suspicion")
        )
        rows = _listed(paths, successes.sum(axis=1), scores, grid)
        watched, total_successes = (
            sum(part.watched for part in parts),
            sum(part.total_successes for part in parts),
        )
        return cls(paths.take(rows), successes[rows], trials[rows], scores[rows], watched, total_successes)

    def to_table(self) -> pa.Table:
        size = self.trials.shape[1]
        matrices = (
            pa.FixedSizeListArray.from_arrays(each.ravel(), size) for each in (self.successes, self.trials)
        )
        table = pa.table(
            [self.paths.to_arrow(), *matrices, self.suspicion], ["path", "successes", "trials", "suspicion"]
        )
        return table.replace_schema_metadata(
            {"watched": str(self.watched), "total_successes": str(self.total_successes)}
        )

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        shape = len(table), table["trials"].type.list_size
        successes, trials = (
            whole(table[name]).flatten().to_numpy().reshape(shape) for name in ("successes", "trials")
        )
        watched, total_successes = (
            int(table.schema.metadata[key]) for key in (b"watched", b"total_successes")
        )
        scores = whole(table["suspicion"]).to_numpy()
        return cls(Paths.from_arrow(table["path"]), successes, trials, scores, watched, total_successes)


def _listed(paths: Paths, totals: Ints, scores: Floats, grid: Grid) -> Ints:
    """The rows of the busiest and the most suspect paths, in alphabetical order."""
    rank, listed = paths.alphabetical(), np.zeros(len(paths), np.bool_)
    for merit, least in ((totals, _BUSY * grid.sessions.sum()), (scores, Z_SUSPECT)):
        best = np.lexsort((rank, -merit))[: _CELLS // len(grid) // 2]
        listed[best[merit[best] >= least]] = True
    return np.flatnonzero(listed)[np.argsort(rank[listed])]


def suspicion(successes: Floats | Ints, trials: Floats | Ints) -> Floats:
    """How far each share strays from its overall level, in stretches of 1, 2, 4... buckets."""
    scores = (_strays(np.array([successes[rows], trials[rows]], np.float32)) for rows in chunks(len(trials)))
    return np.concatenate([np.zeros(0), *scores]).round(3)


def _strays(counts: Floats) -> Floats:
    share = ratio(*counts.sum(axis=2, dtype=np.float64)).clip(0, 1).astype(np.float32)
    angle = np.arcsin(np.sqrt(share))  # the angle of a share has the variance 1/4n, whatever the share
    noise, squares = _NOISE**2 * share * (1 - share), np.zeros_like(share)

    def note_strongest(successes: Floats, trials: Floats) -> None:
        cells = np.flatnonzero(abs(successes - share[:, None] * trials) >= _LEAST_EXCESS)
        rows, successes, trials = cells // trials.shape[1], successes.take(cells), trials.take(cells)
        distance = np.arcsin(np.sqrt(np.minimum(1, successes / np.maximum(trials, 1)))) - angle[rows]
        np.maximum.at(squares, rows, 4 * distance**2 * trials / (1 + noise[rows] * trials))

    note_strongest(*counts)
    while counts.shape[-1] > 2:
        if counts.shape[-1] % 2:
            counts = np.concatenate([np.zeros_like(counts[..., :1]), counts], axis=2)
        pairs = counts[..., :-1] + counts[..., 1:]
        note_strongest(*pairs)
        counts = pairs[..., ::2]
    return np.sqrt(squares)


def _busy_paths(digests: Iterable[Series], grid: Grid) -> Paths:
    """The paths that enough sessions took on some day. There is one digest for each day."""
    busy = [Paths.of([])]
    for digest in digests:
        digest = digest.during(grid.span)
        sessions = sum_by(digest.row, digest.values["sessions"], len(digest.paths))
        busy.append(digest.paths.take(sessions >= FEWEST_A_DAY))
        if len(busy) == _DAYS_PER_MERGE:
            busy = [Paths.concat(busy).distinct()[0].compact()]
    return Paths.concat(busy).distinct()[0].compact()
