"""Question: the arms of a test, by person.

It reads events, since an arm may be logged on any of them, and an order may be in no session. Mappers give
a row for each person and for each part of an order. The answer has a row for each arm and reducer.
"""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import ClassVar

import msgspec
import numpy as np
import pyarrow as pa

from clickstream.actions import Action
from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import encoded, times_of
from clickstream.channels.settings import ChannelRules
from clickstream.event import ORDER, concat_events
from clickstream.naming.rules import Naming
from clickstream.orders.grouping import as_orders, counted
from clickstream.slices import attribute_of
from clickstream.time.calendar import Calendar
from clickstream.time.lengths import NEVER
from metrics.trials.people import PEOPLE, arms_of, merged, people_of, with_chosen
from metrics.trials.readout import MOST_ARMS, ArmMembers
from mr.inputs.left_out import without_left_out
from mr.questions.base import Mapper, Question, added_up
from mr.questions.journeys import JourneyTask, as_their_sessions
from mr.questions.sessions import SessionTask
from mr.questions.watch import Watch
from storage.files import File
from storage.people import Links, StoredPeople
from storage.store import Store

_PARTS = pa.schema(
    {
        **dict.fromkeys(("user", ORDER, "session", "item", "category"), pa.string()),
        "time": pa.timestamp("us", "UTC"),
        "value": pa.float64(),
        **dict.fromkeys(("log", "line"), pa.int64()),
    }
)


class CountArms(Question[JourneyTask], frozen=True, kw_only=True):
    is_by_user: ClassVar[bool] = True

    attribute: str
    start: int  # of the test. Earlier events serve only as a measure of pre-test behaviour
    goal: Action
    timezone: str
    naming: Naming
    channels: ChannelRules
    links: Links | None
    left_out: list[File]

    def mapper(self, store: Store) -> Mapper[JourneyTask]:
        return partial(self._map, store, self.links.open(store) if self.links else None)

    def reduce(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        parts = []

        def only_people() -> Iterator[pa.Table]:
            for table in tables:
                if table.schema == PEOPLE:
                    yield table
                else:
                    parts.append(table)

        for people in added_up(only_people(), merged):
            rows = concat_events([_PARTS.empty_table(), *parts]).combine_chunks()
            orders = as_orders(rows, encoded(rows["user"]), by_id=True)
            arms = arms_of(people.filter(people["chosen"]), orders, Calendar(self.timezone))
            for name, arm, switched in islice(arms, MOST_ARMS + 1):
                yield pa.table({"arm": [name], "json": [msgspec.json.encode(ArmMembers(arm, switched))]})

    def _map(
        self, store: Store, people: StoredPeople | None, task: JourneyTask, watch: Watch
    ) -> Iterator[pa.Table]:
        def persons(events: pa.Table) -> pa.DictionaryArray:
            return people.of(events) if people else encoded(events["user"])

        for period, sessions in task.stretches:
            if (events := period.read(store, self.naming)) is None:
                continue
            events = without_left_out(store, events, self.left_out)
            if not len(events := events.filter(events["user"].is_valid()).combine_chunks()):
                continue
            yield self._people(store, events, persons(events), sessions, watch)
            if len(rows := counted(events, self.goal)):
                yield _parts(rows, persons(rows))

    def _people(
        self, store: Store, events: pa.Table, persons: pa.DictionaryArray, sessions: SessionTask, watch: Watch
    ) -> pa.Table:
        """Conditions apply to the session in which a person entered, since the arm may affect later ones."""
        holders = events
        if self.attribute in self.channels.worked_out:
            holders = as_their_sessions(store, events, sessions, [self.attribute], self.channels)
        arms = attribute_of(holders, self.attribute)
        people, firsts = people_of(persons, times_of(events), arms, self.start)
        chosen = people["entered"].to_numpy() < NEVER
        if watch.filter.names and len(rows := firsts[chosen]):
            found = as_their_sessions(store, events.take(rows), sessions, watch.filter.names, self.channels)
            others = [name for name in found.column_names if name != ATTRIBUTE + self.attribute]
            found = found.select(others).append_column(ATTRIBUTE + self.attribute, arms.take(rows))
            chosen[np.flatnonzero(chosen)] = watch.meeting(found)
        return with_chosen(people, chosen)


def read_arms(tables: Iterator[pa.Table]) -> dict[str, ArmMembers]:
    """The sum of the answer's rows."""
    arms: dict[str, ArmMembers] = {}
    for row in (row for table in tables for row in table.to_pylist()):
        arms[row["arm"]] = arms.get(row["arm"], ArmMembers()) + msgspec.json.decode(
            row["json"], type=ArmMembers
        )
    return arms


def _parts(rows: pa.Table, persons: pa.DictionaryArray) -> pa.Table:
    columns = dict(zip(rows.column_names, rows.columns, strict=True)) | {"user": persons}
    return pa.table({name: columns.get(name, pa.nulls(len(rows))) for name in _PARTS.names}).cast(_PARTS)
