"""A funnel by period, for everyone and for the commonest values of several attributes at once.

Entrants are first reduced to cells, which add up over any number of pieces.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.blocks import ABSENT, Ints, encode, group, names_at, whole
from clickstream.slices import OTHER, Split
from dect.funnels.progress import Progress

MOST_VALUES = 8
_MOST_DISTINCT = 2000  # in one piece. An attribute with more is some kind of id
_KEYS = ("attribute", "value", "period", "reached", "taken")
CELLS = pa.schema(
    {**dict.fromkeys(_KEYS[:2], pa.string()), **dict.fromkeys([*_KEYS[2:], "count"], pa.int64())}
)
_CROWDED = -1  # as the steps reached: the attribute had too many values to count


class Group(Struct, frozen=True):
    attribute: str | None  # None for everyone
    value: str | None
    reached: list[list[int]]  # by step and period
    out_of_order: list[int]  # by step


def cells_of(
    progress: Progress,
    periods: Ints,
    attributes: Mapping[str, pa.DictionaryArray],
    counts: Ints | None = None,
) -> pa.Table:
    """How many got how far. All arguments have a row for each entrant, or for so many `counts` of them."""
    outcomes, examples = group(periods, *progress)  # the same for every attribute
    tables = []
    for name, column in [(None, pa.nulls(len(periods), pa.string())), *attributes.items()]:
        codes, values = encode(column)
        if is_crowded := np.count_nonzero(np.bincount(codes - ABSENT)) > _MOST_DISTINCT:
            codes = np.full(len(codes), ABSENT)
        numbers, cells = encode(pa.array(codes * np.int64(len(examples)) + outcomes))
        value, outcome = np.divmod(cells.to_numpy(), len(examples))
        period, reached, taken = (key[examples[outcome]].astype(np.int64) for key in (periods, *progress))
        if is_crowded:
            reached[:] = _CROWDED
        labels = (
            pa.repeat(pa.scalar(name, pa.string()), len(value)),
            names_at(values, value).cast(pa.string()),
        )
        sums = np.bincount(numbers, counts).astype(np.int64)
        tables.append(pa.table([*labels, period, reached, taken, sums], schema=CELLS))
    return pa.concat_tables(tables)


def add_cells(cells: Iterable[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(cells).group_by(_KEYS, use_threads=False).aggregate([("count", "sum")])
    return sums.rename_columns({"count_sum": "count"}).select(CELLS.names)


def groups_of(cells: pa.Table, steps: int, periods: int) -> Iterator[Group]:
    """Everyone, then each attribute's values from the commonest down, and the rest of them as `OTHER`."""
    yield _group(None, None, cells.filter(cells["attribute"].is_null()), steps, periods)
    for name in cells["attribute"].drop_null().unique().sort().to_pylist():
        own = cells.filter(pc.field("attribute") == name)
        if pc.min(own["reached"]).as_py() == _CROWDED:
            continue
        sizes = own.group_by("value", use_threads=False).aggregate([("count", "sum")])
        ranked = sizes.sort_by([("count_sum", "descending"), ("value", "ascending")])["value"]
        shown = [value for value in ranked[: MOST_VALUES + 1].to_pylist() if value != OTHER][:MOST_VALUES]
        split = Split(name, shown + [OTHER] * (len(shown) < len(ranked)))
        numbers = split.groups(own["value"])
        for number, value in enumerate(split.values):
            yield _group(name, value, own.filter(numbers == number), steps, periods)


def _group(attribute: str | None, value: str | None, cells: pa.Table, steps: int, periods: int) -> Group:
    period, reached, taken, count = (whole(cells[name]).to_numpy() for name in (*_KEYS[2:], "count"))
    stopped = np.zeros((2, steps + 1, periods), np.int64)
    for counts, depth in zip(stopped, (reached, taken), strict=True):
        np.add.at(counts, (depth, period), count)
    in_order, in_any_order = stopped[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return Group(attribute, value, in_order.tolist(), (in_any_order - in_order).sum(axis=1).tolist())
