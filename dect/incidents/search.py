"""Take the strongest change, name its cause, expect it from then on, and look again."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from dect.gaps import complete_columns
from dect.grid import Grid
from dect.incidents.baseline import Baseline
from dect.incidents.causes import Cause, explain
from dect.incidents.describe import describe, named
from dect.incidents.incident import Incident
from dect.incidents.kinship import Kinship
from dect.incidents.scan import Scan
from dect.incidents.shape import bounds, is_drift, slack, weekly_repeats
from dect.incidents.shortlist import Shortlist

_MOST_CHANGES = 400  # bounds the search's time; nobody reads more
_NEARLY = -0.5  # standard errors short of the threshold, which a change may lose by bending its own seasons
_MOST_RELATED = 200  # bounds an incident's stored size
_MOST_TRIES = 6  # for one path; one that needs more has no usual share


class Found(NamedTuple):
    incidents: list[Incident]  # gravest first, without ids
    cut_short: bool = False  # weaker changes were left


def find_incidents(shortlist: Shortlist, grid: Grid, false_alarms: float) -> Found:
    complete = complete_columns(grid)
    if not len(shortlist.watched) or not complete.any():
        return Found([])
    baseline = Baseline(shortlist.watched, grid, complete)
    first = Scan(baseline, shortlist, false_alarms)
    suspects = np.flatnonzero((first.margin > _NEARLY) & ~first.collective).tolist()
    baseline.learn_apart_from({row: bounds(baseline, row, first.columns(row)) for row in suspects})

    scan, kin = Scan(baseline, shortlist, false_alarms), Kinship(shortlist.watched.paths)
    tries = np.zeros(len(shortlist.watched), np.int64)
    told: list[tuple[Cause, Incident]] = []
    for _ in range(_MOST_CHANGES):
        # A target's overall share follows every change upstream of it, so it is heard last.
        untold = tries < _MOST_TRIES
        seed = scan.strongest(untold & ~kin.overall)
        if seed is None and (seed := scan.strongest(untold & kin.overall)) is None:
            break
        tries[seed] += 1
        cause = explain(seed, baseline, scan, kin)
        repeats = weekly_repeats(baseline, cause.lead, cause.columns)
        if earlier := next((c for c, _ in told if _continues(c, cause, baseline, kin)), None):
            earlier.related = np.maximum(earlier.related, cause.related)
        elif not repeats and _is_news(cause, baseline):
            told.append((cause, describe(cause, baseline)))
        baseline.absorb(np.flatnonzero(cause.moved), [cause.columns, *repeats])
        scan.outdate(cause.moved)

    incidents = [_with_related(incident, cause, shortlist) for cause, incident in told]
    incidents.sort(key=lambda incident: (-abs(incident.excess), incident.start))
    return Found(incidents, cut_short=bool(tries.sum() == _MOST_CHANGES))


def _continues(earlier: Cause, cause: Cause, baseline: Baseline, kin: Kinship) -> bool:
    """Whether a change is what was left of an earlier one, which was no perfect step on every path."""
    if not earlier.reach[cause.lead]:
        return False
    old, new = earlier.columns, cause.columns
    near = slack(baseline.grid, old)
    overlaps = new.start < old.stop and old.start < new.stop
    # A change of the site accounts for all that leaves a page on which it showed.
    if earlier.related[kin.family(cause.lead) if earlier.scope == "site" else cause.lead].any():
        # Ramps and aftershocks touch an edge. Inside a long change, a new one can begin.
        edges = (old.start, old.stop) if baseline.complete[old.stop :].any() else (old.start,)
        touches = any(abs(edge - other) <= near for edge in edges for other in (new.start, new.stop))
        leads_up = earlier.scope == "site" and 0 < old.start - new.start < 7 * baseline.grid.per_day
        return touches or (overlaps and leads_up) or (overlaps and len(old) <= baseline.grid.per_day)
    if kin.overall[cause.lead] and cause.scope != "site":
        # It sums up many changes, so its own beginning is blurred.
        return overlaps and abs(new.start - old.start) <= max(near, len(new) // 2)
    return overlaps and abs(new.start - old.start) <= min(near, slack(baseline.grid, new))


def _is_news(cause: Cause, baseline: Baseline) -> bool:
    start, stop = cause.columns.start, cause.columns.stop
    # In the first days, what has no beginning or no end in sight may be how things used to be.
    unbounded = start < baseline.early and (stop >= 2 * baseline.early or not baseline.complete[:start].any())
    return not (unbounded or is_drift(baseline, cause.lead, cause.columns))


def _with_related(incident: Incident, cause: Cause, shortlist: Shortlist) -> Incident:
    rows = np.argsort(-cause.related.round(3), kind="stable")[: np.count_nonzero(cause.related)]
    return replace(
        incident, related=named(shortlist.watched.paths.take(rows[rows != cause.lead][:_MOST_RELATED]))
    )
