"""Job: what came of the published segments whose horizons have passed.

Mappers read a day of events for who converted, or a part of the profiles for how many of all ranked users
did. A campaign's reducer stores these outcomes, and sets all its segments against theirs.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import times_of
from clickstream.identity.people import People
from clickstream.naming.rules import Naming
from clickstream.time.calendar import Calendar
from modules.host import Chain, Host
from mr.inputs.events import EventTask
from mr.inputs.people import read_by_person
from mr.inputs.segments import Salvage
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from profiles.daily import tally as tally_events
from profiles.daily import without_duplicates
from storage.files import File
from storage.people import Links
from storage.profiles import Covering
from targeting.examples.activity import in_blocks
from targeting.results.arms import unlinked
from targeting.results.base_rates import base_rates
from targeting.results.conversions import CONVERSIONS, by_user, conversions
from targeting.results.records import BaseRate, Forecast, Result
from targeting.results.tally import JudgedDay, tally

_WAKING = -(1 << 62)  # the order of a block that is of no day


class Outcome(Struct, frozen=True):
    converters: File
    base: BaseRate


class Publication(Struct, frozen=True):
    forecast: Forecast
    chosen: File
    outcome: Outcome | None  # None where it is to be found tonight


class JudgeSpec(Struct, frozen=True):
    chain: Chain
    naming: Naming
    timezone: str
    links: Links | None
    campaigns: list[list[Publication]]  # each one's, by day

    @property
    def open(self) -> list[tuple[int, Forecast]]:
        """The forecasts that need an outcome, each with the position of its campaign."""
        return [
            (number, each.forecast)
            for number, published in enumerate(self.campaigns)
            for each in published
            if each.outcome is None
        ]


class JudgeTask(Struct, frozen=True, omit_defaults=True):
    """A day's events or a part of the profiles. With neither, it wakes every reducer."""

    day: int = 0
    events: EventTask = []
    profiles: Covering | None = None


class Judged(Struct, frozen=True):
    campaign: str
    outcomes: dict[int, Outcome]  # the new ones, by day
    file: File  # a line for each result
    latest: list[Result]  # the last day's, and that of all days
    lost: list[str]  # the segments that could not be read


class JudgeSegments(Job[JudgeSpec, JudgeTask, Judged]):
    def mapper(self, _: None, task: JudgeTask) -> Iterator[tuple[int, Block]]:
        if task.events:
            yield from self._converters(task.day, task.events)
        elif task.profiles:
            numbers, forecasts = zip(*self.spec.open, strict=True)
            blocks = in_blocks(task.profiles.lines(self.store), Host(self.spec.chain))
            for number, forecast, base in zip(numbers, forecasts, base_rates(blocks, forecasts), strict=True):
                yield number, note(base, forecast.day)
        else:
            yield from ((number, Block(_WAKING, pa.table({}))) for number in range(len(self.spec.campaigns)))

    def reducer(self, number: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Judged]]:
        published, salvage = self.spec.campaigns[number], Salvage(self.store)
        by_day = groupby(blocks, lambda block: block.order)
        outcomes = {day: self._outcome(some) for day, some in by_day if day != _WAKING}
        # No block comes for a day with no data in its whole span.
        unseen = {each.forecast.day for each in published if not each.outcome} - outcomes.keys()
        outcomes |= {day: self._outcome(iter(())) for day in unseen}
        days = (
            JudgedDay(each.forecast, chosen, self.store.read_table(outcome.converters), outcome.base.rate)
            for each in published
            if (chosen := salvage.read(each.chosen)) is not None
            for outcome in [each.outcome or outcomes[each.forecast.day]]
        )
        results = list(tally(days, self._people.heirs if self._people else unlinked))
        file = self.store.write_lines("results", map(msgspec.json.encode, results))
        yield None, Judged(published[0].forecast.campaign, outcomes, file, results[-2:], salvage.lost)

    @cached_property
    def _people(self) -> People | None:
        return self.spec.links.read(self.store) if self.spec.links else None

    def _converters(self, day: int, files: EventTask) -> Iterator[tuple[int, Block]]:
        waiting = defaultdict(list)
        for number, forecast in self.spec.open:
            if forecast.question and day in forecast.window:
                waiting[forecast.question.conversion].append((number, forecast.day))
        types, calendar, tallies = pa.array({each.type for each in waiting}), Calendar(self.spec.timezone), []
        for file in files:
            events = read_by_person(self.store, [file], self.spec.naming, self._people)
            events = events.filter(pc.is_in(events["type"].cast(pa.string()), types))
            tallies.append(tally_events(events.filter(calendar.days(times_of(events)) == day)))
        events = without_duplicates(pa.concat_tables(tallies, promote_options="default").combine_chunks())
        if not len(events):
            return
        found = conversions(events, list(waiting), Host(self.spec.chain))
        for wanted, rows in zip(waiting.values(), map(by_user, found), strict=True):
            yield from ((number, Block(scored_day, rows)) for number, scored_day in wanted)

    def _outcome(self, blocks: Iterator[Block]) -> Outcome:
        base, rows = BaseRate(), [CONVERSIONS.empty_table()]
        for block in blocks:
            if block.table.schema == CONVERSIONS:
                rows.append(block.table)
            else:
                base += read_note(block, BaseRate)
        return Outcome(self.store.write_table("outcomes", by_user(pa.concat_tables(rows))), base)


if __name__ == "__main__":
    JudgeSegments.run()
