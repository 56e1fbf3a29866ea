"""From the strongest change to its cause: the path to name, and the paths that it explains."""

from dataclasses import dataclass

import numpy as np

from clickstream.blocks import Mask
from dect.grid import Floats
from dect.incidents.baseline import Baseline
from dect.incidents.contrast import Contrast
from dect.incidents.incident import Scope
from dect.incidents.kinship import Kinship
from dect.incidents.scan import Scan
from dect.incidents.shape import bounds, slack
from dect.paths import EDGE

_STIRRED, _MOVED, _PLAIN = 2.0, 3.0, 4.5  # standard errors: worth fitting, worth listing, no accident
_PRICE_OF_A_STEP = 3.0  # the deviance by which a longer context must beat a shorter one
_FEWEST_PAGES, _MANY_PAGES = 3, 8
_PAGES_TRIED = 40
_ECHO = 0.5  # of the cause's deviance: the most that it explains on a later page
_SAME_CHANGE = 0.8  # of a path's best score


@dataclass
class Cause:
    lead: int
    columns: range
    scope: Scope
    score: float
    reach: Mask  # the paths that it could move
    moved: Mask  # those that it may have
    related: Floats  # the scores of those that it did, and 0 for the rest


def explain(seed: int, baseline: Baseline, scan: Scan, kin: Kinship) -> Cause:
    """Find the cause of the change that `scan` holds for the path `seed`."""
    columns, lead = scan.columns(seed), seed
    if not scan.collective[seed]:
        for _ in range(2):
            columns = bounds(baseline, lead, columns)
            lead = _best_path(lead, *baseline.compare(columns), kin, baseline.noise.dispersion[-1])
    found, scores = baseline.compare(columns)
    scope: Scope = "context" if scan.collective[seed] else "path"

    family = kin.family(lead)
    echoes = kin.downstream(family & (scores >= _MOVED)) & (found.deviance <= _ECHO * found.deviance[lead])
    reach = family | echoes | kin.overall
    together = _changed_together(columns, lead, scores, baseline, scan, kin)
    alike = together & kin.alike(lead) & (found.shift * found.shift[lead] > 0)
    elsewhere = together & ~echoes
    if len(np.unique(kin.page[alike])) >= _FEWEST_PAGES or _is_wide(elsewhere, found, kin):
        reach, scope = np.ones_like(reach), "site"
        lead = _site_path(together, found, scores, kin)

    # A path with a stronger change at another time is left to tell of that first.
    otherwise = (scan.margin > 0) & (scores < _SAME_CHANGE * scan.score)
    moved = reach & (scores >= _STIRRED) & ~otherwise
    moved[[seed, lead]] = True
    related = np.where(moved & (scores >= np.where(family, _MOVED, _PLAIN)), scores, 0)
    return Cause(lead, columns, scope, float(scan.score[seed]), reach, moved, related)


def _best_path(row: int, found: Contrast, scores: Floats, kin: Kinship, dispersion: float) -> int:
    """The one path whose change makes the family's counts most likely.

    A shorter context holds all of a longer one's visits. It has the greater deviance if they all
    changed, and the smaller if only the longer one's did.
    """
    candidates = kin.family(row) | (kin.overall[row] & (kin.target == kin.target[row]))
    candidates &= scores >= min(_MOVED, scores[row])
    merit = np.where(candidates, found.deviance - _PRICE_OF_A_STEP * dispersion * kin.order, -np.inf)
    best = int(merit.argmax())
    siblings = candidates & (kin.context == kin.context[best]) & (found.shift * found.shift[best] < 0)
    if kin.target[best] != EDGE or not siblings.any():
        return best
    # Visitors who cannot go on leave instead. Name where they failed to go, if that is one place.
    other = int(np.where(siblings, merit, -np.inf).argmax())
    surplus = found.taken - found.expected
    part = found.expected[other] / max(found.offered[best] - found.expected[best], 1)
    return other if -surplus[other] / surplus[best] >= min((1 + part) / 2, 0.9) else best


def _site_path(changed: Mask, found: Contrast, scores: Floats, kin: Kinship) -> int:
    """The most changed path; or its target's overall share, if several pages lead there differently now."""
    best = int(np.where(changed, found.deviance, -1).argmax())
    likewise = (kin.target == kin.target[best]) & (found.shift * found.shift[best] > 0)
    overall = np.flatnonzero(likewise & kin.overall & (scores >= _MOVED))
    several = len(np.unique(kin.page[likewise & changed])) >= _FEWEST_PAGES
    return int(overall[0]) if several and len(overall) else best


def _changed_together(
    columns: range, lead: int, scores: Floats, baseline: Baseline, scan: Scan, kin: Kinship
) -> Mask:
    """The paths that plainly changed too, on the pages where that began at the same time."""
    plain = ~kin.overall & (scores >= np.maximum(_PLAIN, _SAME_CHANGE * scan.score))
    rows = np.flatnonzero(plain)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    leaders = rows[np.sort(np.unique(kin.page[rows], return_index=True)[1])][:_PAGES_TRIED]
    near = slack(baseline.grid, columns) // 2
    pages = [
        kin.page[row] for row in leaders if abs(bounds(baseline, row, columns).start - columns.start) <= near
    ]
    together: Mask = plain & np.isin(kin.page, [*pages, kin.page[lead]])
    return together


def _is_wide(changed: Mask, found: Contrast, kin: Kinship) -> bool:
    """Whether these paths leave many pages, or several that have most of the traffic."""
    pages = np.unique(kin.page[changed])
    traffic = found.taken * (kin.order == 1)
    most = traffic[np.isin(kin.page, pages)].sum() > traffic.sum() / 2
    return len(pages) >= (_FEWEST_PAGES if most else _MANY_PAGES)
