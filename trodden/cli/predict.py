"""trodden predict"""

from functools import partial
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from dect.prediction import HALF_LIFE_DAYS
from trodden.api.predict import predict
from trodden.cli.options import listing_options
from trodden.cli.output import write_result
from trodden.cli.tables import grid, show_context, show_target
from trodden.cli.terminal import printable


@click.command()
@click.argument("steps", nargs=-1, metavar="STEP...")
@click.option("--start", is_flag=True, help="The steps begin at the start of the session.")
@click.option(
    "--half-life",
    default=HALF_LIFE_DAYS,
    metavar="DAYS",
    show_default=True,
    help="A visit this old weighs half.",
)
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True, help="Steps in a table.")
@listing_options
def command(limit: int, format: str, output: Path | None, **options: Any) -> None:
    """The likely next steps after STEP..., oldest first.

    It uses as many of the steps as tell anything, and weighs recent visits more. A table shows the
    likeliest; the other formats have every step, and sum to 1.

    \b
    Examples:
      trodden predict /cart /address
      trodden predict --start                   where sessions begin
      trodden predict /cart --half-life 1 --format jsonl
    """
    write_result(predict(**options), format, output, partial(_as_text, limit=limit))


def _as_text(table: pa.Table, limit: int) -> str:
    shown, others = table[:limit].to_pylist(), table["probability"][limit:].to_pylist()
    rows = [(show_target(row["target"]), f"{row['probability']:.1%}") for row in shown]
    if others:
        rows.append((f"({len(others):,} more)", f"{sum(others):.1%}"))
    context = shown[0]["context"]
    basis = f"what follows {show_context(context)}" if context else "the shares of the whole site"
    return f"{grid(['target', 'probability'], rows, ['probability'])}\n\nBased on {printable(basis)}"
