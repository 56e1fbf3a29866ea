"""trodden funnel"""

from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from trodden.api.funnel import funnel
from trodden.cli.options import listing_options, period_options
from trodden.cli.output import write_result
from trodden.cli.tables import grid
from trodden.cli.terminal import printable

_BAR = 20
_BEYOND_CHANCE = 3  # standard errors; more than 2, since the largest of several steps is taken


@click.command()
@click.argument("steps", nargs=-1, required=True, metavar="STEP...")
@period_options
@click.option("--compare", metavar="DAY..DAY", help="A second period, or one day, to set beside the first.")
@listing_options
def command(compare: str | None, format: str, output: Path | None, **options: Any) -> None:
    """The sessions that take these steps in order, with any others between.

    A step is a page, or event:TYPE. A session counts in the period in which it began. A time such as
    2026-01-31T14:00 may stand for a day.

    \b
    Examples:
      trodden funnel /cart /address /pay event:purchase
      trodden funnel /cart /pay --from 2026-01-08 --to 2026-01-14 --compare 2026-01-01..2026-01-07
    """
    period = None
    if compare:
        first, dots, last = compare.partition("..")
        period = (first or None, last or None) if dots else (first, first)
    write_result(funnel(compare=period, **options), format, output, _compared if period else _plain)


def _plain(table: pa.Table) -> str:
    rows = (
        (
            row["step"],
            f"{row['sessions']:,}",
            _share(row["rate"]),
            _share(row["overall"]),
            "█" * round(_BAR * (row["overall"] or 0)),
        )
        for row in table.to_pylist()
    )
    headers = ["step", "sessions", "of the step before", "of the first", ""]
    return grid(headers, rows, headers[1:-1])


def _compared(table: pa.Table) -> str:
    steps = table.to_pylist()
    rows = (
        (
            row["step"],
            f"{row['sessions']:,}",
            _share(row["rate"]),
            f"{row['compare_sessions']:,}",
            _share(row["compare_rate"]),
            "" if row["change"] is None else f"{100 * row['change']:+.1f} points",
        )
        for row in steps
    )
    headers = ["step", "sessions", "rate", "compared sessions", "compared rate", "change"]
    return f"{grid(headers, rows, headers[1:])}\n\n{printable(_verdict(steps))}"


def _verdict(steps: list[dict[str, Any]]) -> str:
    if not (steps[0]["sessions"] and steps[0]["compare_sessions"]):
        return "There is nothing to compare: in one of the periods no session took the first step."
    most = next((row for row in steps if row["differs_most"]), None)
    if most is None:
        return "The periods do not differ."
    doubt = "" if abs(most["z"]) >= _BEYOND_CHANCE else " That may be chance."
    rates = f"{_share(most['rate'])} against {_share(most['compare_rate'])}"
    return f"The periods differ most at {most['step']}: {rates}.{doubt}"


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
