"""The options by which commands choose paths."""

import click

from trodden.cli.options import Command

_OPTIONS = (
    click.option("--context", multiple=True, metavar="STEP", help="Once for each step, oldest first."),
    click.option("--target", metavar="STEP", help="The step that follows."),
    click.option("--start", is_flag=True, help="The context begins at the start of the session."),
    click.option("--exit", is_flag=True, help="The target is the exit."),
    click.option(
        "--order", type=click.IntRange(0), help="Only contexts of this length; 0 gives pages' own shares."
    ),
)


def path_options(command: Command) -> Command:
    """Adds `context`, `target`, `start`, `exit` and `order`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
