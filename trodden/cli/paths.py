"""trodden paths"""

import difflib
from itertools import chain
from pathlib import Path
from typing import Any

import click
import numpy as np

from clickstream.time.calendar import moment_of
from storage.snapshot import Snapshot
from trodden.api.arguments import times_between
from trodden.api.paths import SCHEMA, PathQuery
from trodden.cli.options import listing_options, period_options
from trodden.cli.output import write_result, write_text
from trodden.cli.path_options import path_options
from trodden.cli.tables import grid, show_context, show_target, sparkline
from trodden.datasets.tree import PathFilter, PathReader
from trodden.project import Project, read
from trodden.state.health import status_of

_SPARKS = 28


@click.command()
@path_options
@period_options
@click.option("--by", type=click.Choice(["window", "batch", "total"]), default="window", show_default=True)
@click.option("--zeros", is_flag=True, help="Also the rows in which a path was not taken.")
@click.option("--limit", type=click.IntRange(1), default=30, show_default=True, help="Paths in a table.")
@listing_options
def command(
    context: tuple[str, ...], limit: int, format: str, output: Path | None, config: Path, **rest: Any
) -> None:
    """How often each path is taken, over time.

    A table shows the most visited paths, each with a sparkline of its share. The other formats have a
    row for each kept path and window. Windows overlap; batches can be summed.

    \b
    Examples:
      trodden paths --context /cart --target /pay     one path
      trodden paths --context /cart                   all targets of a context
      trodden paths --target /pay                     all contexts of a target
      trodden paths --start --by batch --format csv   where sessions begin
    """
    query = PathQuery(context or None, **rest)

    def write(project: Project, snapshot: Snapshot) -> None:
        if format == "table":
            write_text(overview(PathReader(project, snapshot), query, limit), output)
            return
        tables = query.tables(project, snapshot)
        write_result(chain([next(tables, SCHEMA.empty_table())], tables), format, output)

    read(config, "paths", write)


def overview(reader: PathReader, query: PathQuery, limit: int) -> str:
    project = reader.project
    wanted = query.filter(project)
    kept = reader.kept(wanted)
    batches = reader.times("batch", times_between(project, query.since, query.until))
    if not len(kept.paths):
        return _why_none(reader, wanted)
    if not batches:
        return "No batch begins in that period."

    chosen = kept.paths.take(np.argsort(-kept.visits, kind="stable")[:limit])
    count, context_count = reader.counts("batch", chosen, batches, min(_SPARKS, len(batches)))
    shares = np.divide(count, context_count, out=np.full(count.shape, np.nan), where=context_count > 0)
    visits, seen = count.sum(axis=1), context_count.sum(axis=1)
    contexts, targets = (column.to_pylist() for column in chosen.to_columns().values())
    rows = (
        (
            show_context(contexts[row]),
            show_target(targets[row]),
            f"{visits[row]:,}",
            f"{visits[row] / seen[row]:.1%}" if seen[row] else "",
            sparkline(shares[row].tolist()),
        )
        for row in np.argsort(-visits, kind="stable")
    )
    first, last = (moment_of(project.batches.start(batch)) for batch in (batches.start, batches.stop))
    shown = f"{len(chosen):,} of {len(kept.paths):,}" if len(chosen) < len(kept.paths) else f"{len(chosen):,}"
    table = grid(["context", "target", "visits", "share", "share over time"], rows, ["visits", "share"])
    return f"{table}\n\n{shown} paths, {first:%Y-%m-%dT%H:%M:%SZ} to {last:%Y-%m-%dT%H:%M:%SZ}"


def _why_none(reader: PathReader, wanted: PathFilter) -> str:
    settings, status = reader.project.settings.paths, status_of(reader.project, reader.snapshot)
    if status.paths and status.paths.note:
        return f"No path is kept: {status.paths.note}."
    if wanted.context is not None and wanted.order not in (None, len(wanted.context)):
        return f"That context is of order {len(wanted.context)}, not {wanted.order}."
    if max(len(wanted.context or ()), wanted.order or 0) > settings.order:
        return f"No context is that long: `paths.order` is {settings.order}."
    names = reader.kept(PathFilter(order=0)).paths.names.to_pylist()
    for step in chain(wanted.context or (), wanted.targets or ()):
        if step is not None and step not in names:
            close = difflib.get_close_matches(step, names, 3)
            return f"No kept path has the step {step!r}." + (
                f" Nearest: {', '.join(map(repr, close))}." if close else ""
            )
    return f"No such path has the {settings.min_visits} visits that `paths.min_visits` asks for."
