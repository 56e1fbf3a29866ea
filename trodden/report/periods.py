"""The time that the report covers, cut into few enough periods to draw."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from clickstream.blocks import Ints, Mask
from clickstream.time.calendar import Calendar, moment_of
from clickstream.time.lengths import DAY
from dect.gaps import missing_columns
from dect.grid import Grid
from trodden.report.draft import Json
from trodden.report.wording import short_day

DAYS = 91  # the newest; so a night's report costs the same however long the history is
_MOST_PERIODS = 60  # under a day long


def period_starts(grid: Grid) -> Ints:
    """The first column of each period, up to the last with a session: whole days, unless there are few."""
    width = _width(grid)
    return np.arange(0, np.flatnonzero(grid.sessions)[-1] + 1, width) if width else grid.day_starts


def frame(grid: Grid) -> Json:
    """The axis and the marks of a chart with a point for each period."""
    starts = period_starts(grid)
    length = grid.step * (_width(grid) or grid.per_day)
    return {
        "axis": time_axis(local_times(grid.edges[starts], grid.batches.calendar), length),
        "marks": missing_marks(np.logical_and.reduceat(missing_columns(grid), starts)),
    }


def _width(grid: Grid) -> int | None:
    """The columns in a period, if it is under a day."""
    used = np.flatnonzero(grid.sessions)[-1] + 1
    widths = (w for w in range(1, grid.per_day) if grid.per_day % w == 0 and used <= w * _MOST_PERIODS)
    return next(widths, None)


def local_times(instants: Iterable[int], calendar: Calendar) -> list[datetime]:
    return [moment_of(int(instant)).astimezone(ZoneInfo(calendar.timezone)) for instant in instants]


def time_axis(starts: Sequence[datetime], length: int) -> Json:
    """Labels and ticks for periods that begin at these local times, and are about this long."""
    ends = [start + timedelta(microseconds=length) for start in starts]
    if length > DAY:
        labels = [
            f"{short_day(a)} to {short_day(b - timedelta(1))}" for a, b in zip(starts, ends, strict=True)
        ]
    elif length == DAY:
        labels = [f"{start:%a} {short_day(start)}" for start in starts]
    else:
        labels = [f"{a:%a} {short_day(a)}, {a:%H:%M} to {b:%H:%M}" for a, b in zip(starts, ends, strict=True)]

    if length >= DAY:
        return {"labels": labels, "ticks": list(enumerate(map(short_day, starts)))}
    if len(starts) * length <= 2 * DAY:
        return {"labels": labels, "ticks": [(at, f"{start:%H:%M}") for at, start in enumerate(starts)]}
    new_days = [at for at in range(1, len(starts)) if starts[at].date() != starts[at - 1].date()]
    return {"labels": labels, "ticks": [(at, short_day(starts[at])) for at in new_days]}


def missing_marks(missing: Mask) -> list[Json]:
    """A grey stretch for each run of periods without data."""
    edges = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2).tolist()
    name = "no data" if len(edges) <= 2 else None  # more labels would collide
    return [{"first": first, "last": stop - 1, "look": "missing", "name": name} for first, stop in edges]
