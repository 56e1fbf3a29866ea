"""trodden examples"""

from collections.abc import Iterator
from pathlib import Path

import click
import pyarrow as pa

from trodden.api.examples import stream_examples
from trodden.cli.options import listing_options
from trodden.cli.output import write_result
from trodden.cli.tables import show_table

_ROWS_SHOWN = 30


@click.command()
@click.argument("name")
@listing_options
def command(name: str, format: str, output: Path | None, config: Path) -> None:
    """A campaign's training examples, as flat rows for a model of your own.

    A row has one feature of one user before one target day, and the label: 1 if they converted within the
    horizon from that day.

    \b
    Examples:
      trodden examples apparel --format parquet -o examples.parquet
    """
    pieces = stream_examples(name, config=config)
    write_result(_first_rows(pieces) if format == "table" else pieces, format, output, _glance)


def _first_rows(pieces: Iterator[pa.Table]) -> pa.Table:
    rows = next(pieces)
    while len(rows) <= _ROWS_SHOWN and (piece := next(pieces, None)) is not None:
        rows = pa.concat_tables([rows, piece])
    return rows


def _glance(rows: pa.Table) -> str:
    more = "\n\nThere are more: use --format csv or parquet." if len(rows) > _ROWS_SHOWN else ""
    return show_table(rows[:_ROWS_SHOWN]) + more
