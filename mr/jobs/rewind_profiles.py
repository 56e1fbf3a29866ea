"""Job: the profiles that persons had on the target days, for those whom later sign-ins have changed.

A device's versions go to the part of the account that it became, where its conversions are.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import Ints, compact, encode, encoded, split_by, times_of
from clickstream.event import concat_events
from clickstream.identity.versions import Versions
from clickstream.naming.pages import name_events
from clickstream.naming.rules import Naming
from clickstream.time.calendar import Calendar, day_name
from mr.inputs.events import EventTask, during
from mr.inputs.people import among, read_logged, with_persons
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from profiles import codec
from profiles.daily import daily_profiles, tally
from profiles.hashing import parts_of
from profiles.past import EARLIEST, Past, Version
from profiles.rolling import join
from storage.files import File
from storage.people import Links


class RewindSpec(Struct, frozen=True):
    links: Links
    naming: Naming
    timezone: str
    partitions: int
    first_day: int  # of the profiles
    last_day: int
    targets: list[int]  # ascending


class RewindProfiles(Job[RewindSpec, EventTask, File]):
    """Until they are written, profiles have their version's number as their user. An empty task wakes all."""

    def mapper(self, _: None, task: EventTask) -> Iterator[tuple[int, Block]]:
        spec, calendar = self.spec, Calendar(self.spec.timezone)
        if not task:
            yield from ((part, Block(0, pa.table({}))) for part in range(spec.partitions))
            return
        events = read_logged(self.store, task)
        events = compact(events.filter(among(events["user"], self._versions.devices)))
        events = during(events, calendar.start(spec.first_day), calendar.start(spec.last_day + 1))
        if not (found := list(self._versions.events(events))):
            return
        rows, versions = map(np.concatenate, zip(*found, strict=True))
        events = with_persons(events.take(rows), encoded(pa.array(versions).cast(pa.string())))
        events = name_events(compact(events), spec.naming)
        for day, some in split_by(events, calendar.days(times_of(events))):
            tallies = tally(some)
            users, numbers = encode(tallies["user"])
            for part, block in split_by(
                tallies, self._heir_parts[numbers.cast(pa.int64()).to_numpy()][users]
            ):
                yield part, Block(day, block)

    def reducer(self, part: int, blocks: Iterator[Block]) -> Iterator[tuple[None, File]]:
        days = []
        for day, found in groupby((block for block in blocks if len(block.table)), lambda block: block.order):
            days.append(daily_profiles(day_name(day), concat_events(block.table for block in found)))
        if pasts := self._pasts(part, {codec.user_key(line): line for line in join(days)}):
            yield None, self.store.write_lines("past-profiles", map(msgspec.json.encode, pasts), shard=part)

    @cached_property
    def _versions(self) -> Versions:
        starts = np.array([Calendar(self.spec.timezone).start(day) for day in self.spec.targets])
        return Versions(self.spec.links.read(self.store), starts)

    @cached_property
    def _heir_parts(self) -> Ints:
        return parts_of(self._versions.heirs, self.spec.partitions)

    def _pasts(self, part: int, profiles: dict[bytes, bytes]) -> list[Past]:
        versions, own_parts = self._versions, parts_of(self._versions.persons, self.spec.partitions)
        numbers = np.flatnonzero((own_parts == part) | (self._heir_parts == part))
        persons, heirs = (names.take(numbers).to_pylist() for names in (versions.persons, versions.heirs))
        settled: dict[str, int] = {}  # the last day on which each person here seemed otherwise than now
        inherited = defaultdict(list)
        for number, person, heir in zip(numbers.tolist(), persons, heirs, strict=True):
            until, key = self.spec.targets[versions.positions[number]], codec.line_start(str(number))
            if key in profiles:
                line = codec.line_start(person) + profiles[key].removeprefix(key)
                inherited[heir].append(Version(settled.get(person, EARLIEST), until, msgspec.Raw(line)))
            if own_parts[number] == part:
                settled[person] = until
        users = sorted({*settled, *inherited}, key=codec.line_start)
        return [Past(user, settled.get(user, EARLIEST), inherited[user]) for user in users]


if __name__ == "__main__":
    RewindProfiles.run()
