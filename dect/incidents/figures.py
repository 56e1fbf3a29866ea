"""An incident's figures and chart, from its counts in each column."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from clickstream.blocks import Mask
from clickstream.time.lengths import DAY
from dect.gaps import missing_columns
from dect.grid import Floats, Grid, ratio
from dect.incidents.incident import Chart, Incident

_BAND = 2.576  # standard errors, for 99%
_DAYS_BEFORE, _DAYS_AFTER = 7, 2  # in the chart: a whole weekly season, and the recovery


class Taken(NamedTuple):
    """A path in each column, as `Watched` has it."""

    taken: Floats
    offered: Floats
    visits: Floats
    context_visits: Floats


def with_shares(
    incident: Incident,
    path: Taken,
    odds: Floats,
    inside: Mask,
    reference: Mask,
    noise: tuple[float, float],
    grid: Grid,
    others: Taken | None = None,
) -> Incident:
    """In visits, as `paths` shows them. `odds` are those of sessions; `noise` is dispersion and wobble."""
    visit_odds = _in_visits(path, odds, inside, reference)
    counted = slice(0, 2) if visit_odds is None else slice(2, 4)
    (count, context_count), odds = path[counted], odds if visit_odds is None else visit_odds
    share, (dispersion, wobble) = expit(odds), noise
    visits, due, offered = inside @ count, inside @ (context_count * share), inside @ context_count
    # Wilson's interval, for as many independent sessions as the noisy ones are worth.
    worth = path.offered / (dispersion + wobble * path.offered * share * (1 - share))
    middle = (worth * share + _BAND**2 / 2) / (worth + _BAND**2)
    radius = _BAND * np.sqrt(worth * share * (1 - share) + _BAND**2 / 4) / (worth + _BAND**2)
    lines = ratio(count, context_count), share, np.maximum(middle - radius, 0), np.minimum(middle + radius, 1)
    dispersion *= float(ratio(context_count.sum(), path.offered.sum(), 1))
    counts = count, context_count, *(others[counted] if others else ())
    chart = _chart(lines, context_count > 0, counts, (dispersion, wobble), inside, grid)
    return replace(
        incident,
        observed=round(float(ratio(visits, offered)), 6),
        expected=round(float(ratio(due, offered)), 6),
        excess=round(float(visits - due)),
        chart=replace(chart, in_sessions=visit_odds is None),
    )


def with_amounts(
    incident: Incident, counts: tuple[Floats, ...], due: Floats, inside: Mask, reference: Mask, grid: Grid
) -> Incident:
    """By the day. `counts` are the amount and the sessions, and then those of the others if there are any."""
    amount, days = counts[0], inside.sum() * grid.step / DAY
    dispersion, wobble = _noise(amount[reference], due[reference])
    radius = _BAND * np.sqrt(dispersion * abs(due) + wobble * due**2)
    lines = amount, due, np.maximum(due - radius, np.minimum(due, 0)), due + radius
    return replace(
        incident,
        observed=round(float(inside @ amount / days), 2),
        expected=round(float(inside @ due / days), 2),
        excess=round(float(inside @ (amount - due))) * (incident.subject != "value"),
        chart=_chart(lines, grid.sessions > 0, counts, (dispersion, wobble), inside, grid),
    )


def _in_visits(path: Taken, odds: Floats, inside: Mask, reference: Mask) -> Floats | None:
    """A path's expected log odds among visits; None where reloaders drown the change, or make it up."""
    taken, offered, count, context_count = path
    repeats = (reference @ count + 1) / (reference @ taken + 1)
    other_repeats = (reference @ (context_count - count) + 1) / (reference @ (offered - taken) + 1)
    visit_odds: Floats = odds + np.log(repeats / other_repeats)
    in_sessions = inside @ (taken - offered * expit(odds))
    in_visits = inside @ (count - context_count * expit(visit_odds))
    return None if in_visits * in_sessions < in_sessions**2 / 2 else visit_odds


def _noise(amount: Floats, due: Floats) -> tuple[float, float]:
    """Neighbouring columns share their day's wobble, and differ by the noise that fades with traffic."""
    errors = amount - due
    shared = max(0.0, float(ratio(errors[1:] @ errors[:-1], due[1:] @ due[:-1])))
    return max(1.0, float(ratio(errors @ errors - shared * (due @ due), abs(due).sum()))), shared


def _chart(
    lines: tuple[Floats, ...],
    seen: Mask,
    counts: tuple[Floats, ...],
    noise: tuple[float, float],
    inside: Mask,
    grid: Grid,
) -> Chart:
    first, last = np.flatnonzero(inside)[[0, -1]]
    shown = slice(
        max(0, first - _DAYS_BEFORE * grid.per_day), min(len(grid), last + 1 + _DAYS_AFTER * grid.per_day)
    )
    missing = missing_columns(grid)
    known = (seen & ~missing)[shown]
    observed, expected, low, high = (
        [round(value, 5) if k else None for value, k in zip(line[shown].tolist(), known, strict=True)]
        for line in lines
    )
    count, context_count, *others = (each[shown].round().astype(np.int64).tolist() for each in counts)
    others_count, others_context_count = others or ([], [])
    return Chart(
        times=grid.edges[shown].tolist(),
        observed=observed,
        expected=expected,
        low=low,
        high=high,
        missing=missing[shown].tolist(),
        count=count,
        context_count=context_count,
        dispersion=round(noise[0], 3),
        wobble=round(noise[1], 5),
        others_count=others_count,
        others_context_count=others_context_count,
    )
