"""The figures and the chart of an incident, in visits, as `paths` shows them."""

import numpy as np
from scipy.special import expit

from clickstream.time.lengths import DAY
from dect.grid import Floats, ratio
from dect.incidents.baseline import Baseline
from dect.incidents.causes import Cause
from dect.incidents.incident import Chart, Incident, Kind, Path
from dect.incidents.shape import onset
from dect.paths import Paths

_BAND = 2.576  # standard errors, for 99%
_DAYS_BEFORE, _DAYS_AFTER = 7, 2  # in the chart: a whole weekly season, and the recovery


def describe(cause: Cause, baseline: Baseline) -> Incident:
    """Call this before the baseline absorbs the cause. `related` is left empty."""
    grid = baseline.grid
    columns = range(onset(baseline, cause.lead, cause.columns), cause.columns.stop)
    count, context_count, odds = _in_visits(baseline, cause.lead, columns)
    inside = np.zeros(len(grid))
    inside[columns] = baseline.complete[columns]
    visits, due, offered = inside @ count, inside @ (context_count * expit(odds)), inside @ context_count

    ongoing = not baseline.complete[columns.stop :].any()
    stop = int(np.flatnonzero(grid.sessions)[-1]) + 1 if ongoing else columns.stop
    lasted = (stop - columns.start) * grid.step
    kind: Kind = "spike" if visits > due else "ravine"
    return Incident(
        kind="plateau" if lasted >= (DAY if ongoing else 7 * DAY) else kind,
        scope=cause.scope,
        path=named(baseline.watched.paths.take(np.array([cause.lead])))[0],
        start=int(grid.edges[columns.start]),
        end=int(grid.edges[stop]),
        ongoing=ongoing,
        observed=round(float(ratio(visits, offered)), 6),
        expected=round(float(ratio(due, offered)), 6),
        excess=round(float(visits - due)),
        score=round(cause.score, 1),
        related=[],
        chart=_chart(baseline, cause, count, context_count, odds),
    )


def named(paths: Paths) -> list[Path]:
    return [Path(tuple(steps[:-1]), steps[-1]) for steps in paths.to_arrow().to_pylist()]


def _in_visits(baseline: Baseline, row: int, columns: range) -> tuple[Floats, Floats, Floats]:
    """A path's visits, its context's, and its expected log odds among them.

    Where reloaders drown the change, or make it up, each session counts once instead.
    """
    watched, stretch = baseline.watched, baseline.stretch(columns)
    taken, offered = watched.taken[row] * 1.0, watched.offered[row] * 1.0
    count, context_count = watched.count[row] * 1.0, watched.context_count[row] * 1.0
    odds = baseline.before(row, columns)
    reference = slice(stretch.reference_start[0], stretch.reference_stop[0])
    repeats = (count[reference].sum() + 1) / (taken[reference].sum() + 1)
    other_repeats = ((context_count - count)[reference].sum() + 1) / ((offered - taken)[reference].sum() + 1)
    visit_odds = odds + np.log(repeats / other_repeats)

    in_sessions = (taken - offered * expit(odds))[columns].sum()
    in_visits = (count - context_count * expit(visit_odds))[columns].sum()
    if in_visits * in_sessions < in_sessions**2 / 2:
        return taken, offered, odds
    return count, context_count, visit_odds


def _chart(baseline: Baseline, cause: Cause, count: Floats, context_count: Floats, odds: Floats) -> Chart:
    grid, noise = baseline.grid, baseline.noise
    shown = slice(
        max(0, cause.columns.start - _DAYS_BEFORE * grid.per_day),
        min(len(grid), cause.columns.stop + _DAYS_AFTER * grid.per_day),
    )
    share, sessions = expit(odds), baseline.watched.offered[cause.lead]
    # Wilson's interval, for as many independent sessions as the noisy ones are worth.
    worth = sessions / (noise.dispersion[0] + noise.wobble[cause.lead, 0] * sessions * share * (1 - share))
    middle = (worth * share + _BAND**2 / 2) / (worth + _BAND**2)
    radius = _BAND * np.sqrt(worth * share * (1 - share) + _BAND**2 / 4) / (worth + _BAND**2)
    missing = baseline.missing
    known = (context_count > 0) & ~missing

    def listed(shares: Floats) -> list[float | None]:
        return [round(s, 5) if k else None for s, k in zip(shares[shown].tolist(), known[shown], strict=True)]

    return Chart(
        times=grid.edges[shown].tolist(),
        observed=listed(ratio(count, context_count)),
        expected=listed(share),
        low=listed(np.maximum(middle - radius, 0)),
        high=listed(np.minimum(middle + radius, 1)),
        missing=missing[shown].tolist(),
        count=count[shown].astype(np.int64).tolist(),
        context_count=context_count[shown].astype(np.int64).tolist(),
        dispersion=round(float(noise.dispersion[0] * context_count.sum() / sessions.sum()), 3),
        wobble=round(float(noise.wobble[cause.lead, 0]), 5),
    )
