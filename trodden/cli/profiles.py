"""trodden profiles"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

import click

from profiles.codec import Record, decode
from profiles.settings import Period
from trodden.api.profiles import SCHEMA, ProfileQuery, tables
from trodden.cli.options import listing_options, period_options
from trodden.cli.output import write_json_lines, write_result, write_text
from trodden.cli.tables import grid

_ITEMS_SHOWN = 3


@click.command()
@click.option("--period", type=click.Choice(get_args(Period)), help="[default: monthly]")
@click.option("--date", metavar="DAY", help="The day on which the period ends. [default: the last with data]")
@period_options
@click.option("--user", help="Only this user, device or account:ID.")
@click.option("--limit", type=click.IntRange(1), default=30, show_default=True, help="Users in a table.")
@listing_options
def command(limit: int, format: str, output: Path | None, config: Path, **asked: Any) -> None:
    """Daily, weekly and monthly user profiles, or those of any days.

    \b
    Examples:
      trodden profiles --user u17
      trodden profiles --period daily --date 2026-01-31 --format jsonl
      trodden profiles --from 2026-01-01 --to 2026-02-15 --format parquet -o profiles.parquet
    """
    query = ProfileQuery(**asked)

    lines = query.stream(config)
    if format == "jsonl":
        write_json_lines(lines, output)
    elif format == "table":
        write_text(_users(lines, limit) if query.user is None else _days(lines, query.user), output)
    else:
        write_result(chain([SCHEMA.empty_table()], tables(lines)), format, output)


def _users(lines: Iterator[bytes], limit: int) -> str:
    records = [decode(line) for line in islice(lines, limit)]
    if not records:
        return "No user was seen in that period."
    rows = (
        (each["user"], str(len(each["days"])), each["days"][-1]["day"], *_summary(each["days"]))
        for each in records
    )
    more = "\n\nThere are more: raise --limit, or use --format jsonl." if next(lines, None) else ""
    return grid(["user", "days", "last seen", "events", "most often"], rows, ["days", "events"]) + more


def _days(lines: Iterator[bytes], user: str) -> str:
    if not (line := next(lines, None)):
        return f"The user {user!r} was not seen in that period."
    rows = (
        (day["day"], kind, item, f"{count:,}")
        for day in decode(line)["days"]
        for kind, items in day["counts"].items()
        for item, count in items.items()
    )
    return grid(["day", "type", "item", "count"], rows, ["count"])


def _summary(days: list[Record]) -> tuple[str, str]:
    counts = Counter[str]()
    for day in days:
        for kind, items in day["counts"].items():
            counts.update(
                {item if kind == "page" else f"{kind} {item}".strip(): n for item, n in items.items()}
            )
    return f"{counts.total():,}", ", ".join(name for name, _ in counts.most_common(_ITEMS_SHOWN))
