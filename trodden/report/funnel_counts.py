"""Counting the report's funnels by session. A day that has not changed keeps its counts."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import compact
from clickstream.time.calendar import day_name, day_number
from metrics.funnels.progress import Funnel
from metrics.review.twins import runs_of
from metrics.sums import PERIOD
from mr.questions.funnels import SumFunnels, WantedFunnel
from mr.questions.watch import Terms
from storage.files import fingerprint
from trodden.datasets.base import Partition
from trodden.datasets.days import Days
from trodden.datasets.report import FUNNEL_COUNTS
from trodden.datasets.sessions import SESSIONS, SessionReader
from trodden.report.draft import Draft


def count_funnels(
    draft: Draft, days: range, daily: Sequence[Funnel], attributes: list[str], others: Sequence[WantedFunnel]
) -> list[pa.Table | None]:
    """The `step_sums` of the `daily` funnels and then of the others, from one job."""
    store, snapshot, calendar = draft.project.store, draft.snapshot, draft.project.calendar
    shape = fingerprint(daily, attributes, calendar.timezone, FUNNEL_COUNTS.version)
    marks = {
        day_number(name): fingerprint(each.fingerprint, shape)
        for name, each in SESSIONS.of(snapshot).items()
        if daily and day_number(name) in days
    }
    work = Days({} if FUNNEL_COUNTS.is_outdated(snapshot) else FUNNEL_COUNTS.of(snapshot), marks)
    stale = [(calendar.start(day), calendar.start(day + 1)) for day in work.stale]
    wanted = [*(WantedFunnel(each, stale, attributes) for each in daily), *others]
    needed = (
        day
        for each in wanted
        for start, stop in each.periods
        for day in calendar.days_between(start, stop - 1)
    )
    periods = (range(calendar.start(run.start), calendar.start(run.stop)) for run in runs_of(needed))
    question = SumFunnels(terms=Terms(), wanted=wanted)
    tables = list(SessionReader(draft.asker, question.terms).ask(question, *periods)) if wanted else []

    draft.funnel_counts = work.kept
    for day in work.stale if store.writer else ():  # only a night's store may be written to
        is_own = (pc.field(PERIOD) == calendar.start(day)) & (pc.field("funnel") < len(daily))
        files = (
            store.write_arrow(f"funnel_counts/day={day_name(day)}", compact(each.filter(is_own)))
            for each in tables
        )
        draft.funnel_counts[day_name(day)] = Partition(marks[day], tuple(files))
    tables += (store.read_table(file) for each in work.kept.values() for file in each.files)
    if not tables:
        return [None] * len(wanted)
    sums = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    return [sums.filter(pc.field("funnel") == number) for number in range(len(wanted))]
