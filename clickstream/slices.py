"""Choosing sessions or events by their attributes, and splitting them by one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import NAME, Ints, Mask, encode, encoded, mask_of
from clickstream.errors import UsageError

Value = str | None
# As in {"device": ["mobile", "tablet"], "source": None}, or as typed: ["device=mobile", "country!=US"].
Where = Mapping[str, Value | Iterable[Value]] | Sequence[str] | str | None

OTHER = "(other)"
SPLIT_VALUES = 20
_VALUES_HELD = 100_000


@dataclass(frozen=True)
class Condition:
    name: str
    values: tuple[Value, ...]
    negated: bool = False

    def holds(self, table: pa.Table) -> Mask:
        codes, names = encode(attribute_of(table, self.name))
        listed = np.append(mask_of(pc.is_in(names, pa.array(self.values, pa.string()))), None in self.values)
        holds: Mask = (listed != self.negated)[codes]
        return holds


def conditions_of(where: Where) -> list[Condition]:
    """All of them must hold. Several `=` on one name make one, which any of their values meets.

    >>> conditions_of(["os=iOS", "os="])
    [Condition(name='os', values=('iOS', None), negated=False)]
    """
    if isinstance(where, Mapping):
        return [Condition(name, _values(values)) for name, values in where.items()]
    found: dict[tuple[str, bool], list[str]] = {}
    for text in [where] if isinstance(where, str) else where or ():
        left, equals, value = text.partition("=")
        if not (equals and (name := left.removesuffix("!").strip())):
            raise UsageError(f"{text!r} is no condition: write NAME=VALUE, NAME!=VALUE, or NAME= for none")
        found.setdefault((name, left.endswith("!")), []).append(value)
    return [Condition(name, _values(values), negated) for (name, negated), values in found.items()]


def _values(given: object) -> tuple[Value, ...]:
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(None if value in (None, "") else str(value) for value in values)


def meeting(table: pa.Table, conditions: Iterable[Condition]) -> Mask:
    chosen = np.ones(len(table), np.bool_)
    for condition in conditions:
        chosen &= condition.holds(table)
    return chosen


def attribute_of(table: pa.Table, name: str) -> pa.DictionaryArray:
    if ATTRIBUTE + name in table.column_names:
        return encoded(table[ATTRIBUTE + name])
    return pa.nulls(len(table), NAME)


def commonest(columns: Iterable[pa.DictionaryArray]) -> list[Value]:
    """The values of these columns, null included, from the commonest down and then by name.

    Memory is bounded as by Misra and Gries: past `_VALUES_HELD` values the rarest are dropped, and the
    others' counts lowered by as much. A count is then short by less than one row in `_VALUES_HELD`.
    """
    held = [pa.table({"value": pa.array([], pa.string()), "count": np.arange(0)})]
    for column in columns:
        codes, names = encode(column)
        values = pa.concat_arrays([pa.nulls(1, pa.string()), names])
        counts = np.bincount(codes + 1, minlength=len(values))
        held.append(pa.table({"value": values, "count": counts}).filter(counts > 0))
        if sum(map(len, held)) > 2 * _VALUES_HELD:
            ranked = _ranked(held)
            counts = ranked["count"].to_numpy()
            lowered = counts[:_VALUES_HELD] - counts[_VALUES_HELD:].max(initial=0)
            held = [pa.table({"value": ranked["value"].take(np.arange(len(lowered))), "count": lowered})]
    ranking: list[Value] = _ranked(held)["value"].to_pylist()
    return ranking


def _ranked(counts: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(counts).group_by("value", use_threads=False).aggregate([("count", "sum")])
    return sums.rename_columns({"count_sum": "count"}).sort_by(
        [("count", "descending"), ("value", "ascending")]
    )


@dataclass(frozen=True)
class Split:
    """Numbers the groups of rows: each of the commonest `values` of an attribute, then all others."""

    name: str
    values: Sequence[Value]  # the last is OTHER, if there are others

    @classmethod
    def of(cls, name: str, columns: Iterable[pa.DictionaryArray]) -> "Split":
        ranked = commonest(columns)
        # Google Analytics itself logs "(other)", which would make two groups of that name.
        shown = [value for value in ranked[: SPLIT_VALUES + 1] if value != OTHER][:SPLIT_VALUES]
        return cls(name, shown + [OTHER] * (len(shown) < len(ranked)))

    def groups(self, column: pa.DictionaryArray) -> Ints:
        """A value that was not among those counted goes with the last."""
        codes, names = encode(column)
        values = pa.concat_arrays([names, pa.nulls(1, pa.string())])
        found = pc.index_in(values, pa.array(self.values, pa.string()))
        groups: Ints = found.fill_null(max(len(self.values) - 1, 0)).to_numpy()[codes]
        return groups
