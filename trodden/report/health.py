"""Section: data health."""

from dataclasses import dataclass

import numpy as np

from dect.grid import Grid
from trodden.datasets.incidents import gaps
from trodden.report.draft import Draft
from trodden.report.periods import frame, local_times, period_starts
from trodden.report.wording import counted, short_day
from trodden.state.health import Status


@dataclass(frozen=True)
class Health:
    status: Status
    gaps: list[str]  # within days that have some data
    traffic_chart: int | None
    density_chart: int | None


def health(draft: Draft, status: Status, grid: Grid | None, now: int) -> Health:
    return Health(
        status,
        _gaps(draft, status, now),
        _traffic_chart(draft, grid) if grid else None,
        _density_chart(draft, status),
    )


def _gaps(draft: Draft, status: Status, now: int) -> list[str]:
    stretches = [local_times(gap, draft.project.calendar) for gap in gaps(draft.project, draft.snapshot, now)]
    return [
        f"{start:%H:%M} on {short_day(start)} to {end:%H:%M} on {short_day(end)}"
        for start, end in stretches
        if not (start.date() in status.missing_days and start.time() == end.time())
    ]


def _traffic_chart(draft: Draft, grid: Grid) -> int:
    sessions = np.add.reduceat(grid.sessions, period_starts(grid)).tolist()
    return draft.add_chart(
        **frame(grid), lines=[{"name": "sessions", "values": sessions}], unit="count", height=190
    )


def _density_chart(draft: Draft, status: Status) -> int | None:
    if not (status.profiles and status.profiles.users):
        return None
    users = status.profiles.density
    days = range(1, len(users) + 1)
    return draft.add_chart(
        axis={
            "labels": [f"Seen on {counted(day, 'day')}" for day in days],
            "ticks": list(enumerate(map(str, days))),
        },
        lines=[{"name": "users", "values": users}],
        unit="count",
        dots=True,
        height=190,
    )
