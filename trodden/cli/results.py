"""trodden results"""

from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import click
import pyarrow as pa

from trodden.api.results import results
from trodden.cli.options import listing_options
from trodden.cli.output import write_result
from trodden.cli.tables import grid
from trodden.cli.terminal import printable

_DAYS_SHOWN = 14  # of each campaign, when several are listed
# Each column's heading, the figure that it needs, and how it reads.
_FIGURES = {
    "users": ("users", "{users:,}"),
    "expected": ("expected", "{expected:,.1f}"),
    "converters": ("converters", "{converters:,}"),
    "value": ("value", "{value:,.0f}"),
    "lift": ("lift", "{lift:.1f}"),
    "held out": ("held_out", "{held_out:,}"),
    "converted": ("held_out", "{held_out_converters:,}"),
    "uplift (95%)": ("uplift", "{uplift:+.1%} ({uplift_low:+.1%} to {uplift_high:+.1%})"),
}
_NONE_YET = (
    "No segment can be judged yet. That takes a campaign with a `conversion`, and data to the end of the "
    "horizon of a day that a run has published."
)


@click.command()
@click.argument("name", required=False)
@listing_options
def command(name: str | None, format: str, output: Path | None, config: Path) -> None:
    """What past segments brought, against the forecast and against a hold-out.

    There is a row for each scoring day whose horizon has passed. The row for all days has each user once,
    from the first day on which they were chosen.

    \b
    Examples:
      trodden results
      trodden results apparel --format csv
    """
    write_result(results(name, config=config), format, output, lambda table: _show(table, name is None))


def _show(table: pa.Table, is_overview: bool) -> str:
    by_campaign = groupby(table.to_pylist(), itemgetter("campaign"))
    return "\n\n".join(_campaign(name, list(rows), is_overview) for name, rows in by_campaign) or _NONE_YET


def _campaign(name: str, rows: list[dict[str, Any]], is_overview: bool) -> str:
    shown = rows[-_DAYS_SHOWN - 1 :] if is_overview else rows
    figures = {
        title: each for title, each in _FIGURES.items() if any(row[each[0]] is not None for row in shown)
    }
    cells = (
        [
            str(row["day"] or "all days"),
            *("" if row[key] is None else form.format(**row) for key, form in figures.values()),
        ]
        for row in shown
    )
    earlier = f" (name it to see {len(rows) - len(shown)} earlier days)" * (len(rows) > len(shown))
    table = grid(["day", *figures], cells, figures)
    return f"{printable(name)}{earlier}\n{table}\n\n{printable(rows[-1]['sentence'])}"
