"""The sessions that began on each day, and reading them a file at a time."""

import difflib
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import pyarrow as pa
from msgspec import Struct

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import NAME, Ints, Mask, times_of, unlist
from clickstream.errors import TroddenError, UsageError
from clickstream.event import ACCOUNT
from clickstream.sessions.session import STEP_COLUMNS, Sessions
from clickstream.slices import Filter, Split, Where, attribute_of, groups_of, nearest
from clickstream.time.calendar import day_number
from dect.moments import EVENT, event_names, matching, taking
from storage.files import File
from storage.snapshot import Snapshot
from trodden.datasets.base import Derived
from trodden.datasets.seams import known_from
from trodden.project import Project

log = logging.getLogger("trodden")


class SessionFacts(Struct, frozen=True):
    sessions: int
    steps: int  # on this day, whichever session they are of
    placed: int  # steps in these sessions, repeats included
    until: int  # no event from this instant on can change these sessions
    event_types: dict[str, int]  # the events in them that are no step
    attributes: list[str] = []  # of which any of them has a value
    step_types: list[str] = []  # of the steps that are no page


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
            "marks": pa.list_(NAME),  # for goals: see clickstream/sessions/marks.py
            "mark_values": pa.list_(pa.float64()),
        }
    ),
    facts=SessionFacts,
    version=3,
)


def session_files(snapshot: Snapshot, days: range | None = None) -> list[File]:
    """The sessions that began on these days, or on any."""
    sessions = SESSIONS.of(snapshot).items()
    return [file for name, day in sessions if days is None or day_number(name) in days for file in day.files]


def known_attributes(project: Project, snapshot: Snapshot) -> list[str]:
    """Those that the stored events were read for, and those of the sessions, which may be older."""
    stored = set(known_from(snapshot)) - {ACCOUNT}
    return sorted(stored.union(*(day.facts.attributes for day in SESSIONS.of(snapshot).values())))


def check_attributes(project: Project, snapshot: Snapshot, names: Iterable[str]) -> None:
    for name in names:
        check_current(snapshot)
        if name not in (known := known_attributes(project, snapshot)):
            if any(source.attributes.get(name) for source in project.settings.source):
                raise TroddenError(f"no log has been read for the attribute {name!r} yet: run `trodden run`")
            advice = nearest(name, known) or "; name its column in a [[source]]'s `attributes`"
            raise UsageError(f"there is no attribute {name!r}{advice}")


def check_current(snapshot: Snapshot) -> None:
    if SESSIONS.is_outdated(snapshot):
        raise TroddenError("the stored sessions are of an earlier release, and lack that: run `trodden run`")


def session_tables(
    project: Project, snapshot: Snapshot, period: range, columns: Sequence[str]
) -> Iterator[tuple[int, pa.Table]]:
    """Each file's day and its sessions that began in a period of microseconds, if it has any.

    A table lacks the column of an attribute that none of its sessions has.
    """
    if not set(columns) <= set(STEP_COLUMNS):
        check_current(snapshot)
    for name, partition in SESSIONS.of(snapshot).items():
        day = day_number(name)
        if period.start < project.calendar.start(day + 1) and project.calendar.start(day) < period.stop:
            for file in partition.files:
                table = project.store.read_table(file, list(dict.fromkeys(["start", *columns])))
                starts = times_of(table, "start")
                if (inside := (starts >= period.start) & (starts < period.stop)).any():
                    yield day, table if inside.all() else table.filter(inside)


class SessionReader:
    """Reads the sessions that meet some conditions, and notes what it has seen for the warnings."""

    def __init__(
        self, project: Project, snapshot: Snapshot, where: Where = None, split: str | None = None
    ) -> None:
        self._project, self._snapshot = project, snapshot
        self._filter, self._split = Filter(where), split
        names = [*self._filter.names, *([] if split is None else [split])]
        check_attributes(project, snapshot, names)
        self._attributes = [ATTRIBUTE + name for name in names]
        self._seen: set[str] = set()  # the steps and events in the files read so far
        self._any_began = False

    def tables(self, period: range, columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        """As `session_tables`, with the attributes that are asked about."""
        wanted = [*columns, *self._attributes]
        for day, table in session_tables(self._project, self._snapshot, period, wanted):
            self._any_began = True
            if "events" in columns:
                self._seen.update(unlist(table["steps"])[1].dictionary.to_pylist())
                self._seen.update(event_names(unlist(table["events"])[1].dictionary).to_pylist())
            if (chosen := self._filter.meeting(table)).any():
                yield day, table if chosen.all() else table.filter(chosen)

    def during(
        self, period: range, split: Split | None = None, columns: Sequence[str] = ()
    ) -> Iterator[tuple[Sessions, Ints]]:
        """The sessions of a file at a time, with the group of each. Without a split, that is 0."""
        for _, table in self.tables(period, [*STEP_COLUMNS, *columns]):
            yield Sessions.from_table(table), groups_of(table, split)

    def split(self, periods: Iterable[range], is_about: Callable[[pa.StringArray], Mask]) -> Split | None:
        """The split that was asked for, if any: the commonest values of the sessions `taking` those steps."""
        if (name := self._split) is None:
            return None
        tables = (table for period in periods for _, table in self.tables(period, STEP_COLUMNS))
        return Split.of(name, (attribute_of(table, name).filter(taking(table, is_about)) for table in tables))

    def warn(self, steps: Collection[str] = (), patterns: Collection[str] = ()) -> None:
        """Of whatever was asked for and has not been seen."""
        if not self._any_began:
            log.warning("no session began in that period")
            return
        warn_of_unseen(steps, self._seen, patterns)
        for miss in self._filter.misses():
            log.warning("no session has %s", miss)


def warn_of_unseen(
    steps: Collection[str], seen: Collection[str], patterns: Collection[str] = (), unit: str = "session"
) -> None:
    """A misspelt step gives a true but useless answer, so name the nearest ones."""
    names = pa.array(sorted(seen), pa.string())
    for step in dict.fromkeys(steps):
        if not matching(names, step, step in patterns).any():
            as_event = [EVENT + step] if EVENT + step in seen else []
            close = ", ".join(map(repr, as_event or difflib.get_close_matches(step, names.to_pylist(), 3)))
            log.warning("no %s has %r%s", unit, step, close and f"; nearest: {close}")
