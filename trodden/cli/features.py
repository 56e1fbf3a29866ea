"""trodden features"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import msgspec

from trodden.api.features import feature_lines, tables
from trodden.cli.options import listing_options
from trodden.cli.output import write_json_lines, write_result, write_text
from trodden.cli.tables import grid


@click.command()
@click.option("--user", help="Only this user, device or account:ID.")
@click.option("--limit", type=click.IntRange(1), default=5, show_default=True, help="Users in a table.")
@listing_options
def command(user: str | None, limit: int, format: str, output: Path | None, config: Path) -> None:
    """What the built-in modules, and then your own, make of the latest monthly profiles.

    \b
    Examples:
      trodden features --user u17
      trodden features --format parquet -o features.parquet
    """

    lines = feature_lines(user, config)
    if format == "jsonl":
        write_json_lines(lines, output)
    elif format == "table":
        write_text(_show(lines, limit, user), output)
    else:
        write_result(tables(lines), format, output)


def _show(lines: Iterator[bytes], limit: int, user: str | None) -> str:
    rows = []
    for record in map(msgspec.json.decode, islice(lines, limit)):
        for feature_type, amounts in record["features"].items():
            rows += [
                (record["user"], feature_type, name, f"{amount:,.10g}") for name, amount in amounts.items()
            ]
        for key, value in record.get("meta", {}).items():
            rows.append((record["user"], "(meta)", key, msgspec.json.encode(value).decode()))
    if not rows:
        return (
            "No user is in the latest profiles."
            if user is None
            else f"{user!r} is not in the latest profiles."
        )
    more = "\n\nThere are more: raise --limit, or use --format jsonl." if next(lines, None) else ""
    return grid(["user", "type", "feature", "amount"], rows, ["amount"]) + more
