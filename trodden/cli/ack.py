"""trodden ack"""

from pathlib import Path

import click

from trodden.api.ack import ack
from trodden.cli.options import config_option


@click.command()
@click.argument("id")
@click.option("--note", metavar="TEXT", help="Why; `trodden anomalies --muted` shows it.")
@click.option("--undo", is_flag=True, help="Hear of it again.")
@config_option
def command(id: str, note: str | None, undo: bool, config: Path) -> None:
    """Mute an incident in `anomalies`, the report and the news.

    \b
    Examples:
      trodden ack i-9a2cf760 --note "the autumn banner"
      trodden ack i-9a2cf760 --undo
    """
    ack(id, note, undo=undo, config=config)
    click.echo(f"{id} is no longer acknowledged." if undo else f"{id} is muted.")
