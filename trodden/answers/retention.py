"""Cohorts of people, and how many of them come back."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from clickstream.blocks import NAME, whole
from clickstream.slices import SPLIT_VALUES, Split, ranked, value_counts
from clickstream.time.coverage import Coverage
from clickstream.time.lengths import NEVER
from metrics.periods import By, Period, edges_of, periods_of
from metrics.retention import KEYS, cohort_table
from metrics.sums import added
from mr.questions.retention import CohortTask, FollowCohorts, PartOfDay
from mr.questions.sessions import SessionTask
from mr.questions.watch import Watch
from mr.runtime.bundles import bundles
from storage.people import Links
from storage.snapshot import Snapshot
from trodden.datasets.asking import Asker
from trodden.datasets.left_out import left_out_periods
from trodden.datasets.named_events import stretches
from trodden.datasets.orders import sessions_during
from trodden.datasets.sessions import session_task
from trodden.datasets.visitors import coverage
from trodden.project import Project

_ROWS_PER_TASK = 250_000
_ALL_TIME = range(-NEVER, NEVER)
_NO_SUMS = pa.schema(
    {"split": NAME, **dict.fromkeys(("cohort", "period", "users", "returned"), pa.int64())}
).empty_table()


def periods_over(data: Coverage, by: By, last_day: int | None = None) -> list[Period]:
    """The finished periods of the data: those that end by its last whole day, and by `last_day`."""
    if (last := data.last_whole_day) is None:
        return []
    last = last if last_day is None else min(last, last_day)
    return [each for each in periods_of(data.days, by, _ALL_TIME) if each.days[-1] <= last]


def cohorts(
    asker: Asker,
    watch: Watch,
    periods: list[Period],
    links: Links | None,
    *,
    first: str | None = None,
    then: str | None = None,
    entering: range = _ALL_TIME,
    split: str | None = None,
    limit: int = SPLIT_VALUES,
) -> pa.Table:
    """The `cohort_table` of these periods. Nothing before them is read."""
    project, snapshot, sums = asker.project, asker.snapshot, _NO_SUMS
    if periods:
        question = FollowCohorts(
            terms=watch.terms,
            first=first,
            then=then,
            edges=edges_of(periods, project.calendar, _ALL_TIME),
            entering=(entering.start, entering.stop),
            split=split,
            naming=project.settings.naming,
            links=links,
            left_out=left_out_periods(snapshot),
        )
        parts = sorted(_parts(project, snapshot, question), key=lambda each: each.day)
        tasks = list(map(CohortTask, bundles(parts, lambda each: each.rows, _ROWS_PER_TASK)))
        sums = added([sums, *asker.ask(question, tasks, watch)], KEYS)
    sizes = value_counts(whole(sums["split"]), np.asarray(sums["users"]))
    kept = Split.of_ranked(split or "", ranked([sizes])["value"], limit)
    return cohort_table(sums, kept, periods, coverage(snapshot))


def _parts(project: Project, snapshot: Snapshot, question: FollowCohorts) -> Iterator[PartOfDay]:
    """Read from the first period whichever cohorts are asked for, or earlier visitors would seem new."""
    times, steps = range(question.edges[0], question.edges[-1]), (question.first, question.then)
    if None in steps:
        for day, file in session_task(project, snapshot, times).files:
            yield PartOfDay(day, SessionTask(times.start, times.stop, [(day, file)]))
    for events in stretches(project, snapshot, times) if steps != (None, None) else ():
        sessions = sessions_during(project, snapshot, range(events.start, events.stop))
        yield PartOfDay(project.calendar.day(events.start), sessions, events)
