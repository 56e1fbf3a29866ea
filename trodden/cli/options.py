"""The options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

config_option = click.option(
    "-c",
    "--config",
    type=Path,
    metavar="FILE",
    default="trodden.toml",
    help="The settings file.",
    show_default=True,
)


def listing_options(command: Command) -> Command:
    """Adds `config`, `format` and `output`."""
    formats = click.Choice(["table", "csv", "jsonl", "parquet"])
    command = config_option(command)
    command = click.option("-o", "--output", type=Path, metavar="FILE", help="Write to a file.")(command)
    return click.option("--format", type=formats, default="table", show_default=True)(command)


def period_options(command: Command) -> Command:
    """Adds `since` and `until`."""
    command = click.option("--to", "until", metavar="DAY", help="The last day, included.")(command)
    return click.option("--from", "since", metavar="DAY", help="The first day, such as 2026-01-31.")(command)
