"""trodden restore"""

from pathlib import Path

import click

from trodden.api.restore import restore
from trodden.cli.options import config_option
from trodden.cli.terminal import progress_bar


@click.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@config_option
def command(files: tuple[str, ...], config: Path) -> None:
    """Bring back the rows that the last correction of a file replaced. `trodden status` lists the files.

    The rows are kept for `keep_removed`. After that, a copy of their log brings them back.

    \b
    Example:
      trodden restore logs/today.csv
    """
    with progress_bar() as progress:
        rows = restore(files, progress=progress, config=config)
    click.echo(f"Rows that count again: {rows:,}.")
