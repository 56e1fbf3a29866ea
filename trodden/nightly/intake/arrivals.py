"""Identifying the files that have changed, and what known content each begins with."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from mr.inputs.logs import Problem
from mr.jobs.survey_logs import Survey, Surveyed, SurveyLogs
from storage.ledger import Identity
from trodden.nightly.intake.listing import Found
from trodden.nightly.stages.base import Night


@dataclass
class Arrival:
    found: Found
    identity: Identity
    row_groups: list[int] | None
    beginnings: list[str] = field(default_factory=list)  # digests, the shortest first


def survey(night: Night, files: list[Found]) -> tuple[list[Arrival], dict[Found, Problem]]:
    arrivals, problems = [], {}
    for found, result in _run(night, dict.fromkeys(files, ())):
        if result.identity:
            arrivals.append(Arrival(found, result.identity, result.row_groups))
        elif result.problem:
            problems[found] = result.problem
    return arrivals, problems


def find_beginnings(night: Night, arrivals: list[Arrival], known: Iterable[Identity]) -> None:
    """Read again the few files that may begin with a known content or with each other, to be sure."""
    by_last_mark: dict[tuple[str, ...], set[Identity]] = {}
    for identity in (*known, *(arrival.identity for arrival in arrivals)):
        if identity.length:
            by_last_mark.setdefault(identity.marks[-1:], set()).add(identity)

    lengths = {}
    for arrival in arrivals:
        marks = [(), *((mark,) for mark in arrival.identity.marks)]
        similar = (identity for mark in marks for identity in by_last_mark.get(mark, ()))
        if candidates := {identity.length for identity in similar if identity.may_begin(arrival.identity)}:
            lengths[arrival.found] = tuple(sorted(candidates))
    beginnings = {found: result.beginnings for found, result in _run(night, lengths)}
    for arrival in arrivals:
        arrival.beginnings = beginnings.get(arrival.found, [])


def _run(night: Night, lengths: dict[Found, tuple[int, ...]]) -> list[tuple[Found, Surveyed]]:
    tasks = {Survey(found.url, found.source, wanted): found for found, wanted in lengths.items()}
    sources = list(night.project.settings.source)
    results = {
        each.task: each for each in night.runner.run(SurveyLogs, night.project.store, sources, list(tasks))
    }
    return [(found, results[task]) for task, found in tasks.items()]
