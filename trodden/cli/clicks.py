"""trodden clicks"""

from collections import defaultdict
from functools import partial
from math import nan
from pathlib import Path
from typing import Any, get_args

import click
import pyarrow as pa
import pyarrow.compute as pc

from dect.click_rates import significant
from dect.clicks import MOST_VIEWS, Within
from trodden.api.clicks import By, clicks
from trodden.cli.options import listing_options, period_options, runner_options
from trodden.cli.output import write_result
from trodden.cli.slices import by_split, slice_options
from trodden.cli.tables import grid, show_context, sparkline

_FIGURES = ["visits", "events", "rate", "95% interval", "lift"]
_SPARKS = 48


@click.command()
@click.argument("step")
@click.option("--event", required=True, metavar="TYPE", help="Such as ad_click or purchase.")
@click.option(
    "--within",
    type=click.Choice(get_args(Within)),
    default="session",
    show_default=True,
    help="Count first arrivals with the event later in the session, or views with it before the next step.",
)
@click.option(
    "--by",
    type=click.Choice(get_args(By)),
    default="total",
    show_default=True,
    help="Over time, or by how many times the session has seen the page (fatigue).",
)
@click.option("--order", type=int, help="The longest path. [default: paths.order]")
@click.option("--min-visits", type=click.IntRange(1), default=1, help="Leave out paths with fewer visits.")
@slice_options
@period_options
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Paths in a table.")
@runner_options
@listing_options
def command(limit: int, format: str, output: Path | None, **options: Any) -> None:
    """How often STEP is followed by an event, by the path that led to it.

    The first row is the page's own rate, and lift is against it. A path with few visits is shrunk toward
    its shorter path, and paths are ranked by the low end of their interval.

    \b
    Examples:
      trodden clicks /cart --event purchase --where device=mobile
      trodden clicks /deals --event ad_click --within step --by week
      trodden clicks /deals --event ad_click --within step --by view
    """
    layout = partial(by_path if options["by"] == "total" else _over_time, limit=limit)
    each = _by_view if options["by"] == "view" else layout
    write_result(clicks(**options), format, output, partial(by_split, name=options["split"], layout=each))


def by_path(rates: pa.Table, limit: int) -> str:
    shown = significant(rates)[: limit + 1].to_pylist()
    table = grid(
        ["context", *_FIGURES], ((show_context(row["context"]), *_figures(row)) for row in shown), _FIGURES
    )
    if len(shown) == len(rates):
        return table
    return (
        f"{table}\n\n{len(shown) - 1:,} of {len(rates) - 1:,} paths; a longer one shows only where it differs"
    )


def _by_view(rates: pa.Table) -> str:
    rows = (
        (f"{row['view']}{'+' * (row['view'] == MOST_VIEWS)}", *_figures(row)) for row in rates.to_pylist()
    )
    return grid(["view", *_FIGURES], rows, _FIGURES)


def _over_time(rates: pa.Table, limit: int) -> str:
    periods = sorted(rates["period"].unique().to_pylist())[-_SPARKS:]
    if not periods:
        return "No session has that step."
    series: dict[tuple[str | None, ...], dict[object, dict[str, Any]]] = defaultdict(dict)
    for row in rates.filter(pc.field("period") >= periods[0]).to_pylist():
        series[tuple(row["context"])][row["period"]] = row
    rows = []
    for context, points in series.items():
        visits, events = (sum(point[name] for point in points.values()) for name in ("visits", "events"))
        sparks = sparkline([points[period]["rate"] if period in points else nan for period in periods])
        rows.append(
            (-visits, (show_context(context), f"{visits:,}", f"{events:,}", f"{events / visits:.1%}", sparks))
        )
    busiest = [cells for _, cells in sorted(rows, key=lambda row: row[0])[: limit + 1]]
    table = grid(
        ["context", "visits", "events", "share", "rate over time"], busiest, ["visits", "events", "share"]
    )
    count = f"{len(periods)} period{'s' * (len(periods) != 1)}"
    return f"{table}\n\nThe busiest paths, in {count} from {periods[0]:%Y-%m-%dT%H:%M:%SZ}"


def _figures(row: dict[str, Any]) -> tuple[str, ...]:
    interval = f"{row['low']:.1%} to {row['high']:.1%}"
    lift = "" if row["lift"] is None else f"{row['lift']:.2f}"
    return f"{row['visits']:,}", f"{row['events']:,}", f"{row['rate']:.1%}", interval, lift
