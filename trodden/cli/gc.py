"""trodden gc"""

from pathlib import Path

import click

from trodden.api.gc import gc
from trodden.cli.options import config_option


@click.command()
@config_option
def command(config: Path) -> None:
    """Remove the files that the newest commit does not need.

    Each run does this too, but spares the commit before its own, for readers that are still at work.

    \b
    Example:
      trodden gc
    """
    removed = gc(config=config)
    click.echo(f"Removed {removed.files:,} files, {removed.bytes / 1e6:,.1f} MB.")
