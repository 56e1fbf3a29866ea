"""Job: the series that the report draws. Digests in; a short series for each chosen path out."""

from collections.abc import Iterator
from functools import cached_property
from math import isnan

import numpy as np
from msgspec import Struct

from clickstream.blocks import Ints, Mask
from clickstream.time.calendar import Batches, Calendar
from dect.decomposition import decompose
from dect.grid import Floats, Grid, add_up, ratio
from dect.paths import Paths, Sieve, Step
from dect.series import Series
from mr.runtime.job import Job
from storage.files import File

_DECOMPOSED_AT_ONCE = 100


class TraceSpec(Struct, frozen=True):
    timezone: str
    batch_length: int
    # The fields of a Grid, and the bucket at which each of the report's periods begins.
    first: int
    width: int
    sessions: list[int]
    periods: list[int]


class WantedPath(Struct, frozen=True, omit_defaults=True):
    path: list[Step]
    decomposed: bool = False
    by_bucket: bool = False


class TraceTask(Struct, frozen=True):
    """The paths of one shard, and its digests."""

    wanted: list[WantedPath]
    digests: list[File]


class Season(Struct, frozen=True):
    """By hour or by weekday: the share above the trend, and how far chance alone may take it."""

    effect: list[float]
    noise: list[float]


class Traced(Struct, omit_defaults=True):
    """Counts and the trend are by period."""

    path: list[Step]
    counts: list[int]
    context_counts: list[int]
    trend: list[float | None] | None = None
    daily: Season | None = None
    weekly: Season | None = None
    by_bucket: tuple[list[int], list[int]] | None = None  # counts and context counts


class TracePaths(Job[TraceSpec, TraceTask, Traced]):
    @cached_property
    def _grid(self) -> Grid:
        spec = self.spec
        batches = Batches(Calendar(spec.timezone), spec.batch_length)
        return Grid(batches, spec.first, spec.width, np.array(spec.sessions))

    def mapper(self, _: None, task: TraceTask) -> Iterator[tuple[None, Traced]]:
        grid, wanted = self._grid, task.wanted
        sieve = Sieve(Paths.of([each.path for each in wanted]))
        context_of = sieve.context_of
        is_fine = np.array([each.decomposed or each.by_bucket for each in wanted])
        period_of = np.searchsorted(self.spec.periods, np.arange(len(grid)), "right") - 1
        counts = _TraceSums(is_fine, period_of)
        context_counts = _TraceSums(np.isin(np.arange(len(sieve.contexts)), context_of[is_fine]), period_of)

        for file in task.digests:
            digest = Series.from_table(self.store.read_table(file, ["path", "batch", "count"]))
            digest = digest.during(grid.span)
            for sums, rows in zip((counts, context_counts), sieve.find(digest.paths), strict=True):
                sums.add(rows, digest, grid)

        traced = [
            Traced(each.path, counts.by_period[row].tolist(), context_counts.by_period[context].tolist())
            for row, (each, context) in enumerate(zip(wanted, context_of, strict=True))
        ]
        fine = np.flatnonzero(is_fine)
        for start in range(0, len(fine), _DECOMPOSED_AT_ONCE):
            rows = fine[start : start + _DECOMPOSED_AT_ONCE]
            parts, wholes = counts.by_bucket(rows), context_counts.by_bucket(context_of[rows])
            self._add_decomposition([traced[row] for row in rows], parts, wholes)
            for row, part, whole in zip(rows, parts, wholes, strict=True):
                traced[row].by_bucket = (part.tolist(), whole.tolist()) if wanted[row].by_bucket else None
        yield from ((None, each) for each in traced)

    def _add_decomposition(self, traced: list[Traced], counts: Ints, context_counts: Ints) -> None:
        grid = self._grid
        parts = decompose(counts, context_counts, grid)
        trends = _rounded(parts.trend[:, self.spec.periods].clip(0, 1))
        daily = _seasons(parts.daily, grid.hour, counts, context_counts)
        weekly = _seasons(parts.weekly, grid.weekday, counts, context_counts)
        for each, trend, *seasons in zip(traced, trends, daily, weekly, strict=True):
            each.trend = [None if isnan(share) else share for share in trend]
            each.daily, each.weekly = seasons


class _TraceSums:
    """Counts by row and period, and for some rows also by bucket of the grid."""

    def __init__(self, is_fine: Mask, period_of: Ints) -> None:
        self._period_of = period_of
        self._fine_row = np.where(is_fine, np.cumsum(is_fine) - 1, -1)
        self._fine = np.zeros((is_fine.sum(), len(period_of)), np.int64)
        self.by_period = np.zeros((len(is_fine), period_of[-1] + 1), np.int64)

    def add(self, rows: Ints, digest: Series, grid: Grid) -> None:
        """`rows` has one for each of the digest's paths, or -1."""
        entries = np.flatnonzero((rows >= 0).take(digest.row))
        owners, buckets = digest.row.take(entries), grid.buckets(digest.time.take(entries))
        counts, fine_rows = digest.values["count"].take(entries), np.append(self._fine_row, -1)[rows]
        add_up(rows, owners, self._period_of.take(buckets), counts, self.by_period)
        add_up(fine_rows, owners, buckets, counts, self._fine)

    def by_bucket(self, rows: Ints) -> Ints:
        return self._fine[self._fine_row[rows]]


def _seasons(effects: Floats, phase: Ints, counts: Ints, context_counts: Ints) -> list[Season | None]:
    phases, firsts = np.unique(phase, return_index=True)
    share = ratio(counts.sum(axis=1), context_counts.sum(axis=1))[:, None]
    variance = ratio(share * (1 - share), context_counts @ (1.0 * (phase[:, None] == phases)))
    seasons = map(Season, _rounded(effects[:, firsts]), _rounded(1.96 * np.sqrt(variance)))
    return [season if own.any() else None for season, own in zip(seasons, effects, strict=True)]


def _rounded(shares: Floats) -> list[list[float]]:
    """Three digits keep the report small, and hide the last bits, which vary with the order of sums."""
    shares = shares.round(7)
    scale = 10 ** (2 - np.floor(np.log10(np.where(abs(shares) > 0, abs(shares), 1))))
    rounded: list[list[float]] = (np.rint(shares * scale) / scale + 0.0).tolist()
    return rounded


if __name__ == "__main__":
    TracePaths.run()
