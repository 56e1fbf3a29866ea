"""The sessions that began on each day, and reading them a file at a time."""

import difflib
import logging
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import NAME, times_of
from clickstream.sessions.session import Sessions
from clickstream.time.calendar import day_number
from dect.moments import EVENT
from storage.files import File
from storage.snapshot import Snapshot
from trodden.datasets.base import Derived
from trodden.project import Project

log = logging.getLogger("trodden")


class SessionFacts(Struct, frozen=True):
    sessions: int
    steps: int  # on this day, whichever session they are of
    placed: int  # steps in these sessions, repeats included
    until: int  # no event from this instant on can change these sessions
    event_types: dict[str, int]  # the events in them that are no step
    attributes: list[str] = []  # of which any of them has a value


SESSIONS = Derived(
    name="sessions",
    stage="sessions",
    schema=pa.schema(
        {
            "start": pa.timestamp("us", "UTC"),
            "steps": pa.list_(NAME),
            "events": pa.list_(NAME),  # the types of the other events
            "event_steps": pa.list_(pa.int32()),  # the step that each of those belongs to
            "user": NAME,
            "end": pa.timestamp("us", "UTC"),
            "step_times": pa.list_(pa.int64()),  # in microseconds since the start
            "event_times": pa.list_(pa.int64()),
        }
    ),
    facts=SessionFacts,
    version=2,
)


def session_files(snapshot: Snapshot, days: range | None = None) -> list[File]:
    """The sessions that began on these days, or on any."""
    sessions = SESSIONS.of(snapshot).items()
    return [file for name, day in sessions if days is None or day_number(name) in days for file in day.files]


@dataclass
class SessionReader:
    project: Project
    snapshot: Snapshot
    seen: set[str] = field(default_factory=set)  # the steps and events in the files read so far

    def during(self, period: range) -> Iterator[Sessions]:
        """The sessions that began in a period of microseconds."""
        calendar = self.project.calendar
        for day in map(day_number, SESSIONS.of(self.snapshot)):
            if calendar.start(day + 1) <= period.start or period.stop <= calendar.start(day):
                continue
            for file in session_files(self.snapshot, range(day, day + 1)):
                table = self.project.store.read_table(file)
                starts = times_of(table, "start")
                if (inside := (starts >= period.start) & (starts < period.stop)).any():
                    sessions = Sessions.from_table(table if inside.all() else table.filter(inside))
                    self.seen.update(sessions.names.to_pylist())
                    self.seen.update(EVENT + kind for kind in sessions.event_types.to_pylist())
                    yield sessions

    def warn_of_unseen(self, steps: Collection[str]) -> None:
        if self.seen:
            warn_of_unseen([step for step in steps if step != f"{EVENT}page"], self.seen)
        else:
            log.warning("no session began in that period")


def warn_of_unseen(steps: Collection[str], seen: Collection[str]) -> None:
    """A misspelt step gives a true but useless answer, so name the nearest ones."""
    for step in dict.fromkeys(steps):
        if step not in seen:
            as_event = [EVENT + step] if EVENT + step in seen else []
            nearest = ", ".join(map(repr, as_event or difflib.get_close_matches(step, sorted(seen), 3)))
            log.warning("no session has %r%s", step, nearest and f"; nearest: {nearest}")
