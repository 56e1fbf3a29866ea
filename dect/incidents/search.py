"""Take the strongest change, name its cause, expect it from then on, and look again."""

import numpy as np
from msgspec.structs import replace

from clickstream.blocks import Mask
from dect.grid import Grid
from dect.incidents.baseline import Baseline
from dect.incidents.causes import Cause, explain, slack
from dect.incidents.describe import describe, named
from dect.incidents.incident import Incident
from dect.incidents.kinship import Kinship
from dect.incidents.scan import Scan
from dect.incidents.shape import is_drift, is_weekly
from dect.incidents.shortlist import Shortlist

MOST_CHANGES = 400  # the strongest so many are followed up
_MOST_RELATED = 200
_MOST_TRIES = 6  # for one path; one that needs more has no usual share


def find_incidents(shortlist: Shortlist, grid: Grid, complete: Mask, false_alarms: float) -> list[Incident]:
    """The incidents on the listed paths, gravest first and without ids."""
    if not len(shortlist.watched):
        return []
    baseline = Baseline(shortlist.watched, grid, complete)
    scan, kin = Scan(baseline, shortlist, false_alarms), Kinship(shortlist.watched.paths)
    tries = np.zeros(len(shortlist.watched), np.int64)
    told: list[tuple[Cause, Incident]] = []
    for _ in range(MOST_CHANGES):
        waiting = (scan.margin > 0) & (tries < _MOST_TRIES)
        # A target's overall share follows every change upstream of it, so it is heard last.
        if (waiting & ~kin.overall).any():
            waiting &= ~kin.overall
        if not waiting.any():
            break
        seed = int(np.where(waiting, scan.margin, 0).argmax())
        tries[seed] += 1
        cause = explain(seed, baseline, scan, kin)
        if earlier := next((c for c, _ in told if _continues(c, cause, baseline, kin)), None):
            earlier.related = np.maximum(earlier.related, cause.related)
        elif _is_news(cause, baseline):
            told.append((cause, describe(cause, baseline)))
        baseline.absorb(np.flatnonzero(cause.moved), cause.columns)
        scan.update(np.flatnonzero(cause.moved))

    incidents = [_with_related(incident, cause, shortlist) for cause, incident in told]
    return sorted(incidents, key=lambda incident: (-abs(incident.excess), incident.start))


def _continues(earlier: Cause, cause: Cause, baseline: Baseline, kin: Kinship) -> bool:
    """Whether a change is what was left of an earlier one, which was no perfect step on every path."""
    if not earlier.reach[cause.lead]:
        return False
    old, new = earlier.columns, cause.columns
    near = slack(baseline, old)
    overlaps = new.start < old.stop and old.start < new.stop
    if kin.overall[cause.lead] and not kin.overall[earlier.lead] and overlaps and cause.scope != "site":
        return True
    if earlier.scope == "site" or earlier.related[cause.lead] or earlier.lead == cause.lead:
        # Ramps and aftershocks touch an edge. Inside a long change, a new one can begin.
        edges = (old.start, old.stop) if baseline.complete[old.stop :].any() else (old.start,)
        touches = any(abs(edge - other) <= near for edge in edges for other in (new.start, new.stop))
        return touches or (overlaps and len(old) <= baseline.grid.per_day)
    return overlaps and abs(new.start - old.start) <= min(near, slack(baseline, new))


def _is_news(cause: Cause, baseline: Baseline) -> bool:
    from_the_first = not baseline.complete[: cause.columns.start].any()
    return not (
        from_the_first
        or is_drift(baseline, cause.lead, cause.columns)
        or is_weekly(baseline, cause.lead, cause.columns)
    )


def _with_related(incident: Incident, cause: Cause, shortlist: Shortlist) -> Incident:
    rows = np.argsort(-cause.related.round(3), kind="stable")[: np.count_nonzero(cause.related)]
    return replace(incident, related=named(shortlist.watched.paths.take(rows[rows != cause.lead][:_MOST_RELATED])))
