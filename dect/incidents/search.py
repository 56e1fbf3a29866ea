"""Take the strongest change, name its cause, expect it from then on, and look again."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from clickstream.actions import Goal
from clickstream.blocks import Mask
from dect.gaps import complete_columns
from dect.grid import Floats, Grid
from dect.incidents.amounts.search import find_amounts
from dect.incidents.amounts.tallies import Tallies
from dect.incidents.baseline import Baseline
from dect.incidents.causes import Cause, explain
from dect.incidents.describe import describe, with_related
from dect.incidents.finding import Finding
from dect.incidents.kinship import Kinship
from dect.incidents.scan import Scan
from dect.incidents.shape import is_aftermath, is_news, overlap, slack, weekly_repeats
from dect.incidents.shortlist import Shortlist
from dect.incidents.slices import sliced_steps
from dect.incidents.watched import FEWEST_A_DAY, Watched

# Parts of `false_alarms`; the paths have the rest. Ten times less costs about half a standard error,
# and the faults of slices and amounts tend to be the larger ones.
_SLICES_PART, _AMOUNTS_PART = 0.1, 0.15
# Sliced steps share most of their sessions, and small counts seldom stray as far as their scores allow.
# On shops with no change, they raise so many times fewer false alarms than paths on the same budget.
_SLICES_OVERLAP = 6
_MOST_CHANGES = 400  # bounds the search's time; nobody reads more
_MOST_TRIES = 6  # for one path; one that needs more has no usual share


class Found(Struct, frozen=True):
    findings: list[Finding]
    known: dict[str, int]  # the column from which each attribute is known
    cut_short: bool = False  # weaker changes were left


def search(
    shortlist: Shortlist,
    tallies: Tallies,
    goals: Sequence[Goal],
    false_alarms: float,
    seams: Sequence[int] = (),
) -> Found:
    """At the `seams`, which are times, the logs were read in another way."""
    grid, complete = tallies.grid, complete_columns(tallies.grid)
    if not complete.any():
        return Found([], tallies.known)
    sliced = sliced_steps(tallies)
    rest = 1 - _AMOUNTS_PART - _SLICES_PART * bool(sliced.tested)
    shares = rest * shortlist.shares(), _SLICES_PART * _SLICES_OVERLAP * sliced.shares()
    budget = false_alarms * np.concatenate(shares)
    findings, cut_short = _on_paths(
        Watched.concat([shortlist.watched, sliced.watched]), budget, grid, complete
    )
    findings += find_amounts(tallies, goals, complete, _AMOUNTS_PART * false_alarms)
    at = (
        np.searchsorted(
            grid.edges, [seam for seam in seams if grid.edges[0] < seam < grid.edges[-1]], "right"
        )
        - 1
    )
    return Found(
        [each for each in findings if not _is_seam(each, at.tolist(), grid)], tallies.known, cut_short
    )


def _on_paths(watched: Watched, budget: Floats, grid: Grid, complete: Mask) -> tuple[list[Finding], bool]:
    if not len(watched):
        return [], False
    baseline = Baseline(watched.taken, watched.offered, grid, complete)
    scan, kin = Scan.settled(baseline, budget, watched.paths.contexts(), FEWEST_A_DAY), Kinship(watched.paths)
    tries = np.zeros(len(watched), np.int64)
    told: list[tuple[Cause, Finding]] = []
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
        elif not repeats and is_news(baseline, cause.lead, cause.columns):
            told.append((cause, describe(cause, baseline, watched)))
        baseline.absorb(np.flatnonzero(cause.moved), [cause.columns, *repeats])
        scan.outdate(cause.moved)
    return [with_related(finding, cause, watched) for cause, finding in told], bool(
        tries.sum() == _MOST_CHANGES
    )


def _continues(earlier: Cause, cause: Cause, baseline: Baseline, kin: Kinship) -> bool:
    """Whether a change is what was left of an earlier one, which was no perfect step on every path."""
    if not earlier.reach[cause.lead]:
        return False
    old, new = earlier.columns, cause.columns
    near, overlaps = slack(baseline.grid, old), overlap(old, new) > 0
    # A change of the site accounts for all that leaves a page on which it showed.
    if earlier.related[kin.family(cause.lead) if earlier.scope == "site" else cause.lead].any():
        leads_up = earlier.scope == "site" and 0 < old.start - new.start < 7 * baseline.grid.per_day
        return is_aftermath(baseline, old, new) or (overlaps and leads_up)
    if kin.overall[cause.lead] and cause.scope != "site":
        # It sums up many changes, so its own beginning is blurred.
        return overlaps and abs(new.start - old.start) <= max(near, len(new) // 2)
    return overlaps and abs(new.start - old.start) <= min(near, slack(baseline.grid, new))


def _is_seam(finding: Finding, seams: Sequence[int], grid: Grid) -> bool:
    """Whether it is a lasting shift that begins at a seam, or what came before one in the first days."""
    edge = finding.stop if finding.early else finding.start
    lasts = finding.early or finding.incident.ongoing or finding.incident.kind == "plateau"
    near = slack(grid, range(finding.start, finding.stop))
    return lasts and any(abs(edge - seam) <= near for seam in seams)
