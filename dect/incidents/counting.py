"""Counting in sessions: their events by type, their goals' worth, and their attributes' values."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import NAME, Ints, encode, from_codes, unify
from clickstream.sessions.session import Sessions
from clickstream.slices import OTHER, Split
from dect.grid import Floats, ratio
from dect.moments import EVENT

PAGE = "page"
# A session's events of one type count so far toward how often the type is repeated. What is beyond goes
# to the test for floods, so that a visitor who reloads a hundred times is no change in everybody's habits.
MOST_REPEATS = 20
_BINS_IN_OCTAVE = 4  # so that values a fifth apart differ in their bin
VALUE_BINS = range(-40, 161)  # from a thousandth to a million million
NO_VALUE = VALUE_BINS.start
_MOST_HELD = 10_000  # values from each piece of a day; a rarer one is not among the day's commonest


class Occurrences:
    """Every step and event of some sessions, by its type."""

    def __init__(self, sessions: Sessions) -> None:
        is_event = pc.starts_with(sessions.names, EVENT)
        step_types = pc.if_else(is_event, pc.utf8_slice_codeunits(sessions.names, len(EVENT)), PAGE)
        (of_steps, of_events), names = unify([step_types, sessions.event_types])
        codes = np.concatenate([of_steps[sessions.steps], of_events[sessions.events]])
        self.types = from_codes(names, codes.astype(np.int32))
        of_step = np.repeat(np.arange(len(sessions)), np.diff(sessions.offsets))
        self.session: Ints = np.concatenate([of_step, of_step[sessions.event_steps]])


def value_bins(events: Ints, worth: Floats) -> Ints:
    """For each session, the bin of its events' mean value, which a tag that fires twice leaves as it is.

    >>> value_bins(np.array([1, 1, 1, 1, 2]), np.array([-5, 0, 1, 1.2, 4])).tolist()
    [-40, -40, 0, 1, 4]
    """
    bins = np.floor(_BINS_IN_OCTAVE * np.log2(ratio(worth, events * (worth > 0), 1)))
    return np.where(worth > 0, np.clip(bins, NO_VALUE + 1, VALUE_BINS[-1]), NO_VALUE).astype(np.int64)


class Census:
    """How often each value occurs, over some pieces of a column."""

    def __init__(self) -> None:
        self._counts = Counter[str | None]()

    def add(self, column: pa.DictionaryArray) -> None:
        codes, names = encode(column)
        counts = np.bincount(codes + 1, minlength=len(names) + 1)
        common = np.argsort(-counts, kind="stable")[: min(_MOST_HELD, np.count_nonzero(counts))]
        values = pa.concat_arrays([pa.nulls(1, pa.string()), names]).take(common).to_pylist()
        self._counts.update(dict(zip(values, counts[common].tolist(), strict=True)))

    def commonest(self, most: int, fewest: float = 1) -> list[str | None]:
        """At most so many values, of which each occurs so often. `OTHER` is no value of its own."""
        ranked = sorted(
            (-count, value or "", value) for value, count in self._counts.items() if count >= fewest
        )
        return [value for *_, value in ranked if value != OTHER][:most]


class Audience:
    """The values of each attribute among a day's sessions."""

    def __init__(self) -> None:
        self.size = 0
        self._censuses: dict[str, Census] = defaultdict(Census)
        self._counted = Counter[str]()

    def add(self, sessions: Sessions) -> None:
        self.size += len(sessions)
        for name, values in sessions.attributes.items():
            if values.null_count < len(values):
                self._censuses[name].add(values.drop_null())
                self._counted[name] += len(values) - values.null_count

    def splits(self, most: int, fewest: float = 1) -> list[Split]:
        """For each attribute: no value, if so many sessions have none; the commonest ones; and `OTHER`."""
        return [
            Split(
                name,
                [
                    *[None] * (self.size - self._counted[name] >= fewest),
                    *census.commonest(most, fewest),
                    OTHER,
                ],
            )
            for name, census in sorted(self._censuses.items())
        ]


def groups(sessions: Sessions, split: Split) -> Ints:
    return split.groups(sessions.attributes.get(split.name, pa.nulls(len(sessions), NAME)))
