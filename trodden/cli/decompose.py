"""trodden decompose"""

from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, times_of
from clickstream.time.lengths import DAY
from dect.grid import Floats, ratio
from trodden.api.decompose import decompose
from trodden.cli.options import listing_options, period_options
from trodden.cli.output import write_result
from trodden.cli.path_options import path_options
from trodden.cli.tables import grid, show_context, show_target, sparkline
from trodden.cli.terminal import printable

_SPARKS = 56
_PATHS_SHOWN = 10


@click.command()
@path_options
@period_options
@listing_options
def command(context: tuple[str, ...], format: str, output: Path | None, **options: Any) -> None:
    """Split a path's series into trend, daily and weekly seasons, and the rest.

    A table sketches each part of the most visited paths. The other formats have a row for each path and
    batch, in which probability = trend + daily + weekly + rest.

    \b
    Examples:
      trodden decompose --context /cart --target /pay
      trodden decompose --context /cart --format csv -o cart.csv
    """
    write_result(decompose(context or None, **options), format, output, _sketches)


def _sketches(table: pa.Table) -> str:
    if not len(table):
        return "No batch begins in that period."
    times = np.unique(times_of(table, "batch"))
    visits = table["count"].to_numpy().reshape(-1, len(times)).sum(axis=1)
    busiest = np.argsort(-visits, kind="stable")[:_PATHS_SHOWN]
    sketches = [_sketch(table.slice(row * len(times), len(times)), times) for row in busiest]
    if more := len(visits) - len(busiest):
        sketches.append(f"{more:,} less visited paths are left out; the other formats have all.")
    return "\n\n".join(sketches)


def _sketch(series: pa.Table, times: Ints) -> str:
    first = series.slice(0, 1).to_pylist()[0]
    step = int(np.median(np.diff(times))) if len(times) > 1 else DAY
    whole = "the whole period"
    cycles = {"daily": (DAY, "the first 24 hours"), "weekly": (7 * DAY, "the first 7 days")}
    rows = []
    for name in ("probability", "trend", "daily", "weekly", "rest"):
        values, weights = series[name].to_numpy(), series["context_count"].to_numpy() + 1e-9
        if name in cycles and not values.any():
            rows.append((name, "", "", "", "needs two cycles of shorter batches"))
            continue
        length, span = (max(1, cycles[name][0] // step), cycles[name][1]) if name in cycles else (None, whole)
        means = _pooled(values[:length], weights[:length])
        if np.isnan(means).all():
            rows.append((name, "", "", "", "no visits"))
            continue
        low, high = np.nanmin(means), np.nanmax(means)
        sign = "" if name in ("probability", "trend") else "+"
        rows.append((name, f"{low:{sign}.2%}", f"{high:{sign}.2%}", sparkline((means - low).tolist()), span))
    path = f"{show_context(first['context'])} → {show_target(first['target'])}"
    title = f"{path}, from {first['batch']:%Y-%m-%dT%H:%M:%SZ}"
    return f"{printable(title)}\n{grid(['part', 'low', 'high', 'shape', 'over'], rows, ['low', 'high'])}"


def _pooled(values: Floats, weights: Floats) -> Floats:
    """Weighted means of equal stretches, few enough for one line."""
    stretch = np.arange(len(values)) * min(_SPARKS, len(values)) // len(values)
    weights = weights * ~np.isnan(values)
    return ratio(np.bincount(stretch, np.nan_to_num(values) * weights), np.bincount(stretch, weights), np.nan)
