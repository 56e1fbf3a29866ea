"""What the snapshot alone tells of the stored sessions, digests and windows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from clickstream.time.calendar import Batches, day_name, day_number
from dect.windows import whole_windows
from storage.files import File
from storage.snapshot import Snapshot

ALL = "all"  # the one partition of a dataset that is not cut by day


def shard_count(snapshot: Snapshot) -> int:
    """How many shards the digests, windows and tree have; 0 if there are none."""
    return next((int(day.facts["shards"]) for day in snapshot.dataset("digests").values()), 0)


def sessions_by_batch(snapshot: Snapshot) -> dict[int, int]:
    """The batches with any session, ascending."""
    sessions = Counter[int]()
    for day in snapshot.dataset("digests").values():
        sessions.update({int(batch): count for batch, count in day.facts["sessions"].items()})
    return dict(sorted(sessions.items()))


def batch_range(snapshot: Snapshot) -> range:
    """From the first batch with a session to the last."""
    days = list(snapshot.dataset("digests").values())
    if not days:
        return range(0)
    return range(min(map(int, days[0].facts["sessions"])), max(map(int, days[-1].facts["sessions"])) + 1)


def digests_of(snapshot: Snapshot, batches: Batches, wanted: range) -> list[File]:
    """The files, of all shards, that may hold these batches. A batch across midnight is in several."""
    digests = snapshot.dataset("digests")
    names = map(day_name, batches.days(wanted)) if wanted else ()
    return [file for name in names if name in digests for file in digests[name].files]


def tree_files(snapshot: Snapshot) -> tuple[File, ...]:
    """The kept paths with their totals: a file for each shard."""
    return snapshot.dataset("tree")[ALL].files if snapshot.dataset("tree") else ()


@dataclass(frozen=True)
class DayOfWindows:
    """A day owns the batches that begin on it, and the whole windows that end with those."""

    day: int
    batches: range
    windows: range


def days_of_windows(snapshot: Snapshot, batches: Batches, width: int) -> Iterator[DayOfWindows]:
    """Every day that owns a batch of the data, whether that batch has sessions or not."""
    span, calendar = batch_range(snapshot), batches.calendar
    if not span:
        return
    whole = whole_windows(span, width)
    first = span.start
    for day in calendar.days_between(batches.start(span.start), batches.start(span[-1])):
        stop = min(batches.first_from(calendar.start(day + 1)), span.stop)
        if stop > first:
            windows = range(max(first - width + 1, whole.start), max(stop - width + 1, whole.start))
            yield DayOfWindows(day, range(first, stop), windows)
        first = stop


def session_files(snapshot: Snapshot, days: range | None = None) -> list[File]:
    """The sessions that began on these days, or on any."""
    sessions = snapshot.dataset("sessions").items()
    return [file for name, day in sessions if days is None or day_number(name) in days for file in day.files]
