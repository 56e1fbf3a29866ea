"""Job: the profiles that persons had on the target days, for those whom later sign-ins have changed.

A device's versions go to the part of the account that it became, where its conversions are.
"""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import Ints, Mask, changes, compact, deal_out, decode, encode, places_among, times_of
from clickstream.identity.people import People
from clickstream.identity.versions import Versions
from clickstream.naming.pages import name_events
from clickstream.naming.rules import Naming
from clickstream.time.calendar import Calendar
from mr.inputs.events import during
from mr.inputs.left_out import without_left_out
from mr.inputs.people import read_sifted, with_persons
from mr.inputs.sessions import ProfileTask, SessionFiles
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from profiles.columns import by_hash
from profiles.daily import DailyProfiles
from profiles.hashing import parts_of
from profiles.past import EARLIEST, settled_rows, version_rows
from profiles.sessions import is_outlines, outlines
from profiles.tally import tally
from storage.files import File
from storage.people import Links, StoredPeople
from storage.store import Store


class RewindSpec(Struct, frozen=True):
    links: Links
    naming: Naming
    timezone: str
    partitions: int
    first_day: int  # of the profiles
    last_day: int
    targets: list[int]  # ascending
    left_out: list[File]

    def may_have_versions(self, store: Store) -> bool:
        people = self.links.open(store).everybody
        return people is None or len(self.placed(people).names) > 0

    def placed(self, people: People) -> "Placed":
        return _placed(people, tuple(map(Calendar(self.timezone).start, self.targets)), self.partitions)


class RewindProfiles(Job[RewindSpec, ProfileTask, File]):
    """Until they are written, profiles have their version's name as their user.

    An empty task sends a block to every part, so that every reducer runs.
    """

    def mapper(self, _: None, task: ProfileTask) -> Iterator[tuple[int, Block]]:
        spec, calendar = self.spec, Calendar(self.spec.timezone)
        if not task:
            yield from ((part, Block(0, pa.table({}))) for part in range(spec.partitions))
            return
        if isinstance(task, SessionFiles):
            sessions = task.read(self.store, self._may_hold)
            people = self._people.around_users_of(sessions["user"])
            placed = spec.placed(people)
            tallies = outlines(placed.by_version(people.with_own_accounts(sessions)), calendar)
        else:
            events = read_sifted(self.store, task, self._may_hold)
            events = during(events, calendar.start(spec.first_day), calendar.start(spec.last_day + 1))
            placed = spec.placed(self._people.around_users_of(events["user"]))
            events = placed.by_version(without_left_out(self.store, events, spec.left_out))
            events = name_events(compact(events), spec.naming)
            tallies = tally(events, calendar.days(times_of(events)))
        parts = placed.successor_parts[placed.numbers(tallies["user"])]
        yield from ((part, Block(0, block)) for part, block in deal_out(tallies, parts))

    def reducer(self, part: int, blocks: Iterator[Block]) -> Iterator[tuple[None, File]]:
        spec, tables = self.spec, []
        people = self._people.around_those(lambda names: parts_of(names, spec.partitions) == part)
        placed = spec.placed(people)
        versions = placed.versions
        untils = np.array(spec.targets, np.int64)[versions.positions]
        afters = np.where(placed.is_first, EARLIEST, np.roll(untils, 1))
        tallies = [block.table for block in blocks if len(block.table)]
        if not all(map(is_outlines, tallies)):
            made = DailyProfiles(tallies)
            columns = made.columns()
            numbers = placed.numbers(columns["user"])
            persons, successors = versions.persons.take(numbers), versions.successors.take(numbers)
            tables.append(
                version_rows(columns, made.days, persons, successors, afters[numbers], untils[numbers])
            )
        lasts = np.flatnonzero(np.roll(placed.is_first, -1) & (placed.own_parts == part))
        past = by_hash([*tables, settled_rows(versions.persons.take(lasts), untils[lasts])])
        if len(past):
            yield None, self.store.write_arrow("past-profiles", past, shard=part)

    def _may_hold(self, events: pa.Table) -> Mask:
        return self.spec.placed(self._people.around_users_of(events["user"])).versions.may_hold(events)

    @cached_property
    def _people(self) -> StoredPeople:
        return self.spec.links.open(self.store)


class Placed(NamedTuple):
    versions: Versions
    names: pa.StringArray  # the same in every task, unlike the versions' numbers
    own_parts: Ints
    successor_parts: Ints
    is_first: Mask  # of its person

    def by_version(self, events: pa.Table) -> pa.Table:
        rows, numbers = map(np.concatenate, zip(*self.versions.events(events), strict=True))
        return with_persons(events.take(rows), decode(numbers, self.names))

    def numbers(self, names: pa.ChunkedArray) -> Ints:
        codes, distinct = encode(names)
        return places_among(distinct, self.names)[codes]


@lru_cache(maxsize=1)  # for a process's other tasks
def _placed(people: People, instants: tuple[int, ...], partitions: int) -> Placed:
    versions = Versions(people, np.array(instants))
    names = pc.binary_join_element_wise(pa.array(versions.positions).cast(pa.string()), versions.persons, " ")
    own, successors = (parts_of(each, partitions) for each in (versions.persons, versions.successors))
    return Placed(versions, names, own, successors, changes(encode(versions.persons)[0]))


if __name__ == "__main__":
    RewindProfiles.run()
