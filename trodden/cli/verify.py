"""trodden verify"""

from pathlib import Path

import click

from clickstream.errors import TroddenError
from trodden.api.verify import verify
from trodden.cli.options import config_option
from trodden.cli.terminal import printable, progress_bar


@click.command()
@config_option
def command(config: Path) -> None:
    """Check every file against its checksum, then rebuild from the stored events and compare.

    It changes nothing, and exits 1 on a difference.

    \b
    Example:
      trodden verify || echo "look at the store"
    """
    with progress_bar() as progress:
        differences = verify(progress=progress, config=config)
    for difference in differences:
        click.echo(printable(difference))
    if differences:
        raise TroddenError("the store is damaged or out of date: `trodden run --rebuild` mends it")
    click.echo("The store is whole, and equals a rebuild.")
