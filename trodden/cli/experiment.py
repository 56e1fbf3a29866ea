"""trodden experiment"""

from pathlib import Path
from typing import get_args

import click
import pyarrow as pa

from mr.runtime.settings import RunnerName
from trodden.api.experiment import experiment
from trodden.cli.options import listing_options
from trodden.cli.output import write_result
from trodden.cli.tables import grid
from trodden.cli.terminal import progress_bar

_FIGURES = {"auc": "{:.3f}", "auc_change": "{:+.1%}", "model_size": "{:,.0f}", "size_change": "{:+.0%}"}


@click.command()
@click.option("-r", "--runner", type=click.Choice(get_args(RunnerName)), help="Where the jobs run.")
@click.option("--workers", type=click.IntRange(1), help="Tasks at once.")
@listing_options
def command(
    runner: RunnerName | None, workers: int | None, format: str, output: Path | None, config: Path
) -> None:
    """Compare the paper's weightings and feature selections, and the default recipe, on your campaigns.

    AUC and model size are means over the campaigns, weighted by their conversions. It reads the stored
    profiles, and changes nothing.

    \b
    Examples:
      trodden experiment
      trodden experiment --format csv -o experiment.csv
    """
    with progress_bar() as progress:
        results = experiment(runner=runner, workers=workers, progress=progress, config=config)
    write_result(results, format, output, _show)


def _show(results: pa.Table) -> str:
    rows, previous = [], None
    for row in results.to_pylist():
        figures = ("" if row[key] is None else form.format(row[key]) for key, form in _FIGURES.items())
        rows.append(["" if row["table"] == previous else row["table"], row["variant"], *figures])
        previous = row["table"]
    headers = ["table", "variant", "AUC", "AUC change", "model size", "size change"]
    return grid(headers, rows, headers[2:])
