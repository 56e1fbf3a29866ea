"""trodden forget"""

import logging
from pathlib import Path

import click

from clickstream.errors import UsageError
from trodden.api.forget import forget
from trodden.cli.options import config_option
from trodden.cli.terminal import progress_bar


@click.command()
@click.argument("users", nargs=-1, metavar="[USER]...")
@click.option(
    "-f", "--file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="User ids, one a line."
)
@config_option
def command(users: tuple[str, ...], file: Path | None, config: Path) -> None:
    """Erase users from every file of the store, and keep them out if their logs come again.

    Your logs, and files that you exported, are not touched.

    \b
    Examples:
      trodden forget u17 u42
      trodden forget --file erasure-requests.txt
    """
    ids = {*users, *(_read_ids(file) if file else ())}
    with progress_bar() as progress:
        events = forget(ids, progress=progress, config=config)
    click.echo(f"Events found and erased: {events:,}. Users kept out from now on: {len(ids):,}.")
    if not events:
        logging.getLogger("trodden").warning("no event was found: check the ids against `trodden profiles`")


def _read_ids(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text("utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8: save it as UTF-8") from None
