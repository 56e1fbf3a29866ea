"""trodden report"""

from pathlib import Path

import click

from trodden.api.report import OUTPUT, write_report
from trodden.cli.options import config_option
from trodden.cli.terminal import printable


@click.command()
@click.option(
    "-o", "--output", type=Path, metavar="FILE", default=OUTPUT, show_default=True, help="Where to write it."
)
@config_option
def command(output: Path, config: Path) -> None:
    """Write one HTML file that opens offline: what changed, paths, click rates, campaigns and data health.

    It shows the store as it is, and names no user. Each `trodden run` also leaves it in the store, as
    report.html.

    \b
    Examples:
      trodden report
      trodden report -o /var/www/paths.html
    """
    click.echo(printable(str(write_report(output, config=config))))
