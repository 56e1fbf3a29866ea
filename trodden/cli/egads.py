"""trodden egads"""

from pathlib import Path
from typing import Any

import click

from trodden.api.egads import Grain, egads
from trodden.api.paths import PathQuery
from trodden.cli.options import config_option, period_options
from trodden.cli.output import write_text
from trodden.cli.path_options import path_options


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

    write_text(egads(query, by, config), output)
