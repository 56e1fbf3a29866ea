"""Which slices of any table hold a change."""

from typing import Any

import numpy as np
import pyarrow as pa

from clickstream.errors import UsageError
from dect.grid import Floats
from dect.locate import Cells, Slice, locate_rate

_COUNTS = ("visits", "events", "usual_visits", "usual_events")


def locate(counts: Any) -> list[Slice]:
    """The smallest slices in which events became more or less frequent, or `[]` if in all alike.

    `counts` is an Arrow table, a data frame, a dict of columns or a list of rows. It has the columns
    `visits`, `events`, `usual_visits` and `usual_events`, and all others are attributes. The usual counts
    are best the sums over some earlier time, since their size says how well the usual rates are known.
    """
    try:
        table = pa.Table.from_pylist(counts) if isinstance(counts, list) else pa.table(counts)
    except (TypeError, ValueError) as error:
        raise UsageError(f"locate needs a table: {error}") from None
    if lacking := [name for name in _COUNTS if name not in table.column_names]:
        raise UsageError(f"the table has no column {' or '.join(lacking)}")
    # A data frame that was filtered brings its row numbers along.
    attributes = [name for name in table.column_names if name not in (*_COUNTS, "__index_level_0__")]
    numbers = [_numbers(table, name) for name in _COUNTS]
    if not len(table):
        return []
    try:
        cells = Cells.of(table, attributes)
    except pa.ArrowNotImplementedError:
        raise UsageError("an attribute must be text, numbers or flags, and no list or record") from None
    return locate_rate(cells, *numbers)


def _numbers(table: pa.Table, name: str) -> Floats:
    try:
        numbers: Floats = table[name].cast(pa.float64()).to_numpy()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise UsageError(f"the column {name} must hold numbers") from None
    if len(wrong := np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))):
        raise UsageError(f"row {wrong[0]} has {table[name][wrong[0]].as_py()} for {name}, which is no count")
    return numbers
