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
from dect.incidents.shape import begins_apart, bounds, slack
from dect.paths import EDGE

# Scores, in standard errors. The stretch is given by then, so they need not pass the scan's threshold.
STIRRED = 2.0  # 1 in 20 by chance: worth fitting, since a needless fit costs little
MOVED = 3.0  # 1 in 370: worth listing, among the few dozen paths that leave one page
_TOGETHER = 4.0  # 1 in 16,000: another page shares in the change, among the hundreds that might
_PLAIN = 4.5  # 1 in 150,000: no accident, among all listed paths

_LIKEWISE = 0.3  # of the first page's shift; the other ways to a target must average it to be one change
PRICE_OF_A_STEP = 3.0  # the deviance by which a longer context must beat a shorter; chance gains 1 a term
_FEWEST_PAGES = 3  # for a change of the site, if they have most of its traffic; two may be a coincidence
_MANY_PAGES = 8  # for a change of the site, whatever their traffic
_MOST_TRIED = 60  # paths whose own bounds are fitted for one cause, which bounds its time
_ECHO = 0.5  # of the cause's deviance: an effect on a later page is diluted, so a greater one is a cause
_SAME_CHANGE = 0.8  # of a path's best score: a stretch that gets as much has the same change in it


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
    echoes = kin.downstream(family & (scores >= MOVED)) & (found.deviance <= _ECHO * found.deviance[lead])
    reach = family | echoes | kin.overall
    otherwise = _changed_otherwise(columns, found, scores, baseline, scan)
    # Dozens of a page's paths mirror its change, and by chance a thin one shows that best at other hours.
    for row in np.flatnonzero(otherwise & family & (scores >= STIRRED)).tolist():
        otherwise[row] = begins_apart(baseline, row, scan.columns(row), columns)
    together = _changed_together(columns, lead, scores * ~otherwise, baseline, kin)
    if _is_wide(together & (family | ~echoes), found, kin):
        reach, scope = np.ones_like(reach), "site"
        lead = _shared_target(_strongest(together, found), found, scores * ~otherwise, kin)
    elif (overall := _shared_target(lead, found, scores * ~otherwise, kin)) != lead:
        reach, scope, lead = np.ones_like(reach), "site", overall

    moved = reach & (scores >= STIRRED) & ~otherwise
    moved[[seed, lead]] = True
    related = np.where(moved & (scores >= np.where(family, MOVED, _PLAIN)), scores, 0)
    related[lead] = scores[lead]
    return Cause(lead, columns, scope, float(scan.score[seed]), reach, moved, related)


def _best_path(row: int, found: Contrast, scores: Floats, kin: Kinship, dispersion: float) -> int:
    """The one path whose change makes the family's counts most likely.

    A shorter context holds all of a longer one's visits. It has the greater deviance if they all
    changed, and the smaller if only the longer one's did.
    """
    surplus = found.taken - found.expected
    if kin.overall[row]:
        # An overall share is named only if no one page sent most of the difference.
        sent = surplus / (surplus[row] or 1) * ((kin.target == kin.target[row]) & (kin.order == 1))
        row = int(sent.argmax()) if sent.max() > 0.5 and scores[sent.argmax()] >= MOVED else row
    candidates = kin.family(row) & (scores >= min(MOVED, scores[row]))
    merit = np.where(candidates, found.deviance - PRICE_OF_A_STEP * dispersion * kin.order, -np.inf)
    best = int(merit.argmax())
    siblings = candidates & (kin.context == kin.context[best]) & (found.shift * found.shift[best] < 0)
    if kin.target[best] != EDGE or not siblings.any():
        return best
    # Visitors who cannot go on leave instead. Name where they failed to go, if that is one place.
    other = int(np.where(siblings, merit, -np.inf).argmax())
    part = found.expected[other] / max(found.offered[best] - found.expected[best], 1)
    return other if -surplus[other] / surplus[best] >= min((1 + part) / 2, 0.9) else best


def _changed_otherwise(
    columns: range, found: Contrast, scores: Floats, baseline: Baseline, scan: Scan
) -> Mask:
    """The paths with a stronger change at another time, which are left to tell of that first."""
    near = slack(baseline.grid, columns)
    elsewhen = (scan.margin > 0) & (abs(scan.start - columns.start) > near)
    otherwise: Mask = elsewhen & (scores < _SAME_CHANGE * scan.score)
    # Two lasting changes overlap for good, and each scores well in the other's stretch.
    unsure = np.flatnonzero(elsewhen & ~otherwise)
    for row in unsure[np.argsort(-scan.score[unsure], kind="stable")][:_MOST_TRIED]:
        own = bounds(baseline, row, scan.columns(row))
        deviance = baseline.stretch(own).contrast(baseline.sums.of(row)).deviance[0]
        otherwise[row] = (
            abs(own.start - columns.start) > 2 * near and found.deviance[row] < _SAME_CHANGE * deviance
        )
    return otherwise


def _strongest(rows: Mask, found: Contrast) -> int:
    return int(np.where(rows, found.deviance, -1).argmax())


def _shared_target(row: int, found: Contrast, scores: Floats, kin: Kinship) -> int:
    """The target's overall share if other pages' ways to it changed likewise, and else the path itself."""
    same = kin.target == kin.target[row]
    overall = np.flatnonzero(same & kin.overall & (scores >= MOVED) & (found.shift * found.shift[row] > 0))
    others = same & (kin.order == 1) & ~kin.family(row) & (kin.page != kin.target)
    if not len(overall) or not others.any():
        return row
    relative = found.shift[others] / found.shift[row]
    # Stouffer's sum, in which no one page can speak for many.
    agreement = (np.sign(relative) * np.minimum(scores[others], _PLAIN)).sum() / np.sqrt(others.sum())
    size = np.average(np.minimum(relative, 1), weights=found.taken[others] + found.expected[others] + 1)
    return int(overall[0]) if agreement >= _TOGETHER and size >= _LIKEWISE else row


def _changed_together(columns: range, lead: int, scores: Floats, baseline: Baseline, kin: Kinship) -> Mask:
    """The paths that plainly changed too, on the pages where that began at the same time."""
    plain = ~kin.overall & (scores >= _TOGETHER)
    rows = np.flatnonzero(plain)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    leaders = rows[np.sort(np.unique(kin.page[rows], return_index=True)[1])][:_MOST_TRIED]
    near = slack(baseline.grid, columns)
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
