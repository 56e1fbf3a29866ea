"""Those who entered a funnel, as a tally: the `count` for each `group`, `period`, progress and attributes.

Tallies of separate sessions or users add up.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import Ints, compact, encode, group, sum_by, whole
from clickstream.time.calendar import Batches
from dect.funnels.progress import Progress


def tally_entrants(
    progress: Progress,
    times: Ints,
    periods: Batches | None,
    groups: Ints,
    attributes: Mapping[str, pa.DictionaryArray],
) -> pa.Table:
    """From a row for each session or user, whether it entered or not. Without `periods` all are in 0."""
    rows = np.flatnonzero(progress.reached)
    columns = {
        "group": groups[rows],
        "period": periods.of(times[rows]) if periods else np.zeros_like(rows),
        **{name: depths[rows] for name, depths in progress._asdict().items()},
        **{ATTRIBUTE + name: values.take(rows) for name, values in attributes.items()},
    }
    return add_entrants([pa.table(columns | {"count": np.ones_like(rows)})])


def add_entrants(tallies: Iterable[pa.Table]) -> pa.Table:
    """The sum of one or more tallies."""
    rows = pa.concat_tables(tallies).combine_chunks()
    keys = rows.drop_columns("count")
    numbers, firsts = group(*map(_numbers, keys.columns))
    counts = sum_by(numbers, counts_of(rows), len(firsts))
    return compact(keys.take(firsts)).append_column("count", pa.array(counts))


def progress_of(table: pa.Table) -> Progress:
    return Progress(*(_numbers(table[name]) for name in Progress._fields))


def counts_of(tally: pa.Table) -> Ints:
    return _numbers(tally["count"])


def _numbers(column: pa.ChunkedArray) -> Ints:
    numbers: Ints = encode(column)[0] if pa.types.is_dictionary(column.type) else whole(column).to_numpy()
    return numbers
