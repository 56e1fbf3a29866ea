"""A change on the paths as a finding."""

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from dect.incidents.baseline import Baseline
from dect.incidents.causes import Cause
from dect.incidents.figures import Taken, with_shares
from dect.incidents.finding import Finding, Question, found, outline
from dect.incidents.incident import MOST_RELATED, Path
from dect.incidents.shape import onset
from dect.incidents.slices import unsliced
from dect.incidents.watched import Watched


def describe(cause: Cause, baseline: Baseline, watched: Watched) -> Finding:
    """Call this before the baseline absorbs the cause. `related` is left empty."""
    grid, row = baseline.grid, cause.lead
    columns = range(onset(baseline, row, cause.columns), cause.columns.stop)
    stretch, odds = baseline.stretch(columns), baseline.before(row, columns)
    inside = grid.mask(columns) & baseline.complete
    reference = grid.mask(range(stretch.reference_start[0], stretch.reference_stop[0]))
    counts = Taken(
        *(each[row] * 1.0 for each in (watched.taken, watched.offered, watched.count, watched.context_count))
    )
    rising = bool(inside @ (counts.taken - counts.offered * expit(odds)) > 0)

    ((path, seen_in),) = unsliced(watched.paths.take(np.array([row])))
    incident = outline(path, "path", cause.scope, columns, rising, cause.score, grid, baseline.complete)
    noise = float(baseline.noise.dispersion[0]), float(baseline.noise.wobble[row, 0])
    incident = with_shares(incident, counts, odds, inside, reference, noise, grid)
    early = columns.start < baseline.early
    return found(
        Question("path", path),
        incident,
        columns,
        expit(odds),
        grid,
        rising=rising,
        early=early,
        seen_in=seen_in,
    )


def with_related(finding: Finding, cause: Cause, watched: Watched) -> Finding:
    rows = np.argsort(-cause.related.round(3), kind="stable")[: np.count_nonzero(cause.related)]
    paths: dict[Path, None] = dict.fromkeys(path for path, _ in unsliced(watched.paths.take(rows)))
    related = [path for path in paths if path != finding.incident.path][:MOST_RELATED]
    return replace(finding, incident=replace(finding.incident, related=related))
