"""What an incident changed for the goal.

The conversions of those who were concerned are set against the usual ones for as many sessions. So a
visitor who finds another way to order is no loss, and neither is a page that was only renamed.
With `due` conversions, `seen` in the reference and `u` the variance of a count over its mean, the
difference has the variance

    u * due + u * due² / seen + wobble * (sum of each day's due² + due² / reference days) + (trend * due)²

that is: chance now, chance in the reference, the days' own differences, and what the reference's trend
would have done by then. The last two are measured in the reference, at the same times of day.
"""

import numpy as np

from clickstream.actions import Action
from clickstream.blocks import Mask
from dect.grid import Floats, ratio
from dect.incidents.impact.case import Case
from dect.incidents.incident import Cost, Estimate

_Z = 2.0  # standard errors for 95%, and a little more because the variance is itself an estimate
_LEAST_WOBBLE = 0.04**2  # two weeks can look steadier than any shop is
_SWOLLEN = 1.25  # times its usual share of all sessions: the newcomers to a page need not be buyers
# The most that can be a path's doing, in times the conversions of those whom it diverted. Where other
# paths changed with it, it stands for them too.
_LEEWAY = {"path": 2, "context": 4, "site": 4}


def price(case: Case, goal: Action, unit: str, calm: Mask) -> Cost:
    """In the `calm` columns no other incident lost conversions. The others are taken to be like them."""
    counts, exposure, is_share = case.counts, *_exposure(case)
    inside = case.inside & calm if exposure @ (case.inside & calm) else case.inside
    reference = case.alike & case.narrowed(case.reference, calm)
    # A slice that is new has no rate of its own.
    usual = counts if exposure @ reference else case.everyone
    base = exposure if usual is counts else usual["sessions"]
    rate = float(ratio(reference @ usual["conversions"], reference @ base))
    compare = _Comparison(case, inside, reference)
    conversions = compare.difference(
        counts["conversions"], exposure, usual["conversions"], base, max(1 - rate * is_share, 0.05)
    )
    if case.question.path:
        conversions = _within_reason(conversions, case)

    orders, worth, squares = (float(reference @ usual[name]) for name in ("conversions", "value", "squares"))
    mean = worth / max(orders, 1)
    spread = max(0.0, squares / max(orders, 1) - mean**2)  # the variance of a conversion's value
    if case.question.measure == "value" and case.question.action == goal and mean:
        value = compare.difference(
            counts["value"] / mean,
            counts["conversions"],
            usual["value"] / mean,
            usual["conversions"],
            spread / mean**2,
        )
        return Cost(unit, _rounded(conversions, 1), _rounded(_times(value, mean), 2))
    return Cost(unit, _rounded(conversions, 1), _rounded(_worth(conversions, mean, spread, orders), 2))


def _exposure(case: Case) -> tuple[Floats, bool]:
    """What conversions are in proportion to, and whether they are a share of it."""
    counts, traffic = case.counts, case.grid.sessions * 1.0
    if case.question.measure == "traffic":
        return case.usual, False
    if case.few_users and case.question.measure in ("path", "reach"):
        return counts["sessions"] - counts["few"], True
    if case.mix or case.times_usual(counts["sessions"], traffic) > _SWOLLEN:
        return traffic, False
    return counts["sessions"], True


class _Comparison:
    def __init__(self, case: Case, inside: Mask, reference: Mask) -> None:
        self._grid, self._whole, self._inside, self._reference = case.grid, case.inside, inside, reference

    def difference(
        self, count: Floats, exposure: Floats, usual: Floats, base: Floats, unit: float
    ) -> Estimate:
        """`count` for its `exposure`, less what `usual` for its `base` gives. `unit` is the u above."""
        grid, inside, reference = self._grid, self._inside, self._reference
        seen = float(reference @ usual)
        rate = float(ratio(reference @ usual, reference @ base))
        due, usual_due = (grid.by_day(each * rate) for each in (exposure * inside, base * reference))
        errors, days = grid.by_day(usual * reference) - usual_due, np.arange(len(due))
        wobble, trend = _LEAST_WOBBLE, 0.0
        if (known := int(np.count_nonzero(usual_due))) > 2 and due.any():
            chance = unit * abs(usual_due).sum()
            beyond = float(errors @ errors * known / (known - 1) - chance)
            wobble = max(wobble, beyond / float(usual_due @ usual_due))
            since = days - np.average(days, weights=abs(usual_due))
            leverage = abs(usual_due) @ since**2
            # The square of the slope, less what the days' noise alone would give it.
            slope = (
                (errors @ since) ** 2 - (errors @ errors) * leverage / abs(usual_due).sum()
            ) / leverage**2
            trend = max(0.0, slope) * (due @ since) ** 2
        observed, total = float(inside @ count), float(due.sum())
        scale = float(ratio(inside @ exposure, reference @ base))
        variance = unit * (max(observed, total, 1) + scale**2 * max(seen, 1))
        variance += wobble * (due @ due + total**2 / max(known, 1)) + trend
        radius = _Z * np.sqrt(variance)
        estimate = Estimate(*(float(observed - total + each) for each in (0, -radius, radius)))
        return _times(estimate, float(ratio(self._whole @ exposure, inside @ exposure, 1)))


def _within_reason(conversions: Estimate, case: Case) -> Estimate:
    """An effect far beyond what the path can have had is that of something else at the same time."""
    usual = {name: float(case.reference @ each) for name, each in case.everyone.items()}
    # Few took a new path before, if any did. What it is worth shows in those who take it now.
    known = case.reference | (case.inside & case.finding.rising)
    taking = float((known @ case.everyone["hit_conversions"] + 1) / (known @ case.everyone["hits"] + 1))
    passing = (usual["conversions"] - usual["hit_conversions"] + 1) / (usual["sessions"] - usual["hits"] + 1)
    diverted = float(case.surplus.sum())
    most = _LEEWAY[case.finding.incident.scope] * abs(diverted) * max(taking, passing)
    if abs(conversions.best) > most:
        return Estimate(diverted * (taking - passing), -most, most)
    return Estimate(conversions.best, max(conversions.low, -most), min(conversions.high, most))


def _worth(conversions: Estimate, mean: float, spread: float, orders: float) -> Estimate:
    """At a conversion's usual value: a tag that fires twice earns nothing, and one large order is luck."""

    def bound(count: float, side: int) -> float:
        error = np.sqrt(spread * (abs(conversions.best) + conversions.best**2 / max(orders, 1)))
        radius = np.hypot((count - conversions.best) * mean, _Z * error)
        reach = conversions.best * mean + side * radius
        # Orders that surely were lost were surely worth something.
        return float(reach if reach * count * mean > 0 else count * mean)

    ends = (conversions.low, conversions.high)[:: 1 if mean >= 0 else -1]
    return Estimate(conversions.best * mean, bound(ends[0], -1), bound(ends[1], 1))


def _times(estimate: Estimate, factor: float) -> Estimate:
    low, high = sorted((estimate.low * factor, estimate.high * factor))
    return Estimate(estimate.best * factor, low, high)


def _rounded(estimate: Estimate, digits: int) -> Estimate:
    return Estimate(
        *(round(float(each), digits) + 0.0 for each in (estimate.best, estimate.low, estimate.high))
    )
