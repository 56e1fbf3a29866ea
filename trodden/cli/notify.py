"""trodden notify"""

from pathlib import Path

import click

from trodden.api.notify import notify
from trodden.cli.options import config_option


@click.command()
@click.option("--test", is_flag=True, help="Send a sample instead.")
@config_option
def command(test: bool, config: Path) -> None:
    """Send all unsent news as one message to each URL of [notify].

    With no URL it prints the message, for cron to mail. With no news it is silent. Data older than max_age
    is news, once a day. If a URL fails it exits 1, and that URL's news waits.

    \b
    Examples:
      trodden notify --test
      trodden run --notify
    """
    notify(test=test, config=config)
