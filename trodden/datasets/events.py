"""The events as they were logged, whose manifest is the ledger, and where in time they lie."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from clickstream import event
from clickstream.time.calendar import Calendar
from storage.files import File, fingerprint
from storage.ledger import EventFile, Forgotten, Ledger
from storage.snapshot import Snapshot
from trodden.datasets.base import Dataset, Purge

_FAR_DAYS = 7
_STRAY_SHARE = 0.01


class Events(Dataset[Ledger]):
    kind = "source"

    @property
    def content_type(self) -> type[Ledger]:
        return Ledger

    def files(self, snapshot: Snapshot) -> Iterator[File]:
        return (file for piece in self.of(snapshot).pieces() for file in (*piece.events, *piece.rejects))

    def purge(self, snapshot: Snapshot, purge: Purge) -> Snapshot:
        from mr.jobs.purge_events import PurgeEvents, PurgeSpec
        from mr.runtime.bundles import bundles

        ledger, horizon = self.of(snapshot).copy(), purge.horizon
        files = [
            file
            for piece in ledger.pieces()
            for file in piece.events
            if purge.forgotten or (horizon is not None and file.first < horizon)
        ]
        spec, tasks = (
            PurgeSpec(purge.forgotten or Forgotten(), horizon),
            bundles(files, lambda file: file.rows),
        )
        by_path = {each.path: each for each in purge.runner.run(PurgeEvents, purge.store, spec, tasks)}
        for piece in ledger.pieces():
            changed = [by_path[file.path] for file in piece.events if file.path in by_path]
            dropped = sum((Counter(result.dropped) for result in changed), Counter[str]())
            piece.events = [file for file in piece.events if file.path not in by_path]
            piece.events += [result.remains for result in changed if result.remains]
            piece.kept -= dropped.total()
            piece.filtered = dict(Counter(piece.filtered) + dropped)
        if purge.forgotten:
            matched = ledger.forgotten.matched.union(*(each.matched for each in by_path.values()))
            ledger.forgotten = replace(purge.forgotten, matched=matched)
        ledger.horizon = max((each for each in (horizon, ledger.horizon) if each is not None), default=None)
        return self.put(snapshot, ledger)


EVENTS = Events(name="events", schema=event.EVENTS)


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
