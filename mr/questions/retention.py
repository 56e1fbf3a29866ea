"""Question: when people first came, and when they came back. The answer is in `metrics.retention`'s sums.

A step is looked for in the events, so that one outside any session counts, such as an order from a till.
"""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

import numpy as np
import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import NAME, Ints, Mask, decode, encode, encoded, times_of
from clickstream.event import concat_events
from clickstream.naming.rules import Naming
from clickstream.sessions.session import USER_COLUMNS
from clickstream.sessions.timeline import step_names
from clickstream.slices import attribute_of
from clickstream.time.lengths import NEVER
from dect.moments import matching
from metrics.histories import on_day
from metrics.orders import with_sessions
from metrics.periods import period_of
from metrics.retention import KEYS, cohort_sums, moments
from metrics.sums import added
from mr.inputs.event_periods import EventPeriod
from mr.inputs.left_out import without_left_out
from mr.questions.base import Mapper, Question, added_up
from mr.questions.sessions import SessionTask, attribute_columns
from mr.questions.watch import Watch
from storage.files import File
from storage.people import Links, StoredPeople
from storage.store import Store


class PartOfDay(Struct, frozen=True):
    """Some sessions, or else some events with the sessions that they may be in."""

    day: int
    sessions: SessionTask
    events: EventPeriod | None = None

    @property
    def rows(self) -> int:
        if self.events:
            return sum(each.file.rows for each in self.events.files)
        return sum(file.rows for _, file in self.sessions.files)


class CohortTask(Struct, frozen=True, tag=True):
    parts: list[PartOfDay]


class FollowCohorts(Question[CohortTask], frozen=True, kw_only=True):
    is_by_user: ClassVar[bool] = True

    first: str | None  # a step, or None for any session
    then: str | None
    edges: list[int]  # of the periods
    entering: tuple[int, int]  # the start and the exclusive end of the time in which a cohort enters
    split: str | None
    naming: Naming
    links: Links | None
    left_out: list[File]

    def mapper(self, store: Store) -> Mapper[CohortTask]:
        return partial(self._map, store, self.links.open(store) if self.links else None)

    def reduce(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return added_up(cohort_sums(tables), partial(added, keys=KEYS))

    def _map(
        self, store: Store, people: StoredPeople | None, task: CohortTask, watch: Watch
    ) -> Iterator[pa.Table]:
        for part in task.parts:
            read = self._of_events if part.events else self._of_sessions
            for rows in read(store, people, part, watch):
                yield on_day(part.day, rows)

    def _of_sessions(
        self, store: Store, people: StoredPeople | None, part: PartOfDay, watch: Watch
    ) -> Iterator[pa.Table]:
        for _, table in part.sessions.tables(store, ["user", *attribute_columns(self._attributes(watch))]):
            sessions = table.filter(table["user"].is_valid()).combine_chunks()
            starts, devices = times_of(sessions, "start"), encoded(sessions["user"])
            watch.any_read |= len(sessions) > 0
            enters = np.full(len(sessions), self.first is None)
            # The session that begins with the first step is no return.
            returned = np.where(self.then is None, starts - (self.first is not None), -NEVER)
            persons = people.at(devices, starts) if people else devices
            yield self._moments(sessions, persons, starts, enters, returned, watch)

    def _of_events(
        self, store: Store, people: StoredPeople | None, part: PartOfDay, watch: Watch
    ) -> Iterator[pa.Table]:
        if not part.events or (events := part.events.read(store, self.naming)) is None:
            return
        events = without_left_out(store, events, self.left_out)
        events = events.filter(events["user"].is_valid()).combine_chunks()
        steps, names = encode(decode(*step_names(events)))
        watch.any_read |= len(events) > 0
        watch.note_names(names)
        enters, returns = (self._fits(names, step)[steps] for step in (self.first, self.then))
        if not len(rows := np.flatnonzero(enters | returns)):
            return
        events, enters, returns = events.take(rows), enters[rows], returns[rows]
        times, persons = times_of(events), people.of(events) if people else encoded(events["user"])
        if self.first is not None and (attributes := self._attributes(watch)):
            tables = part.sessions.tables(store, [*USER_COLUMNS, *attribute_columns(attributes)])
            held = [table for _, table in tables]
            events = with_sessions(events, concat_events(held).combine_chunks() if held else None, attributes)
        # An event that is the first step does not also count as a return.
        yield self._moments(events, persons, times, enters, np.where(returns, times - enters, -NEVER), watch)

    def _moments(
        self,
        rows: pa.Table,
        persons: pa.DictionaryArray,
        times: Ints,
        enters: Mask,
        returned: Ints,
        watch: Watch,
    ) -> pa.Table:
        chosen = enters & (times >= self.entering[0]) & (times < self.entering[1])
        if chosen.any():
            chosen &= watch.meeting(rows)
        values = pa.nulls(len(rows), NAME) if self.split is None else attribute_of(rows, self.split)
        entered = np.where(enters, times, NEVER)
        return moments(persons, period_of(self.edges, times), entered, returned, chosen, values)

    def _attributes(self, watch: Watch) -> list[str]:
        return list(dict.fromkeys([*watch.filter.names, *([] if self.split is None else [self.split])]))

    def _fits(self, names: pa.StringArray, step: str | None) -> Mask:
        if step is None:
            return np.zeros(len(names), np.bool_)
        return matching(names, step, step in self.terms.patterns)
