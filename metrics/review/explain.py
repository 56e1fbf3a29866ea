"""From the sums of two periods to the findings of a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from clickstream.blocks import whole
from dect.grid import Floats
from dect.locate import Slice
from metrics.review.cells import AFTER, BASELINE, BEFORE, SliceSums
from metrics.review.factors import Factor, FactorChange, FactorDecomposition, Outcome
from metrics.review.slices import MATERIAL, moved_slices
from metrics.review.twins import PeriodComparison, Twins, runs_of
from metrics.review.usual import is_usual
from metrics.sums import PERIOD

_MINOR = 0.1  # of the largest effect: a slice with less is not reported
_HUGE = 10  # times the mean of the other orders
_LEAST_HUGE = 0.05  # of its period's revenue


class Order(NamedTuple):
    value: float
    day: int


class ReviewSource(Protocol):
    """The data that a review needs. `edges` has the first day of each period, and the day after the last."""

    def sums(self, edges: Sequence[int], attributes: Sequence[str] = ()) -> pa.Table: ...

    def largest_order(self, days: range) -> Order: ...


class SliceEffect(NamedTuple):
    """A slice's part of a factor's effect."""

    factor: Factor
    who: Slice
    inside: FactorChange
    outside: FactorChange
    effect: float
    has_moved: bool  # its own rate or count changed
    has_shifted: bool  # its share of the traffic changed, and that is part of the effect

    @property
    def is_mix(self) -> bool:
        return not self.has_moved


@dataclass(frozen=True)
class Explanation:
    comparison: PeriodComparison
    outcome: Outcome
    change: FactorChange
    effects: dict[Factor, float]
    findings: list[SliceEffect]  # the largest first
    is_usual: bool
    has_history: bool
    huge_order: Order | None  # that makes the difference


def explain(
    shop: ReviewSource, comparison: PeriodComparison, attributes: Sequence[str], *, has_goal: bool
) -> Explanation:
    """Explain a comparison that has some `counted` days.

    If attributes name the same slice, the first wins.
    """
    before, after = zip(*comparison.counted, strict=True)
    days = {BASELINE: comparison.baseline, BEFORE: before, AFTER: after}
    tables = (
        sums.set_column(0, PERIOD, [np.full(len(sums), period)])
        for period, own in days.items()
        for run in runs_of(own)
        for sums in [shop.sums([run.start, run.stop], attributes)]
    )
    cells = SliceSums(pa.concat_tables(tables), attributes)
    change = cells.change()
    outcome: Outcome = "revenue" if any(change.of("revenue")) else "conversions" if has_goal else "sessions"
    parts = FactorDecomposition(change, outcome)
    effects = {factor: parts.effect(factor) for factor in parts.terms}
    return Explanation(
        comparison,
        outcome,
        change,
        effects,
        _major(_findings(cells, parts), effects) if parts.has_traffic else [],
        *_against_history(shop, comparison, outcome),
        _huge_order(shop, before, after, change) if outcome == "revenue" else None,
    )


def _findings(cells: SliceSums, parts: FactorDecomposition) -> list[SliceEffect]:
    moved: dict[Factor, list[int]] = {}
    for factor in parts.terms:
        moved[factor] = moved_slices(cells, factor, sorted(set[int]().union(*moved.values())))
    traffic_slices = moved["sessions"]
    # Each change of mix is measured against the traffic that did not shift, so that none is counted twice.
    steady = cells.change(~np.any([cells.rows_of(number) for number in traffic_slices], axis=0))
    least = MATERIAL * sum(cells.change().of(parts.outcome)) / 2

    findings = []
    for factor in parts.terms:
        for number in dict.fromkeys([*moved[factor], *traffic_slices]):
            inside, outside = (cells.change(rows) for own in [cells.rows_of(number)] for rows in (own, ~own))
            has_moved = number in moved[factor]
            mix = parts.mix_effect(factor, inside, steady) * (number in traffic_slices)
            has_shifted = abs(mix) >= least and mix * _plain_mix(factor, inside, outside) > 0
            if has_moved or has_shifted:
                effect = parts.own_effect(factor, inside) * has_moved + mix * has_shifted
                who = cells.who(number)
                findings.append(SliceEffect(factor, who, inside, outside, effect, has_moved, has_shifted))
    return findings


def _plain_mix(factor: Factor, inside: FactorChange, outside: FactorChange) -> float:
    """A number with the sign that a reader would expect, from a slice's level and share of the traffic."""
    own, rest = inside.pooled.figure(factor), outside.pooled.figure(factor)
    if own is None or rest is None:
        return 0.0
    (before, after), (others_before, others_after) = inside.of("sessions"), outside.of("sessions")
    return (own - rest) * (after * others_before - before * others_after)


def _major(findings: list[SliceEffect], effects: dict[Factor, float]) -> list[SliceEffect]:
    """All findings of the slices that have a major effect on any factor, the largest first."""
    least = _MINOR * max(map(abs, [*effects.values(), *(each.effect for each in findings)]))
    major = [each.who for each in findings if abs(each.effect) > least]
    return sorted((each for each in findings if each.who in major), key=lambda each: -abs(each.effect))


def _against_history(shop: ReviewSource, comparison: PeriodComparison, outcome: Outcome) -> tuple[bool, bool]:
    """Whether the change is usual, and whether there were earlier ones to judge by."""
    pairs = [comparison.counted, *comparison.history]
    daily: dict[int, dict[str, float]] = {}
    for run in runs_of(day for twins in pairs for each in twins for day in each):
        sums = shop.sums(range(run.start, run.stop + 1))
        daily.update(
            zip((whole(sums[PERIOD]).to_numpy() + run.start).tolist(), sums.to_pylist(), strict=True)
        )

    def amounts(twins: list[Twins], measure: str) -> Floats:
        return np.array(
            [[daily.get(day, {}).get(measure, 0) for day in each] for each in twins], np.float64
        ).T

    now, *earlier = (amounts(twins, outcome) for twins in pairs)
    dispersion = 1.0
    if outcome == "revenue":
        dispersion = median_low(
            squares.sum() / values.sum()
            for twins in pairs
            for values, squares in zip(
                amounts(twins, outcome), amounts(twins, "revenue_squares"), strict=True
            )
            if values.any()
        )
    return is_usual(now, earlier, dispersion), any(each.any() for each in earlier)


def _huge_order(
    shop: ReviewSource, before: Sequence[int], after: Sequence[int], change: FactorChange
) -> Order | None:
    """An order that is worth half of the change or more, if the other period has none nearly as large."""
    largest = [max(map(shop.largest_order, runs_of(days))) for days in (before, after)]
    order = max(largest)
    own = change[largest.index(order)]
    others = (change.pooled.revenue - order.value) / max(change.pooled.orders_with_value - 1, 1)
    least = max(
        abs(change.difference("revenue")) / 2,
        _LEAST_HUGE * own.revenue,
        _HUGE * others,
        2 * min(largest).value,
    )
    return order if others and order.value >= least else None
