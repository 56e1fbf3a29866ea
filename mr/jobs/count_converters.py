"""Job: a census of users and converters, which sets the rates of sampling."""

from collections.abc import Iterator
from itertools import zip_longest
from math import ceil

from msgspec import Struct
from msgspec.structs import replace

from modules.builtin import Feature
from mr.inputs.cohort import Cohort, Part
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from profiles.columns import EVENT_SECTIONS
from targeting.examples.census import Census
from targeting.examples.diagnosis import no_match
from targeting.examples.labels import Goal
from targeting.examples.subjects import Subject
from targeting.settings import Action

_GOALS_PER_GROUP = 200


class CensusSpec(Struct, frozen=True):
    cohort: Cohort
    first_date: int
    goals: list[Goal]

    @property
    def groups(self) -> int:
        """Goals are dealt to them in turn."""
        return ceil(len(self.goals) / _GOALS_PER_GROUP)


class Counted(Struct, frozen=True):
    group: int
    census: Census  # of that group's goals
    unmatched: dict[str, str]  # an action as it prints, and the nearest names


class _Tally(Struct, frozen=True):
    census: Census
    names: set[Feature]  # among which to look for a misspelt one


class CountConverters(Job[CensusSpec, Part, Counted]):
    """A key is a group of goals. Its reducer holds one sum, however many parts there are."""

    def mapper(self, _: None, part: Part) -> Iterator[tuple[int, Block]]:
        spec, total, features = self.spec, None, set[Feature]()
        for activity in spec.cohort.read(self.store, part, EVENT_SECTIONS):
            census = Census.of(activity, spec.cohort.timeline, spec.first_date, spec.goals, part.seeds)
            total = total + census if total else census
            features.update(activity.features.columns)
        if total is None:
            return
        for group in range(spec.groups):
            own = replace(total, goals=total.goals[group :: spec.groups])
            named = {Subject.of(action).types[0] for action in self._unmatched(group, own)}
            names = {(kind, name if kind in named else "") for kind, name in features}
            yield group, note(_Tally(own, names))

    def reducer(self, group: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Counted]]:
        tallies = (read_note(block, _Tally) for block in blocks)
        first = next(tallies)
        census, names = first.census, first.names
        for tally in tallies:
            census += tally.census
            names |= tally.names
        unmatched = {str(action): no_match(action, names) for action in self._unmatched(group, census)}
        yield None, Counted(group, census, unmatched)

    def _unmatched(self, group: int, census: Census) -> set[Action]:
        return {
            action
            for goal, counts in zip(self.spec.goals[group :: self.spec.groups], census.goals, strict=True)
            for action, matches in zip(goal.actions, counts.matches, strict=True)
            if not matches
        }


def joined(groups: list[Counted]) -> tuple[Census, dict[str, str]]:
    """The census of all goals in their order, and all that is unmatched."""
    dealt = zip_longest(*(each.census.goals for each in sorted(groups, key=lambda each: each.group)))
    census = replace(groups[0].census, goals=[counts for row in dealt for counts in row if counts])
    return census, {action: why for each in groups for action, why in each.unmatched.items()}


if __name__ == "__main__":
    CountConverters.run()
