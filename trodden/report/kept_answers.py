"""A cache of the slow questions' answers, each kept until its inputs change."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from clickstream.time.calendar import day_number
from clickstream.time.lengths import NEVER
from storage.files import fingerprint
from trodden import __version__
from trodden.datasets.asking import Asker
from trodden.datasets.base import Derived, Partition
from trodden.datasets.people import SIGN_INS, links
from trodden.datasets.report import ANSWERS
from trodden.datasets.sessions import SESSIONS
from trodden.report.draft import Draft, Json


def kept_rows(draft: Draft, name: str, inputs: object, ask: Callable[[Asker], Sequence[Json]]) -> list[Json]:
    """The rows that `ask` gives, as JSON holds them: the stored ones, if those had the same `inputs`."""
    project, mark = draft.project, fingerprint(inputs, ANSWERS.version, __version__)
    answer = ANSWERS.of(draft.snapshot).get(name)
    if answer is None or answer.fingerprint != mark:
        # On one machine, threads spare the shuffle of every session.
        runner = draft.runner if draft.runner.settings.is_cluster else None
        draft.runner.release_workers()
        rows = ask(Asker(project, draft.snapshot, runner, project.threads(None)))
        answer = Partition(mark, facts=msgspec.json.decode(msgspec.json.encode(rows)))
    draft.answers[name] = answer
    return answer.facts


def marks(draft: Draft, dataset: Derived[Any], days: range) -> list[str]:
    """The fingerprints of these days."""
    stored = dataset.of(draft.snapshot).items()
    return [f"{name} {day.fingerprint}" for name, day in stored if day_number(name) in days]


def marks_of_people(draft: Draft, days: range) -> object:
    """The fingerprints of these days' sessions, and of the sign-ins that link them by the last day's end."""
    known = links(draft.snapshot)
    rules = known and (known.lookback, known.timeout, sorted(known.placeholders))
    return marks(draft, SESSIONS, days), marks(draft, SIGN_INS, range(-NEVER, days.stop)), rules
