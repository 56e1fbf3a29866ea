"""Which days have complete data ("whole") across all sources. Only the data decides, never the clock."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from clickstream.time.calendar import Calendar
from clickstream.time.lengths import DAY, NEVER
from clickstream.time.whole_days import BEYOND_CHANCE, Feed, Stretch, feed_of

FORMER = ""  # the name of all sources that have left the settings

_RETIRED = 7 * DAY  # a source that is silent for this long, while another goes on, is no longer awaited
_LEAST_SHARE = 0.05  # of a type's events: a source with fewer does not decide whether that type is complete


class Visitors(Struct, frozen=True):
    """One source's day."""

    counts: list[int]  # by slot from the day's start, up to the last with any
    first: int  # the times of the first and the last event
    last: int
    types: dict[str, int]  # how many rows have each


class Extent(Struct, frozen=True):
    """The time that the data covers, as plain data for a job. By default that is all time."""

    span: Stretch = (-NEVER, NEVER)
    full_days: Stretch = (-NEVER, NEVER)  # the same, without a first or last day that is cut
    gaps: tuple[Stretch, ...] = ()


ALL_TIME = Extent()


@dataclass(frozen=True)
class Origin:
    """One source's coverage, with its days and types of event."""

    feed: Feed
    days: frozenset[int]  # with events
    types: Mapping[str, int]  # how many rows have each

    @classmethod
    def of(cls, days: Mapping[int, Visitors], calendar: Calendar) -> "Origin":
        counts, types = {day: each.counts for day, each in days.items()}, Counter[str]()
        for each in days.values():
            types.update(each.types)
        feed = feed_of(counts, days[min(days)].first, days[max(days)].last, calendar)
        return cls(feed, frozenset(days), types)

    @cached_property
    def main_type(self) -> str:
        return max(sorted(self.types), key=self.types.__getitem__, default="")


@dataclass(frozen=True)
class Coverage:
    origins: Mapping[str, Origin]  # by the source's name
    calendar: Calendar

    @cached_property
    def days(self) -> range:
        """From the first day with events to the last."""
        return (
            range(min(self._days_with_events), max(self._days_with_events) + 1)
            if self._days_with_events
            else range(0)
        )

    def is_whole(self, day: int) -> bool:
        return self.days.start <= day < self._stop and day not in self._days_with_gaps

    def missing_days(self, days: Iterable[int]) -> list[int]:
        """Those of these days that are not whole, which includes all outside the data."""
        return [day for day in days if not self.is_whole(day)]

    @cached_property
    def last_whole_day(self) -> int | None:
        return next(filter(self.is_whole, reversed(self.days)), None)

    @property
    def end(self) -> int | None:
        """The end of the data in the source that reaches furthest."""
        return max((each.feed.end for each in self.origins.values()), default=None)

    @cached_property
    def gaps(self) -> list[tuple[Stretch, str]]:
        """The gaps within each source's data, in order, with the source's name. A sparse source has none."""
        dense = {name: each for name, each in self.origins.items() if self._is_dense(each, max(each.days))}
        gaps = [(gap, name) for name, each in dense.items() for gap in each.feed.gaps]
        for name, successor in self._successors.items():
            feed, resumed = self.origins[name].feed, self.calendar.day(successor.start)
            if name in dense and (day := first_day_due(feed, resumed)) < resumed:
                gaps.append(
                    ((max(feed.absent_from, self.calendar.start(day)), self.calendar.start(resumed)), name)
                )
        return sorted(gaps)

    @cached_property
    def awaited(self) -> dict[str, Feed]:
        """The sources that a day must wait for: all that are not sparse, silent or replaced."""
        active = {name: each for name, each in self.origins.items() if self._is_active(name)}
        dense = {name: each for name, each in active.items() if self._is_dense(each, self.days[-1])}
        return {name: each.feed for name, each in (dense or active or self.origins).items()}

    @cached_property
    def silent(self) -> dict[str, Feed]:
        """The sources that ended a week or more before the data does, and whose place no other took."""
        feeds = {
            name: each.feed for name, each in self.origins.items() if name not in (*self._successors, FORMER)
        }
        return {name: feed for name, feed in feeds.items() if feed.end + _RETIRED <= (self.end or 0)}

    def owed(self, stop: int) -> dict[str, Stretch]:
        """By source, the time between its end and the day `stop` whose data is missing beyond chance."""
        owed = {}
        for name, feed in self.awaited.items():
            if feed.end - feed.start < DAY // 2:  # a sample, which shows no usual day
                continue
            days = range(bool(feed.due), stop - feed.full_days.stop)
            visitors = feed.due + sum(feed.next_week[day % 7] for day in days)
            if (first := first_day_due(feed, stop)) < stop and visitors >= BEYOND_CHANCE:
                owed[name] = max(feed.absent_from, self.calendar.start(first)), self.calendar.start(stop)
        return owed

    def of_types(self, types: Collection[str]) -> "Coverage":
        """The coverage of the sources that bring events of these types, or of all sources if none does."""
        events = Counter({name: sum(o.types.get(t, 0) for t in types) for name, o in self.origins.items()})
        least = min(_LEAST_SHARE * events.total(), max(events.values(), default=0))
        # A source that has taken over from a retired one is needed from its first day.
        recent = max((events[name] for name in events if self._is_active(name)), default=0)
        least = min(least, recent or least)
        return Coverage({name: self.origins[name] for name in events if events[name] >= least}, self.calendar)

    @cached_property
    def extent(self) -> Extent:
        if not self.origins:
            return ALL_TIME
        feeds, midnight = [each.feed for each in self.origins.values()], self.calendar.start
        # A source that is only quiet, on a day that it is closed, has not ended.
        ends = (
            max(feed.end, midnight(stop)) if stop > feed.full_days.stop else feed.end
            for feed in self.awaited.values()
            for stop in [first_day_due(feed, self.days.stop)]
        )
        return Extent(
            (min(feed.start for feed in feeds), min(ends)),
            (midnight(min(feed.full_days.start for feed in feeds)), midnight(self._stop)),
            tuple(gap for gap, _ in self.gaps),
        )

    def extents_by_type(self, steps: Collection[str]) -> dict[str, Extent]:
        """The extent of each type of event whose sources differ from those of the `steps` types."""
        usual, types = (
            self.of_types(steps).origins.keys(),
            {t for o in self.origins.values() for t in o.types},
        )
        own = ((type, self.of_types([type])) for type in sorted(types))
        return {type: each.extent for type, each in own if each.origins.keys() != usual}

    @cached_property
    def _days_with_events(self) -> frozenset[int]:
        return frozenset().union(*(each.days for each in self.origins.values()))

    @cached_property
    def _stop(self) -> int:
        return min((first_day_due(feed, self.days.stop) for feed in self.awaited.values()), default=0)

    @cached_property
    def _days_with_gaps(self) -> set[int]:
        return {day for (start, end), _ in self.gaps for day in self.calendar.days_between(start, end - 1)}

    @cached_property
    def _successors(self) -> dict[str, Feed]:
        """For each replaced source, the feed with the same main type that began as it ended."""
        newest_first = sorted(self.origins.values(), key=lambda each: -each.feed.start)
        return {
            name: new.feed
            for name, old in self.origins.items()
            for new in newest_first
            if new.main_type == old.main_type
            and new.feed.start > max(old.feed.end - DAY, old.feed.start)
            and new.feed.end > old.feed.end
        }

    def _is_active(self, name: str) -> bool:
        return name not in (*self.silent, *self._successors, FORMER)

    def _is_dense(self, origin: Origin, last_day: int) -> bool:
        """Whether it has events on half of the days on which any source has, from its first to this one."""
        first_day = min(origin.days)
        return 2 * len(origin.days) >= sum(first_day <= day <= last_day for day in self._days_with_events)


def first_day_due(feed: Feed, stop: int) -> int:
    """The first day that a source has yet to deliver, or else `stop`.

    Days with no usual traffic are skipped.
    """
    days = range(feed.full_days.stop, stop)
    return next((day for day in days if feed.due or feed.next_week[(day - days.start) % 7]), stop)
