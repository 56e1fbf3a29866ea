"""The rate of an event on a page, by the path that led there."""

from functools import partial
from typing import Literal, get_args

import numpy as np
import pyarrow as pa

from clickstream.blocks import Ints, rows_by
from clickstream.errors import UsageError
from clickstream.sessions.session import Sessions
from clickstream.slices import Where, joined
from clickstream.time.calendar import Batches
from clickstream.time.lengths import DAY
from dect.click_rates import rates_by_path, rates_by_view, rates_over_time
from dect.clicks import Views, Within, add_tallies
from dect.moments import EVENT, matching
from storage.snapshot import Snapshot
from trodden.api.arguments import When, times_between
from trodden.datasets.sessions import SessionReader
from trodden.datasets.steps import steps_of
from trodden.project import CONFIG, Config, Project, read

By = Literal["total", "batch", "day", "week", "view"]

LONGEST_ORDER = 16


def clicks(
    step: str,
    event: str,
    *,
    within: Within = "session",
    by: By = "total",
    order: int | None = None,
    min_visits: int = 1,
    where: Where = None,
    split: str | None = None,
    since: When | None = None,
    until: When | None = None,
    config: Config = CONFIG,
) -> pa.Table:
    """How often `step` is followed by an event of this type, by the steps before it (`context`).

    Within "session", `visits` are first arrivals and the event may come any time later. Within "step"
    they are all views, and it must come before the next step. The row with an empty context is the page's
    own; `lift` is against it. A path's `rate` and 95% interval are shrunk toward its shorter path.

    By batch, day or week there is a row for each `period`. By view there is no context, but a row for a
    session's first view of the page, its second, and so on.

    `where` chooses sessions by their attributes. With a `split`, each of its values gets the rows that
    it would get alone.
    """
    for name, value, choices in (("within", within, get_args(Within)), ("by", by, get_args(By))):
        if value not in choices:
            raise UsageError(f"{name} is {value!r}, which is none of {', '.join(choices)}")
    if order is not None and not 0 <= order <= LONGEST_ORDER:
        raise UsageError(f"order is {order}, but must be from 0 to {LONGEST_ORDER}")
    event = event.removeprefix(EVENT)

    def answer(project: Project, snapshot: Snapshot) -> pa.Table:
        pages, reader = steps_of(project, step), SessionReader(project, snapshot, where, split)
        period = times_between(project, since, until)
        groups = reader.split([period], partial(matching, step=pages[0]))
        periods = Batches(project.calendar, {"day": DAY, "week": 7 * DAY}.get(by, project.batches.length))

        def tally_of(sessions: Sessions, group: Ints) -> pa.Table:
            views = Views(sessions, pages, [event], within, group)
            if by == "view":
                return views.by_view()
            numbers = np.zeros(len(sessions), np.int64) if by == "total" else periods.of(sessions.start)
            return views.by_path(project.settings.paths.order if order is None else order, numbers)

        def rates_of(tally: pa.Table) -> pa.Table:
            if by in ("total", "view"):
                return rates_by_view(tally) if by == "view" else rates_by_path(tally, min_visits)
            rates = rates_over_time(tally, min_visits)
            starts = pa.array(periods.starts(rates["period"].to_numpy()), pa.timestamp("us", "UTC"))
            return rates.set_column(rates.column_names.index("period"), "period", starts)

        tallies = [tally_of(_no_sessions(), np.arange(0))]
        for sessions, group in reader.during(period, groups):
            tallies.append(tally_of(sessions, group))
            # Periods share no rows, so adding them up as they come would save nothing.
            tallies = [add_tallies(tallies)] if by in ("total", "view") else tallies
        reader.warn([*pages, EVENT + event])
        tally = pa.concat_tables(tallies)
        parts = [(number, tally.take(rows)) for number, rows in rows_by(tally["group"].to_numpy())]
        return joined(groups, ((number, rates_of(part)) for number, part in parts or [(0, tally)]))

    return read(config, "paths", answer)


def _no_sessions() -> Sessions:
    """Its tally gives a period without sessions the usual columns."""
    none, names = np.arange(0), pa.array([], pa.string())
    return Sessions(names, none, np.arange(1), none, names, none, none)
