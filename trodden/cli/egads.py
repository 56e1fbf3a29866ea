"""trodden egads"""

import logging
from pathlib import Path
from typing import Any

import click
import numpy as np

from clickstream.errors import TroddenError
from dect.egads import egads_lines
from dect.grid import ratio
from storage.snapshot import Snapshot
from trodden.api.arguments import times_between
from trodden.api.decompose import chosen_paths
from trodden.api.paths import PathQuery
from trodden.cli.options import config_option, period_options
from trodden.cli.output import write_text
from trodden.cli.path_options import path_options
from trodden.path_reader import Grain, PathReader
from trodden.project import Project, read

log = logging.getLogger("trodden")

_MOST_POINTS = 10_000_000


@click.command()
@path_options
@period_options
@click.option("--by", type=click.Choice(["window", "batch"]), default="window", show_default=True)
@click.option("-o", "--output", type=Path, metavar="FILE", help="Write to a file.")
@config_option
def command(context: tuple[str, ...], by: Grain, output: Path | None, config: Path, **rest: Any) -> None:
    """Export series in the CSV form that EGADS reads.

    The first column is the time in epoch seconds, and each other column one path's probability.

    \b
    Examples:
      trodden egads --context /cart --target /pay -o pay.csv
      trodden egads --target /pay --by batch
    """
    query = PathQuery(context or None, by=by, zeros=True, **rest)

    def export(project: Project, snapshot: Snapshot) -> str:
        reader = PathReader(project, snapshot)
        times = reader.times(by, times_between(project, query.since, query.until))
        chosen = chosen_paths(reader, query, len(times), _MOST_POINTS)
        if not times:
            raise TroddenError(f"no {by} begins in that period")
        shares = ratio(*reader.counts(by, chosen, times, len(times)), np.nan)
        if holes := np.isnan(shares).sum():
            log.warning(f"{holes:,} of {shares.size:,} points had no visits, and were interpolated for EGADS")
        return "\n".join(egads_lines(chosen, project.batches.starts(np.array(times)), shares))

    write_text(read(config, "paths", export), output)
