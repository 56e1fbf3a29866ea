"""Time as equal buckets, with their place in the day and the week."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from clickstream.blocks import Ints, Mask, sum_by
from clickstream.threads import parallel_map
from clickstream.time.calendar import Batches, moment_of
from clickstream.time.coverage import ALL_TIME, Extent
from clickstream.time.lengths import DAY

Floats = NDArray[np.floating[Any]]

_CHUNK = 128


@dataclass(frozen=True)
class Grid:
    """Bucket b holds `width` batches from `first + b * width`, in which `sessions[b]` sessions began."""

    batches: Batches
    first: int
    width: int
    sessions: Ints
    extent: Extent = ALL_TIME  # of the steps' sources
    by_type: Mapping[str, Extent] = field(default_factory=dict)  # for the events that have other sources

    @classmethod
    def of(
        cls,
        batches: Batches,
        sessions: Mapping[int, int],
        *,
        days: int | None = None,
        finest: int = 1,
        extent: Extent = ALL_TIME,
        by_type: Mapping[str, Extent] | None = None,
    ) -> Self:
        """From the first batch with a session, or the newest `days`, to the end of the last one's day.

        `sessions` is by batch and not empty. Batches are joined to a multiple of `finest`.
        """
        width, calendar = bucket_width(batches, finest), batches.calendar
        last_day = calendar.day(batches.start(max(sessions)))
        first, stop = min(sessions), max(batches.first_from(calendar.start(last_day + 1)), max(sessions) + 1)
        if days is not None:
            since = batches.first_from(calendar.start(last_day + 1 - days))
            first = min(batch for batch in sessions if batch >= since)
        first -= first % width
        numbers, counts = np.array([item for item in sessions.items() if item[0] >= first]).T
        size = -((first - stop) // width)
        return cls(
            batches, first, width, sum_by((numbers - first) // width, counts, size), extent, by_type or {}
        )

    def __len__(self) -> int:
        return len(self.sessions)

    @property
    def span(self) -> range:
        """The batches of all buckets."""
        return range(self.first, self.first + len(self) * self.width)

    @property
    def step(self) -> int:
        """How long a bucket lasts."""
        return self.batches.length * self.width

    @property
    def per_day(self) -> int:
        """Buckets in a day. With weekly batches a week stands in for the day, here and in `day`."""
        return max(1, DAY // self.step)

    def buckets(self, batches: Ints) -> Ints:
        return batches - self.first if self.width == 1 else (batches - self.first) // self.width

    def mask(self, buckets: range) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[buckets.start : buckets.stop] = True
        return mask

    def buckets_in(self, length: int) -> int:
        """How many buckets come nearest to a length of time; at least one."""
        return max(1, round(length / self.step))

    @cached_property
    def edges(self) -> Ints:
        """When each bucket begins, and when the last one ends."""
        return self.batches.starts(self.first + np.arange(len(self) + 1) * self.width)

    @cached_property
    def _local_days(self) -> Ints:
        return self.batches.calendar.days(self.edges[:-1])

    @cached_property
    def day(self) -> Ints:
        """The day of each bucket, from 0."""
        return np.arange(len(self)) if self.per_day == 1 else self._local_days - self._local_days[0]

    @cached_property
    def day_starts(self) -> Ints:
        """The first bucket of each day."""
        return np.flatnonzero(np.diff(self.day, prepend=-1))

    @cached_property
    def weekday(self) -> Ints:
        """From 0 on Monday."""
        return (self._local_days + 3) % 7

    @cached_property
    def minute(self) -> Ints:
        """The minute of the day, on the local clock, at which each bucket begins."""
        zone = ZoneInfo(self.batches.calendar.timezone)
        clocks = (moment_of(edge).astimezone(zone) for edge in self.edges[:-1].tolist())
        return np.array([clock.hour * 60 + clock.minute for clock in clocks])

    @property
    def hour(self) -> Ints:
        return self.minute // 60

    def by_day(self, values: NDArray[Any]) -> NDArray[Any]:
        """Sum the last axis over each day."""
        return np.add.reduceat(values, self.day_starts, axis=-1)


def bucket_width(batches: Batches, finest: int) -> int:
    """The fewest batches that last a multiple of `finest`, and divide a day."""
    per_day = max(1, DAY // batches.length)
    return next(
        (w for w in range(1, per_day) if per_day % w == 0 and w * batches.length % finest == 0), per_day
    )


def ratio(top: NDArray[Any], bottom: NDArray[Any], otherwise: float = 0.0) -> Floats:
    """
    >>> ratio(np.array([1, 1]), np.array([2, 0])).tolist()
    [0.5, 0.0]
    """
    shape = np.broadcast_shapes(np.shape(top), np.shape(bottom))
    quotient: Floats = np.divide(top, bottom, out=np.full(shape, float(otherwise)), where=bottom > 0)
    return quotient


def totals(groups: Ints, values: NDArray[Any], size: int) -> Floats:
    return np.bincount(groups, values, size).astype(np.float64)


def add_up(places: Ints, rows: Ints, buckets: Ints, amounts: Ints, matrix: Ints) -> None:
    """Add each entry's amount to the matrix, in its bucket and its row's place, unless that is -1.

    The entries lie in a few buckets, which are summed apart: scattering over a wide matrix is slow.
    """
    if not len(rows):
        return
    first, stop = int(buckets.min()), int(buckets.max()) + 1
    cells = ((places + 1) * (stop - first) - first).take(rows) + buckets
    sums = sum_by(cells, amounts, (len(matrix) + 1) * (stop - first))
    matrix[:, first:stop] += sums.reshape(-1, stop - first)[1:]


def running(values: NDArray[Any]) -> Floats:
    """Prefix sums along the last axis, starting at 0: a range's sum is the difference of two of them."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def by_chunks(work: Callable[..., Floats], *arrays: Floats) -> Floats:
    """`work` on a few series at a time, in threads. Series are the second axis, here and in its result."""
    parts = chunks(max(arrays[0].shape[1], 1))
    return np.concatenate(parallel_map(lambda rows: work(*(each[:, rows] for each in arrays)), parts), axis=1)


def chunks(rows: int) -> list[slice]:
    """Few enough rows at a time that the arrays made from them stay small."""
    return [slice(first, first + _CHUNK) for first in range(0, rows, _CHUNK)]
