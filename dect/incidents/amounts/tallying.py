"""Making a day's tally."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.actions import Action
from clickstream.blocks import Ints, encode, group
from clickstream.sessions.session import Sessions
from clickstream.slices import Split
from clickstream.time.calendar import Batches
from dect.incidents.amounts.counter import Counted, Counter, Layout, Piece, Slicing
from dect.incidents.amounts.steps import StepCounter, StepSurvey, steps_taken
from dect.incidents.amounts.tally import Key, Tally
from dect.incidents.counting import MOST_REPEATS, VALUE_BINS, Audience, Census, Occurrences, value_bins
from dect.incidents.history import column_numbers
from dect.series import Series

_MOST_VALUES = 200  # of an attribute, whose sessions are counted: any that has 0.5% of them is among these
_MOST_SLICES = 20  # of those, in which all else is counted too: any that has 5%
_FEWEST_IN_SLICE = 12  # sessions in the day
_MOST_TYPES = 100


class _Part:
    """Some of the day's sessions, with what both readings need of them."""

    def __init__(self, sessions: Sessions, exits: bool) -> None:
        self.sessions, self.occurrences, self._exits = sessions, Occurrences(sessions), exits

    @cached_property
    def steps(self) -> Series:
        return steps_taken(self.sessions, self._exits)


def tally(
    parts: Callable[[], Iterable[Sessions]], batches: Batches, goals: Sequence[Action], exits: bool
) -> Tally:
    """`parts` gives the day's sessions, a piece at a time. With more than one, it is read twice."""
    audience, census, survey, ends = Audience(), Census(), StepSurvey(next(iter(goals), None)), []
    for part in (_Part(each, exits) for each in parts()):
        audience.add(part.sessions)
        census.add(part.occurrences.types)
        ends += column_numbers(batches, part.sessions.start[[0, -1]]).tolist()
        if part.sessions.attributes:
            survey.add(part.sessions, part.steps)
    again = [part] if len(part.sessions) == audience.size else (_Part(each, exits) for each in parts())

    first, width, everyone = min(ends), max(ends) - min(ends) + 1, Slicing()
    types = list(dict.fromkeys([*(goal.type for goal in goals), *census.commonest(_MOST_TYPES)]))
    singles = [everyone, *(Slicing((each,)) for each in audience.splits(_MOST_SLICES, _FEWEST_IN_SLICE))]
    sliced, traffic = Layout(singles, width), [Slicing((each,)) for each in audience.splits(_MOST_VALUES)]
    listed = {
        "traffic": ([Key("traffic")], Layout(traffic, width)),
        "sessions": ([Key("sessions")], sliced),
        "type": ([Key("type", name) for name in types], sliced),
        "overflow": ([Key("overflow", name) for name in types], Layout([everyone], width)),
        "goal": ([Key("goal", str(goal)) for goal in goals], sliced),
        "worth": ([Key("worth", str(goal), str(each)) for goal in goals for each in VALUE_BINS], sliced),
    }
    counters = {measure: Counter(len(keys), layout) for measure, (keys, layout) in listed.items()}
    steps = StepCounter(survey, audience, singles, width) if len(singles) > 1 else None
    for part in again:
        piece = Piece(part.sessions, column_numbers(batches, part.sessions.start) - first)
        _count(piece, part.occurrences, counters, types, goals)
        if steps:
            steps.add(piece, part.steps)

    found = [(keys, counters[measure].counted()) for measure, (keys, _) in listed.items()]
    if steps:
        found.append(([Key("step", *names) for names in steps.names], steps.counted()))
    keys = pa.concat_arrays([_written(by_row, each) for by_row, each in found])
    return Tally(keys, first, np.concatenate([each.counts for _, each in found], axis=1))


def _written(by_row: Sequence[Key], counted: Counted) -> pa.StringArray:
    """Each pair's key: that of its row, in its slice."""
    openings = pa.array([msgspec.json.encode(key[:-1])[:-1] for key in by_row], pa.string())
    codes, slices = encode(pa.array(counted.slices, pa.string()))
    quoted = pa.array(map(msgspec.json.encode, slices.to_pylist()), pa.string())
    return pc.binary_join_element_wise(openings.take(counted.rows), ",", quoted.take(codes), "]", "")


def _count(
    piece: Piece,
    occurrences: Occurrences,
    counters: dict[str, Counter],
    types: list[str | None],
    goals: Sequence[Action],
) -> None:
    sessions = piece.sessions
    for measure in ("traffic", "sessions"):
        counters[measure].add(piece, np.arange(len(sessions)), 0)

    kinds = Split("type", [*types, None]).groups(occurrences.types)
    session, kinds = occurrences.session[kinds < len(types)], kinds[kinds < len(types)]
    numbers, firsts = group(session, kinds)
    events: Ints = np.bincount(numbers)
    counters["type"].add(piece, session[firsts], kinds[firsts], np.minimum(events, MOST_REPEATS))
    counters["overflow"].add(piece, session[firsts], kinds[firsts], np.maximum(events - MOST_REPEATS, 0))

    for number, goal in enumerate(goals):
        events, worth = sessions.reached(goal)
        converted = np.flatnonzero(events)
        if not goal.is_whole_type:
            counters["goal"].add(piece, converted, number, np.minimum(events[converted], MOST_REPEATS))
        bins = value_bins(events, worth)[converted] - VALUE_BINS.start
        counters["worth"].add(piece, converted, number * len(VALUE_BINS) + bins)
