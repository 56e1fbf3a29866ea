"""Where in time the stored events lie."""

from collections import defaultdict
from collections.abc import Iterable

from clickstream.time.calendar import Calendar
from storage.files import fingerprint
from storage.ledger import EventFile

_FAR_DAYS = 7
_STRAY_SHARE = 0.01


class EventIndex:
    def __init__(self, files: Iterable[EventFile], calendar: Calendar) -> None:
        self._calendar = calendar
        self._by_day: dict[int, list[EventFile]] = defaultdict(list)
        for each in files:
            # A file lies within one day, or two if the time zone has changed since it was written.
            for day in calendar.days_between(each.file.first, each.file.last):
                self._by_day[day].append(each)

    @property
    def days(self) -> list[int]:
        return sorted(self._by_day)

    def on(self, days: Iterable[int]) -> list[EventFile]:
        return list(dict.fromkeys(each for day in days for each in self._by_day.get(day, ())))

    def between(self, start: int, stop: int) -> list[EventFile]:
        nearby = self.on(self._calendar.days_between(start, stop - 1))
        return [each for each in nearby if each.file.first < stop and each.file.last >= start]

    def rows(self, day: int) -> int:
        return sum(each.file.rows for each in self.on([day]))

    def missing_days(self) -> list[int]:
        days = self.days
        return [day for day in range(days[0], days[-1]) if day not in self._by_day] if days else []

    def stray_days(self) -> list[int]:
        """The newest days, if they stand far after all others and hold next to nothing: one bad clock."""
        days = self.days
        total, after, stray = sum(map(self.rows, days)), 0, len(days)
        for position in range(len(days) - 1, 0, -1):
            after += self.rows(days[position])
            if after > max(1, _STRAY_SHARE * total) and position < len(days) - 1:
                break
            if days[position] - days[position - 1] > _FAR_DAYS:
                stray = position
        # Where they are most of the events, it is the older days that had the bad clock.
        return days[stray:] if 2 * sum(map(self.rows, days[stray:])) <= total else []


def events_fingerprint(files: Iterable[EventFile], *settings: object) -> str:
    return fingerprint(sorted((each.log, each.file.checksum) for each in files), *settings)
