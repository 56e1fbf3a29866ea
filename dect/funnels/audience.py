"""For whom each step of a funnel differs between two periods."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from clickstream.blocks import NAME, Ints, encode, group, names_at
from clickstream.slices import Split
from dect.grid import totals
from dect.locate import Cells, Slice, locate_rate

WHO = pa.list_(pa.map_(pa.string(), pa.string()))


class Entrants:
    """How many of those who entered in one period got how far, by their group and their attributes."""

    def __init__(self, attributes: Sequence[str]) -> None:
        self.attributes = attributes
        self._parts: list[pa.Table] = []

    def add(self, reached: Ints, groups: Ints, values: Mapping[str, pa.DictionaryArray]) -> None:
        if not (self.attributes and len(rows := np.flatnonzero(reached))):
            return
        columns = [values.get(name, pa.nulls(len(reached), NAME)).take(rows) for name in self.attributes]
        numbers, firsts = group(groups[rows], reached[rows], *(encode(each)[0] for each in columns))
        counts = {
            "group": groups[rows[firsts]],
            "reached": reached[rows[firsts]],
            "count": np.bincount(numbers),
        }
        own = {
            str(place): names_at(each.dictionary, encode(each)[0][firsts])
            for place, each in enumerate(columns)
        }
        self._parts.append(pa.table(counts | own))

    def of(self, number: int) -> pa.Table | None:
        """The rows of one group, with a column for each attribute under its place."""
        parts = [part.filter(part["group"].to_numpy() == number) for part in self._parts]
        return pa.concat_tables(parts).combine_chunks() if sum(map(len, parts)) else None


def who_differs(now: Entrants, other: Entrants, number: int, steps: int) -> list[list[Slice]]:
    """For each step, the slices of one group in which its rate differs; none if it does for all alike."""
    one, two = now.of(number), other.of(number)
    if one is None or two is None:
        return [[]] * steps
    both, columns = pa.concat_tables([one, two]).combine_chunks(), {}
    for place, name in enumerate(now.attributes):
        # An attribute that one period lacks tells nothing of the other.
        if all(each[str(place)].null_count < len(each) for each in (one, two)):
            values = both[str(place)].chunk(0)
            split = Split.of(name, [values.take(np.arange(len(both)).repeat(both["count"].to_numpy()))])
            columns[name] = names_at(pa.array(split.values, pa.string()), split.groups(values))
    if not columns:
        return [[]] * steps
    cell, firsts = group(*(encode(each)[0] for each in columns.values()))
    cells = Cells.of(pa.table(columns).take(firsts), list(columns))
    reached, count, is_now = (
        both["reached"].to_numpy(),
        both["count"].to_numpy(),
        np.arange(len(both)) < len(one),
    )

    def who(step: int) -> list[Slice]:
        counts = (
            count * (reached >= depth) * period for period in (is_now, ~is_now) for depth in (step, step + 1)
        )
        return locate_rate(cells, *(totals(cell, each, len(firsts)) for each in counts))

    return [[], *map(who, range(1, steps))]
