"""Reading the series of chosen paths out of unpruned ones."""

from dataclasses import dataclass

import numpy as np

from clickstream.blocks import Ints, group, sum_by
from dect.paths import Paths
from dect.series import Series


@dataclass(frozen=True)
class Points:
    """Path `row[i]` of those chosen had these counts at `time[i]`. They are sorted by time, then row."""

    row: Ints
    time: Ints
    count: Ints
    context_count: Ints


def sparse_points(series: Series, chosen: Paths) -> Points:
    """The points at which a chosen path was taken."""
    row = chosen.find(series.paths)[series.row]
    entries = np.flatnonzero(row >= 0)
    entries = entries[group(series.time[entries], row[entries])[1]]
    values = series.values
    return Points(
        row[entries], series.time[entries], values["count"][entries], values["context_count"][entries]
    )


def dense_counts(series: Series, chosen: Paths, times: range, buckets: Ints) -> tuple[Ints, Ints]:
    """Matrices of each chosen path's count and context count, zeros included.

    There is a column for each bucket; `buckets` gives that of each of `times`, in ascending order.
    """
    series = series.during(times)
    width, column = int(buckets[-1]) + 1, buckets[series.time - times.start]

    def matrix(rows: Ints, height: int) -> Ints:
        wanted = (row := rows[series.row]) >= 0
        cells = row[wanted] * width + column[wanted]
        return sum_by(cells, series.values["count"][wanted], height * width).reshape(height, width)

    contexts, context_of = chosen.without_targets().distinct()
    context_counts = matrix(contexts.find(series.paths.without_targets()), len(contexts))[context_of]
    return matrix(chosen.find(series.paths), len(chosen)), context_counts


class Sums:
    """Each chosen path's count and context count, summed over `columns` equal stretches of `times`."""

    def __init__(self, chosen: Paths, times: range, columns: int) -> None:
        self._chosen, self._first = chosen, times.start
        self._buckets = np.arange(len(times)) * columns // max(len(times), 1)
        self._sums = np.zeros((2, len(chosen), columns), np.int64)
        self.count, self.context_count = self._sums

    def add(self, times: range, series: Series) -> None:
        if len(series.paths):
            own = self._buckets[times.start - self._first : times.stop - self._first]
            self._sums[:, :, own[0] : own[-1] + 1] += dense_counts(series, self._chosen, times, own - own[0])


def dense_points(series: Series, chosen: Paths, times: range) -> Points:
    """Every chosen path at each of `times`."""
    counts, context_counts = dense_counts(series, chosen, times, np.arange(len(times)))
    row, time = np.tile(np.arange(len(chosen)), len(times)), np.repeat(np.array(times), len(chosen))
    return Points(row, time, counts.T.ravel(), context_counts.T.ravel())
