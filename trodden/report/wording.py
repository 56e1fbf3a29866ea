"""Numbers, days and paths as the report words them. assets/text.js does the same in the browser."""

import re
from collections.abc import Iterable, Sequence
from datetime import date

from markupsafe import Markup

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


def marked(sentence: str, steps: Iterable[Step]) -> Markup:
    """The sentence as HTML, with the names of steps set off: "/" alone reads like a slip."""
    names = "|".join(re.escape(step) for step in sorted(filter(None, steps), key=len, reverse=True))
    parts = re.split(f"(?<= )({names})(?=[ ,;])", sentence) if names else [sentence]
    chip = Markup('<span class="step">{}</span>')
    return Markup().join(
        chip.format(step_name(part, "")) if at % 2 else part for at, part in enumerate(parts)
    )


def path_name(path: Sequence[Step]) -> str:
    context = [step_name(step, "(start)") for step in path[:-1]] or ["(anywhere)"]
    return " → ".join([*context, step_name(path[-1], "(exit)")])
