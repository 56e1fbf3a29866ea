"""Job: daily profiles from events, and weekly and monthly ones rolled on (user modelling, section 4.2).

Reducer k gets the same users every night, so it reads last night's part k itself, and the month never
crosses the shuffle.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import encode, split_by, times_of
from clickstream.naming.rules import Naming
from clickstream.time.calendar import Calendar, day_name
from mr.inputs.events import EventTask, read_events
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from profiles.codec import count_days
from profiles.daily import daily_profiles, tally
from profiles.hashing import parts_of
from profiles.rolling import roll
from profiles.settings import Period
from storage.files import File

_LINES_AT_ONCE = 1024


class Roll(Struct, frozen=True):
    period: Period
    day: int
    previous: tuple[File, ...]
    leaving: list[int]
    entering: list[int]


class ProfileSpec(Struct, frozen=True):
    naming: Naming
    timezone: str
    partitions: int
    days: frozenset[int]  # whose daily profiles are to be made
    rolls: list[Roll]
    stored: dict[int, tuple[File, ...]]  # the other daily profiles that enter a roll


class Profiled(Struct, frozen=True):
    period: Period
    day: int
    file: File
    density: dict[int, int] = {}  # how many monthly profiles have each number of days


class RollProfiles(Job[ProfileSpec, EventTask, Profiled]):
    """An empty task wakes every reducer, since days must also leave a part where nobody was seen."""

    def mapper(self, _: None, task: EventTask) -> Iterator[tuple[int, Block]]:
        if not task:
            yield from ((part, Block(0, pa.table({}))) for part in range(self.spec.partitions))
            return
        events = read_events(self.store, task, self.spec.naming)
        for day, rows in split_by(events, Calendar(self.spec.timezone).days(times_of(events))):
            if day in self.spec.days:
                tallies = tally(rows)
                users, names = encode(tallies["user"])
                for part, block in split_by(tallies, parts_of(names, self.spec.partitions)[users]):
                    yield part, Block(day, block)

    def reducer(self, part: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Profiled]]:
        dailies = {
            day: file for day, files in self.spec.stored.items() for file in files if file.shard == part
        }
        for day, found in groupby((block for block in blocks if len(block.table)), lambda block: block.order):
            tallies = pa.concat_tables((block.table for block in found), promote_options="default")
            lines = daily_profiles(day_name(day), tallies)
            dailies[day] = self._write("daily", day, part, lines)
            yield None, Profiled("daily", day, dailies[day])

        for plan in self.spec.rolls:
            lines_before = (self.store.read_lines(file) for file in plan.previous if file.shard == part)
            entering = [self.store.read_lines(dailies[day]) for day in plan.entering if day in dailies]
            rolled = roll(chain.from_iterable(lines_before), set(map(day_name, plan.leaving)), entering)
            density = Counter[int]()
            if plan.period == "monthly":
                rolled = chain.from_iterable(_measured(rolled, density))
            if first := next(rolled, None):
                file = self._write(plan.period, plan.day, part, chain([first], rolled))
                yield None, Profiled(plan.period, plan.day, file, density)

    def _write(self, period: Period, day: int, part: int, lines: Iterable[bytes]) -> File:
        return self.store.write_lines(f"{period}-profiles/day={day_name(day)}", lines, shard=part)


def _measured(lines: Iterator[bytes], density: Counter[int]) -> Iterator[list[bytes]]:
    while some := list(islice(lines, _LINES_AT_ONCE)):
        density.update(count_days(some))
        yield some


if __name__ == "__main__":
    RollProfiles.run()
