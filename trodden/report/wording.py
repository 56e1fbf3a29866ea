"""Numbers, days and paths as the report words them. assets/text.js does the same in the browser."""

from collections.abc import Sequence
from datetime import date

from dect.paths import Step

_LONGEST_NAME = 200


def count(number: float) -> str:
    return f"{number:,.0f}"


def counted(number: int, noun: str) -> str:
    return f"{count(number)} {noun}{'s' * (number != 1)}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{100 * share:.2g}%"


def short_day(day: date) -> str:
    return f"{day.day} {day:%b}"


def days(first: date, last: date) -> str:
    if first == last:
        return f"{last.day} {last:%B %Y}"
    year = "" if first.year == last.year else f" {first.year}"
    return f"{first.day} {first:%B}{year} to {last.day} {last:%B %Y}"


def step_name(step: Step, edge: str) -> str:
    if step is None:
        return edge
    return (
        step if len(step) <= _LONGEST_NAME else f"{step[: _LONGEST_NAME // 2]}…{step[-_LONGEST_NAME // 2 :]}"
    )


def path_name(path: Sequence[Step]) -> str:
    return " → ".join([*(step_name(step, "(start)") for step in path[:-1]), step_name(path[-1], "(exit)")])
