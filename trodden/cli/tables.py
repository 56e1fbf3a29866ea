"""Tables for people to read."""

import math
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
from rich.cells import cell_len, chop_cells

from trodden.cli.terminal import printable

_BARS = "▁▂▃▄▅▆▇█"
_GAP = "  "
_NARROWEST = 16


def grid(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()) -> str:
    """Aligned columns, with the headers in `right` flush right. On a terminal, long text folds to fit."""
    cells = [list(headers), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        while sum(widths) > room and max(widths) > _NARROWEST:
            widths[widths.index(max(widths))] -= 1
    cells.insert(1, ["─" * width for width in widths])

    lines = []
    for row in cells:
        folded = [
            chop_cells(cell, width) if cell_len(cell) > width else [cell]
            for cell, width in zip(row, widths, strict=True)
        ]
        for depth in range(max(map(len, folded))):
            pieces = ("".join(cell[depth : depth + 1]) for cell in folded)
            padded = map(_padded, pieces, widths, (header in right for header in headers))
            lines.append(_GAP.join(padded).rstrip())
    return "\n".join(lines)


def show_table(table: pa.Table) -> str:
    """Any table, column by column."""
    numeric = [
        each.name
        for each in table.schema
        if pa.types.is_integer(each.type) or pa.types.is_floating(each.type)
    ]
    rows = table.to_pylist(maps_as_pydicts="strict")
    return grid(
        table.column_names, ([_cell(name, value) for name, value in row.items()] for row in rows), numeric
    )


def show_context(context: Sequence[str | None]) -> str:
    return " → ".join("(start)" if step is None else step for step in context) or "(any)"


def show_target(target: str | None) -> str:
    return "(exit)" if target is None else target


def sparkline(values: Sequence[float]) -> str:
    """From zero to the highest value, with a blank for NaN.

    >>> sparkline([0, 0.5, math.nan, 1])
    '▁▅ █'
    """
    top = max((value for value in values if not math.isnan(value)), default=0) or 1
    return "".join(
        " " if math.isnan(value) else _BARS[round(value / top * (len(_BARS) - 1))] for value in values
    )


def _cell(name: str, value: Any) -> str:
    if name == "context" and value is not None:
        return show_context(value)
    if name == "target":
        return show_target(value)
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, list):
        return ", ".join(_cell("", each) for each in value)
    return "" if value is None else str(value)


def _padded(text: str, width: int, flush_right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if flush_right else text + padding
