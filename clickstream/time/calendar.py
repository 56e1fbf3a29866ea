"""Days and batches as integers, and the instants at which they begin."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from clickstream.blocks import Ints
from clickstream.time.lengths import DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DAYS_SINCE_MONDAY = 3  # the epoch was a Thursday


def date_of(day: int) -> date:
    return _EPOCH.date() + timedelta(days=day)


def day_name(day: int) -> str:
    """
    >>> day_name(20454)
    '2026-01-01'
    """
    return date_of(day).isoformat()


def day_number(day: date | str) -> int:
    return ((date.fromisoformat(day) if isinstance(day, str) else day) - _EPOCH.date()).days


def first_recent_day(last_day: int) -> int:
    """The days before it are merged once a week, so that a night reads only the others one by one.

    It depends only on the data, so a rebuild picks the same day. The last two days are always recent, since a
    night also rewrites the day before its own.

    >>> [first_recent_day(day) for day in (15, 16, 22, 23)]
    [7, 14, 14, 21]
    """
    return (last_day - 2) // 7 * 7


def instant(moment: datetime) -> int:
    """An aware time as microseconds since the epoch."""
    return (moment - _EPOCH) // _MICROSECOND


def moment_of(instant: int) -> datetime:
    return _EPOCH + instant * _MICROSECOND


@dataclass(frozen=True)
class Calendar:
    """Local days, counted from 1970-01-01. One with a clock change is longer or shorter than 24 hours."""

    timezone: str

    def start(self, day: int) -> int:
        return instant(datetime.combine(date_of(day), time(), ZoneInfo(self.timezone)))

    def day(self, time: int) -> int:
        day = day_number(moment_of(time).astimezone(ZoneInfo(self.timezone)).date())
        # Where clocks go back across midnight, the repeated minutes stay with the day that had begun.
        return day + (time >= self.start(day + 1))

    def days(self, times: Ints) -> Ints:
        if len(times) == 0:
            return times
        first, last = self.day(int(times.min())), self.day(int(times.max()))
        starts = np.array([self.start(day) for day in range(first + 1, last + 1)], np.int64)
        return first + np.searchsorted(starts, times, "right")

    def days_between(self, first: int, last: int) -> range:
        """The days that hold any instant from `first` to `last`, both included."""
        return range(self.day(first), self.day(last) + 1)


@dataclass(frozen=True)
class Batches:
    """Batches under a day are counted from the epoch. Days and weeks are local, and weeks begin on Monday."""

    calendar: Calendar
    length: int

    def of(self, times: Ints) -> Ints:
        if self.length < DAY:
            return times // self.length
        days = self.calendar.days(times)
        return days if self.length == DAY else (days + _DAYS_SINCE_MONDAY) // 7

    def at(self, time: int) -> int:
        return int(self.of(np.array([time]))[0])

    def first_from(self, time: int) -> int:
        """The first batch that begins at or after this instant."""
        return self.at(time - 1) + 1

    def start(self, batch: int) -> int:
        if self.length < DAY:
            return batch * self.length
        return self.calendar.start(batch if self.length == DAY else batch * 7 - _DAYS_SINCE_MONDAY)

    def starts(self, batches: Ints) -> Ints:
        if self.length < DAY:
            return batches.astype(np.int64) * self.length
        distinct, positions = np.unique(batches, return_inverse=True)
        return np.array([self.start(int(batch)) for batch in distinct], np.int64)[positions]

    def days(self, batches: range) -> range:
        """The local days that these batches touch."""
        return self.calendar.days_between(self.start(batches.start), self.start(batches.stop) - 1)
