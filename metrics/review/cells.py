"""The sums for each combination of attribute values, and the slices of them that are worth a look."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import Ints, Mask, encode, whole
from clickstream.slices import OTHER
from dect.grid import Floats, ratio
from dect.locate import Slice
from metrics.review.factors import FactorChange, PeriodTotals
from metrics.sums import PERIOD, keys_of, summed

BASELINE, BEFORE, AFTER = PERIODS = range(3)

_DEEPEST = 2  # attributes in a slice
_SIZED_BY = ("sessions", "conversions", "revenue")
_SMALLEST = 0.02  # the least sum of a slice's shares of those measures, before and after


class _AttributeSet(NamedTuple):
    names: tuple[str, ...]
    keys: Ints  # of its slices that are large enough


class SliceSums:
    """Rows of sums whose period is one of `PERIODS`. Slices are numbered, in the order of the attributes."""

    def __init__(self, sums: pa.Table, attributes: Sequence[str]) -> None:
        self._values, sizes = dict[str, list[str | None]](), _sizes(sums)
        for name in attributes:
            codes, self._values[name] = _coded(sums[column := ATTRIBUTE + name], sizes)
            sums = sums.set_column(sums.column_names.index(column), column, [codes])
        self._sums = sums = summed(sums, keys_of(attributes))  # far fewer rows, now that small values are one
        self.periods, self._sizes = whole(sums[PERIOD]).to_numpy(), _sizes(sums)
        coded = {name: whole(sums[ATTRIBUTE + name]).to_numpy() for name in attributes}
        self._codes = {name: codes for name, codes in coded.items() if len(codes) and np.ptp(codes)}
        self._groupings = [
            self._grouping(names)
            for depth in range(1, _DEEPEST + 1)
            for names in combinations(self._codes, depth)
        ]
        self._slices = [(each.names, key) for each in self._groupings for key in each.keys.tolist()]

    def __getitem__(self, measure: str) -> Floats:
        return _amounts(self._sums, measure)

    def __len__(self) -> int:
        """The number of slices."""
        return len(self._slices)

    @property
    def alternatives(self) -> Floats:
        """For each slice, the number of combinations of that many attributes, for multiple testing."""
        return np.array([comb(len(self._codes), len(names)) for names, _ in self._slices], np.float64)

    @property
    def depths(self) -> Floats:
        return np.array([len(names) for names, _ in self._slices], np.float64)

    def by_slice(self, amounts: Floats) -> Floats:
        """Sums of the amounts, indexed by period, by inside (0) or outside (1) the slice, and by slice."""
        sums = []
        for names, keys in self._groupings:
            places = self._keys(names) * len(PERIODS) + self.periods
            size = (int(keys.max(initial=0)) + 1) * len(PERIODS)
            sums.append(np.bincount(places, amounts, size)[:size].reshape(-1, len(PERIODS))[keys])
        inside, total = np.concatenate(sums).T, np.bincount(self.periods, amounts, len(PERIODS))[:, None]
        return np.stack([inside, np.where(np.isclose(total, inside, 1e-9, 0), 0, total - inside)], axis=1)

    def rows_of(self, number: int) -> Mask:
        names, key = self._slices[number]
        rows: Mask = self._keys(names) == key
        return rows

    def who(self, number: int) -> Slice:
        row = int(self.rows_of(number).argmax())
        return {name: self._values[name][self._codes[name][row]] for name in self._slices[number][0]}

    def change(self, rows: Mask | bool = True) -> FactorChange:
        chosen = [rows & (self.periods == each) for each in (BEFORE, AFTER)]
        sums = np.array(
            [[round(self[name][each].sum(), 6) for name in PeriodTotals._fields] for each in chosen]
        )
        return FactorChange(*(PeriodTotals(*each) for each in sums.tolist()))

    def _grouping(self, names: tuple[str, ...]) -> _AttributeSet:
        is_named = np.logical_and.reduce([self._codes[name] > 0 for name in names])
        sizes = np.bincount(self._keys(names), self._sizes * is_named)
        return _AttributeSet(names, np.flatnonzero(sizes >= _SMALLEST))

    def _keys(self, names: tuple[str, ...]) -> Ints:
        first, *others = names
        keys: Ints = self._codes[first]
        for name in others:
            keys = keys * len(self._values[name]) + self._codes[name]
        return keys


def _amounts(sums: pa.Table, measure: str) -> Floats:
    """A measure that was not summed, as there is no goal, is 0."""
    if measure not in sums.column_names:
        return np.zeros(len(sums))
    amounts: Floats = whole(sums[measure]).to_numpy().astype(np.float64)
    return amounts


def _sizes(sums: pa.Table) -> Floats:
    periods = whole(sums[PERIOD]).to_numpy()
    compared = (_amounts(sums, name) * (periods == each) for name in _SIZED_BY for each in (BEFORE, AFTER))
    sizes: Floats = np.sum([ratio(each, each.sum()) for each in compared], axis=0)
    return sizes


def _coded(column: pa.ChunkedArray, sizes: Floats) -> tuple[Ints, list[str | None]]:
    """Values too small to be a slice share the code 0."""
    codes, names = encode(column)
    values = pa.concat_arrays([names, pa.nulls(1, pa.string())])
    places = codes % len(values)
    large = np.flatnonzero(np.bincount(places, sizes, len(values)) >= _SMALLEST)
    kept = {value: place for place in large.tolist() if (value := values[place].as_py()) != OTHER}
    numbers = np.zeros(len(values), np.int64)
    numbers[list(kept.values())] = np.arange(len(kept)) + 1
    return numbers[places], [OTHER, *kept]
