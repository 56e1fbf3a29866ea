"""A store's status in a few lines."""

from collections.abc import Iterator

from trodden.cli.terminal import printable
from trodden.health import PathStatus, Reason, Status

_DAYS_SHOWN = 8


def laid_out(lines: list[tuple[str, str]]) -> str:
    return "\n".join(f"{label:<10} {printable(text)}" for label, text in lines)


def summary(status: Status) -> Iterator[tuple[str, str]]:
    """Labels and their text."""
    if status.first_day:
        missing = ", ".join(map(str, status.missing_days[:_DAYS_SHOWN]))
        more = f" and {len(status.missing_days) - _DAYS_SHOWN:,} more" * (
            len(status.missing_days) > _DAYS_SHOWN
        )
        yield (
            "days",
            f"{status.first_day} to {status.last_day}" + (f"; missing {missing}{more}" if missing else ""),
        )
    rows = status.events
    dropped = f"{rows.duplicate:,} duplicate, {rows.filtered:,} filtered, {rows.rejected:,} rejected"
    yield "rows", f"{rows.read:,} read: {rows.kept:,} kept, {dropped}"
    if status.filtered:
        yield "filtered", _reasons(status.filtered)
    if status.rejected:
        yield "rejected", f"{_reasons(status.rejected)}; `trodden status --rejected` lists them"
    if status.paths:
        yield from _paths(status.paths)
    if status.profiles:
        yield (
            "profiles",
            f"{status.profiles.users:,} users a month, seen on {status.profiles.mean_days} days each",
        )
    if status.behind:
        yield "behind", f"{', '.join(status.behind)}: built before the newest events came"


def _paths(paths: PathStatus) -> Iterator[tuple[str, str]]:
    left_out = f" ({paths.steps_left_out:,} left out, past `max_length`)" if paths.steps_left_out else ""
    yield "sessions", f"{paths.sessions:,}, of {paths.steps:,} steps{left_out}"
    by_order = ", ".join(f"{count:,} of order {order}" for order, count in enumerate(paths.kept_by_order))
    yield (
        "paths",
        f"none kept: {paths.note}" if paths.note else f"{sum(paths.kept_by_order):,} kept: {by_order}",
    )


def _reasons(reasons: list[Reason]) -> str:
    return ", ".join(f"{each.rows:,} {each.reason}" for each in sorted(reasons, key=lambda each: -each.rows))
