"""Counting the report's funnels, with what earlier nights counted of the days that have not changed."""

from collections.abc import Sequence

from msgspec.structs import replace

from clickstream.actions import Action
from clickstream.time.calendar import day_number
from dect.funnels.breakdown import Group
from mr.inputs.sessions import SessionDay
from mr.jobs.count_funnels import TOTALS, CountFunnels, FunnelSpec, Kept, Totals, Wanted
from mr.runtime.bundles import bundles
from storage.files import fingerprint
from trodden.datasets.base import Partition
from trodden.datasets.report import FUNNEL_COUNTS
from trodden.datasets.sessions import SESSIONS
from trodden.report.draft import Draft
from trodden.report.periods import Timeline

_SESSIONS_PER_TASK = 100_000


def count_funnels(
    draft: Draft, days: range, goals: list[Action], daily: Sequence[Wanted], others: Sequence[Wanted]
) -> tuple[Totals, list[list[Group]]]:
    """The groups of the `daily` funnels, and then of the others. One that nobody entered has none."""
    project, calendar = draft.project, draft.project.calendar
    sessions = {day_number(name): day for name, day in SESSIONS.of(draft.snapshot).items() if day.files}
    marks = {day: sessions[day].fingerprint for day in days if day in sessions}
    counted = [goals, *(replace(each, edges=[]) for each in daily)]
    names = [fingerprint(each, project.settings.timezone, FUNNEL_COUNTS.version) for each in counted]
    stored, kept = FUNNEL_COUNTS.of(draft.snapshot), {}
    for key, name in enumerate(names, TOTALS):
        if name in stored and (alike := stored[name].facts.items() & marks.items()):
            kept[key] = Kept(stored[name].files[0], frozenset(day for day, _ in alike))

    needed = {
        day for key in range(len(names)) for day in marks if key not in kept or day not in kept[key].days
    }
    for start, *_, stop in (each.edges for each in others):
        needed.update(range(calendar.day(start), min(calendar.day(stop) + 1, days.stop)))
    files = [
        SessionDay(day, (file,)) for day in sorted(needed & sessions.keys()) for file in sessions[day].files
    ]
    tasks = [[], *bundles(files, lambda each: each.files[0].rows, _SESSIONS_PER_TASK)]

    edges, wanted = Timeline.of_days(days, calendar).edges.tolist(), [*daily, *others]
    # Only a night's store may be written to.
    to_keep = frozenset(range(len(names)) if project.store.writer else ())
    spec = FunnelSpec(days.start, edges, goals, wanted, kept, to_keep)
    reducers = min(len(wanted) + 1, draft.runner.workers)
    results = draft.runner.run(CountFunnels, project.store, spec, tasks, reducers)
    for each in results:
        if each.file:
            draft.funnel_counts[names[each.key]] = Partition(names[each.key], (each.file,), marks)
    groups = {each.key: each.groups for each in results}
    totals = next(each.totals for each in results if each.totals)
    return totals, [groups.get(key, []) for key, _ in enumerate(wanted, TOTALS + 1)]
