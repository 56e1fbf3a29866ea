"""The range in which a day's amount usually lies, judged by the days before it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clickstream.blocks import Ints, Mask
from dect.grid import Floats

FEWEST_DAYS = _WEEK = 7
_DAYS = 28
_ALIKE = 2  # earlier days of each weekday, for it to have a level of its own
_WIDTH = 2.8  # standard deviations: 99%, with room for a spread that is itself an estimate
_NORMAL_MAD = 0.6745


class UsualRange(NamedTuple):
    """By day, and NaN where there are too few days before it."""

    expected: Floats
    low: Floats
    high: Floats


def usual_range(amounts: Floats, ordinary: Mask, unit: float = 1) -> UsualRange:
    """For consecutive days. Only the `ordinary` ones are learnt from; `unit` is what one conversion adds.

    It works on square roots, where a count's noise is the same at every level (Anscombe, 1948). A day is
    expected at the median of the week before it, plus its weekday's usual excess over that. The spread is
    that of the same forecast's errors on the earlier days, and at least that of a Poisson count.
    """
    roots = np.sqrt(np.maximum(amounts, 0))
    middle, spread = np.full((2, len(roots)), np.nan)
    for day in range(len(roots)):
        earlier = np.flatnonzero(ordinary[:day])[-_DAYS:]
        if len(earlier) >= FEWEST_DAYS:
            middle[day], spread[day] = _forecast(roots[earlier], (earlier - day) % _WEEK)
    radius = _WIDTH * np.maximum(spread, np.sqrt(unit) / 2)
    return UsualRange(middle**2, np.maximum(middle - radius, 0) ** 2, (middle + radius) ** 2)


def _forecast(roots: Floats, weekdays: Ints) -> tuple[float, float]:
    """The middle and the spread for weekday 0, with or without weekdays' own levels: whichever errs less."""
    if np.bincount(weekdays, minlength=_WEEK).min() < _ALIKE:
        return float(np.median(roots)), float(roots.std(ddof=1))
    # Each day's week is the one before it, or else the first.
    weeks = np.median(sliding_window_view(roots, _WEEK), axis=1)
    excess = roots - weeks[np.maximum(np.arange(len(roots)) - _WEEK, 0)]
    peers = (weekdays == weekdays[:, None]) & ~np.eye(len(roots), dtype=np.bool_)
    errors = excess - [np.median(excess[each]) for each in peers]
    plain, weekly = (
        (weeks[-1], _spread(excess)),
        (weeks[-1] + np.median(excess[weekdays == 0]), _spread(errors)),
    )
    # A rare quiet weekday would pass for an outlier of the plain forecast, so the choice goes by all errors.
    middle, spread = plain if excess @ excess <= errors @ errors else weekly
    return max(0, float(middle)), spread


def _spread(errors: Floats) -> float:
    """One wild day must not widen the range for four weeks."""
    limit = _WIDTH * np.median(abs(errors)) / _NORMAL_MAD
    return float(np.sqrt(np.mean(errors.clip(-limit, limit) ** 2)))
