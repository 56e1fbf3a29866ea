"""Job: a census of users and converters, which sets the rates of sampling."""

from collections.abc import Iterator
from functools import reduce
from operator import add

from msgspec import Struct

from modules.builtin import Feature
from mr.inputs.cohort import Cohort
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.profiles import Covering
from targeting.examples.census import Census
from targeting.examples.diagnosis import no_match
from targeting.examples.labels import Goal
from targeting.examples.subjects import Subject


class CensusSpec(Struct, frozen=True):
    cohort: Cohort
    first_date: int
    goals: list[Goal]


class Counted(Struct, frozen=True):
    census: Census
    unmatched: dict[str, str]  # an action as it prints, and the nearest names


class _Tally(Struct, frozen=True):
    census: Census
    names: set[Feature]  # among which to look for a misspelt one


class CountConverters(Job[CensusSpec, Covering, Counted]):
    def mapper(self, _: None, part: Covering) -> Iterator[tuple[int, Block]]:
        spec, censuses, names = self.spec, [], set()
        named = {Subject.of(action).types[0] for goal in spec.goals for action in goal.actions}
        for activity in spec.cohort.read(self.store, part):
            censuses.append(Census.of(activity, spec.cohort.timeline, spec.first_date, spec.goals))
            names |= {(kind, name if kind in named else "") for kind, name in activity.features.columns}
        if censuses:
            yield 0, note(_Tally(reduce(add, censuses), names))

    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Counted]]:
        censuses, names = [], set()
        for block in blocks:
            tally = read_note(block, _Tally)
            censuses.append(tally.census)
            names |= tally.names
        census = reduce(add, censuses)
        unmatched = dict.fromkeys(
            action
            for goal, counts in zip(self.spec.goals, census.goals, strict=True)
            for action, matches in zip(goal.actions, counts.matches, strict=True)
            if not matches
        )
        yield None, Counted(census, {str(action): no_match(action, names) for action in unmatched})


if __name__ == "__main__":
    CountConverters.run()
