"""Which stored profiles hold a period."""

from clickstream.time.calendar import day_name, day_number
from profiles.cover import cover
from profiles.settings import Period
from storage.profiles import Covering
from storage.snapshot import Partition, Snapshot

PERIODS: tuple[Period, ...] = ("daily", "weekly", "monthly")


def dataset_of(period: Period) -> str:
    return f"{period}-profiles"


def profile_days(snapshot: Snapshot) -> list[int]:
    """The days on which any user was seen, ascending."""
    return [day_number(name) for name, day in snapshot.dataset(dataset_of("daily")).items() if day.files]


def newest(snapshot: Snapshot, period: Period) -> Partition | None:
    """The profiles dated on the last day of data."""
    return next(reversed(snapshot.dataset(dataset_of(period)).values()), None)


def covering(snapshot: Snapshot, days: range) -> Covering:
    """The fewest stored profiles that hold these days, and the days that they hold beyond."""
    stored = {
        range(day_number(name) + 1 - partition.facts.get("length", 1), day_number(name) + 1): partition
        for period in PERIODS
        for name, partition in snapshot.dataset(dataset_of(period)).items()
    }
    seen = profile_days(snapshot)
    spans = cover((day for day in seen if day in days), stored)
    beyond = [day_name(day) for day in seen if day not in days and any(day in span for span in spans)]
    return Covering([file for span in spans for file in stored[span].files], beyond)
