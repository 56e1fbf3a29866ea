"""Tables for people to read."""

import io
import math
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa

from trodden.cli.terminal import printable

_BARS = "▁▂▃▄▅▆▇█"
_GAP = 2
_NARROWEST = 16


def grid(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[str] = ()) -> str:
    """Aligned columns, with the headers in `right` flush right. On a terminal, long text folds to fit."""
    from rich.console import Console
    from rich.rule import Rule
    from rich.table import Table
    from rich.text import Text

    # Rich would read a plain string as markup.
    titles, *body = ([Text(printable(cell)) for cell in row] for row in (headers, *rows))
    table = Table(box=None, padding=(0, _GAP, 0, 0), pad_edge=False)
    for header, title in zip(headers, titles, strict=True):
        table.add_column(title, justify="right" if header in right else "left", overflow="fold")
    table.add_row(*(Rule() for _ in headers))
    for row in body:
        table.add_row(*row)

    width = sys.maxsize
    if sys.stdout.isatty():
        # On too narrow a terminal, rich would fold numbers and then drop columns.
        widths = (max(cell.cell_len for cell in column) for column in zip(titles, *body, strict=True))
        least = sum(min(each, _NARROWEST) + _GAP for each in widths) - _GAP
        width = max(shutil.get_terminal_size().columns, least)
    console = Console(file=io.StringIO(), width=width, force_terminal=False)
    return "\n".join(
        "".join(each.text for each in line).rstrip() for line in console.render_lines(table, pad=False)
    )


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
