"""The sessions or users that take some steps in order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import Ints, group, rows_by, times_of, whole
from clickstream.errors import UsageError
from clickstream.sessions.session import TIME_COLUMNS
from clickstream.slices import Split, Where, attribute_of, groups_of, joined
from clickstream.time.calendar import Batches
from clickstream.time.lengths import DAY
from dect.funnels.audience import WHO, Entrants, who_differs
from dect.funnels.progress import Funnel, Progress, session_progress
from dect.funnels.settings import Per, funnel_lengths
from dect.funnels.tables import count_steps, funnel_table
from dect.funnels.users import user_progress
from dect.moments import matching
from storage.snapshot import Snapshot
from trodden.api.arguments import When, times_between
from trodden.datasets.journeys import JourneyReader
from trodden.datasets.seams import seams
from trodden.datasets.sessions import SESSIONS, SessionReader, known_attributes
from trodden.datasets.steps import funnel_of
from trodden.project import CONFIG, Config, Project, read

By = Literal["total", "day", "week"]


def funnel(
    steps: Sequence[str],
    *,
    per: Per = "session",
    within: str | None = None,
    tolerance: str | None = None,
    by: By = "total",
    where: Where = None,
    split: str | None = None,
    since: When | None = None,
    until: When | None = None,
    compare: tuple[When | None, When | None] | None = None,
    config: Config = CONFIG,
) -> pa.Table:
    """A row for each step: the sessions, or `per` "user" the users, that took it after all those before.

    A step is a page or `event:<type>`, in which * is any text. Any other steps may come between. All must
    come `within` a length of time of the first, by default "7d" for users. With a `tolerance` such as
    "1s", a step may come that much too early; `out_of_order` counts those who came earlier still.

    A session counts in the period in which it began, and a user in that of their first step; both ends
    are included. `where` chooses sessions by their attributes, and `split` and `by` give the rows once for
    each `split` and `period`. `compare` is a second period, and adds its figures, the step that
    `differs_most`, and `who`: the slices in which each step's rate differs, if it does not for all alike.
    """
    query = FunnelQuery(
        steps,
        per=per,
        within=within,
        tolerance=tolerance,
        by=by,
        where=where,
        split=split,
        since=since,
        until=until,
        compare=compare,
    )
    return read(config, "paths", query.table)


class _Counts:
    """The `count_steps` of each group and period that anyone entered in."""

    def __init__(self, steps: int, periods: Batches | None, attributes: Sequence[str]) -> None:
        self._steps, self._periods = steps, periods
        self.entrants = Entrants(attributes)
        self.cells: dict[tuple[int, int], Ints] = defaultdict(lambda: np.zeros((2, steps), np.int64))

    def add(
        self, progress: Progress, groups: Ints, times: Ints, values: Mapping[str, pa.DictionaryArray]
    ) -> None:
        self.entrants.add(progress.reached, groups, values)
        entered = np.flatnonzero(progress.reached)
        groups = groups[entered]
        periods = self._periods.of(times[entered]) if self._periods else np.zeros_like(entered)
        for _, rows in rows_by(group(groups, periods)[0]):
            some = Progress(*(depths[entered[rows]] for depths in progress))
            self.cells[int(groups[rows[0]]), int(periods[rows[0]])] += count_steps(some, self._steps)


@dataclass(frozen=True)
class FunnelQuery:
    steps: Sequence[str]
    _: KW_ONLY
    per: Per = "session"
    within: str | None = None
    tolerance: str | None = None
    by: By = "total"
    where: Where = None
    split: str | None = None
    since: When | None = None
    until: When | None = None
    compare: tuple[When | None, When | None] | None = None

    def __post_init__(self) -> None:
        if not self.steps:
            raise UsageError("a funnel needs at least one step")
        if self.by not in get_args(By):
            raise UsageError(f"a funnel comes by total, day or week, not by {self.by!r}")
        if self.compare and self.by != "total":
            raise UsageError(f"a funnel is either compared with another period or by {self.by}, not both")
        try:
            funnel_lengths(self.per, self.within, self.tolerance)
        except ValueError as error:
            raise UsageError(str(error)) from None

    def table(self, project: Project, snapshot: Snapshot) -> pa.Table:
        funnel = funnel_of(
            project, snapshot, self.steps, *funnel_lengths(self.per, self.within, self.tolerance)
        )
        ends = [(self.since, self.until), *([self.compare] if self.compare else [])]
        periods = [times_between(project, *each) for each in ends]
        batches = (
            None if self.by == "total" else Batches(project.calendar, DAY * (7 if self.by == "week" else 1))
        )
        attributes = _comparable_attributes(project, snapshot, periods) if self.compare else []
        counts = [_Counts(len(funnel.steps), batches, attributes) for _ in periods]
        count = self._count_users if self.per == "user" else self._count_sessions
        split = count(project, snapshot, funnel, dict(zip(counts, periods, strict=True)))

        def rows_of(key: tuple[int, int]) -> pa.Table:
            table = funnel_table(funnel.steps, f"{self.per}s", *(each.cells[key] for each in counts))
            if self.compare:
                who = who_differs(counts[0].entrants, counts[1].entrants, key[0], len(table))
                table = table.append_column("who", pa.array(who, WHO))
            if batches is None:
                return table
            start = pa.scalar(batches.start(key[1]), pa.timestamp("us", "UTC"))
            return table.add_column(0, "period", pa.repeat(start, len(table)))

        if split is None and batches is None:
            return rows_of((0, 0))
        keys = sorted({key for each in counts for key in each.cells})
        return joined(split, [(key[0], rows_of(key)) for key in keys] or [(0, rows_of((0, 0))[:0])])

    def _count_sessions(
        self, project: Project, snapshot: Snapshot, funnel: Funnel, periods: dict[_Counts, range]
    ) -> Split | None:
        reader, first = SessionReader(project, snapshot, self.where, self.split), funnel.steps[0]
        split = reader.split(
            periods.values(), partial(matching, step=first, pattern=first in funnel.patterns)
        )
        for counts, period in periods.items():
            columns = [
                *TIME_COLUMNS * funnel.is_timed,
                *(ATTRIBUTE + name for name in counts.entrants.attributes),
            ]
            for sessions, groups in reader.during(period, split, columns):
                counts.add(session_progress(sessions, funnel), groups, sessions.start, sessions.attributes)
        reader.warn(funnel.steps, funnel.patterns)
        return split

    def _count_users(
        self, project: Project, snapshot: Snapshot, funnel: Funnel, periods: dict[_Counts, range]
    ) -> Split | None:
        attributes = next(iter(periods)).entrants.attributes
        labels = list(dict.fromkeys([*([] if self.split is None else [self.split]), *attributes]))
        reader = JourneyReader(project, snapshot, funnel, self.where, labels)
        found = {counts: user_progress(reader.moments(period), funnel) for counts, period in periods.items()}
        entered = {counts: users for counts, users in found.items() if users is not None}
        split = None
        if self.split is not None:
            split = Split.of(self.split, [attribute_of(users, self.split) for users in entered.values()])
        for counts, users in entered.items():
            progress = Progress(*(whole(users[name]).to_numpy() for name in Progress._fields))
            values = {name: attribute_of(users, name) for name in attributes}
            counts.add(progress, groups_of(users, split), times_of(users), values)
        reader.warn()
        return split


def _comparable_attributes(project: Project, snapshot: Snapshot, periods: Sequence[range]) -> list[str]:
    """Those that were read in the same way all through some periods."""
    if SESSIONS.is_outdated(snapshot):
        return []
    start, stop = min(each.start for each in periods), max(each.stop for each in periods)
    within = [seam for seam in seams(snapshot, project.calendar) if start < seam.time < stop]
    return [
        name
        for name in known_attributes(project, snapshot)
        if all(name not in seam.attributes for seam in within)
    ]
