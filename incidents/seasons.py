"""What recurs in a series each day and each week, as factors on its rate.

Hours are measured against their own day, and days against the median of their week. So a shift of level,
however long it lasts, is no part of a season. Arrays are by outcome, series and bucket.
"""

from functools import partial

import numpy as np
from scipy.ndimage import median_filter

from clickstream.blocks import Ints, Mask
from dect.grid import Floats, Grid, by_chunks, ratio

_NORMAL_MAD = 0.6745  # the median of a standard normal's absolute value


def seasons(counts: Floats, exposure: Floats, grid: Grid) -> Floats:
    season = (
        by_chunks(partial(_hours, grid=grid), counts, exposure)
        if grid.per_day > 1
        else np.ones_like(exposure)
    )
    if len(np.unique(grid.weekday)) == 1 or not exposure.any():
        return season
    due = by_chunks(lambda one, other: grid.by_day(one * other), exposure, season)
    factors: Floats = _weekdays(grid.by_day(counts), due, grid).take(grid.day, axis=-1)
    factors *= season
    return factors


def middles(values: Floats, usable: Mask) -> Floats:
    """The lower and the upper median of the usable values along the last axis, or 0 if there is none.

    >>> middles(np.array([4.0, 1, 9, 2, 3]), np.array([1, 1, 0, 1, 1], bool)).tolist()
    [2.0, 3.0]
    """
    sizes = usable.sum(axis=-1, keepdims=True)
    if not values.shape[-1]:
        return np.zeros((2, *values.shape[:-1]))
    ordered = np.sort(np.where(usable, values, np.inf), axis=-1)
    both = np.take_along_axis(ordered, np.concatenate([(sizes - 1) // 2, sizes // 2], axis=-1), axis=-1)
    return np.moveaxis(np.where(sizes > 0, both, 0), -1, 0)


def median(values: Floats, usable: Mask) -> Floats:
    mean: Floats = middles(values, usable).mean(axis=0)
    return mean


def _hours(counts: Floats, exposure: Floats, grid: Grid) -> Floats:
    """Each time of day's counts over those due, without its two highest and lowest days.

    The factors are drawn toward 1 as far as chance explains their spread: the gamma-Poisson estimate of
    Clayton and Kaldor (1987).
    """
    _, slot = np.unique(grid.minute, return_inverse=True)
    cells: Ints = np.full((slot.max() + 1, len(grid.day_starts)), len(grid))  # by time of day, and day
    cells[slot, grid.day] = np.arange(len(grid))
    counts, exposure = (
        np.pad(each.astype(np.float32), ((0, 0), (0, 0), (0, 1))).take(cells, axis=-1)
        for each in (counts, exposure)
    )
    factors, odd = np.ones(counts.shape[:-1], np.float32), min(2, len(grid.day_starts) // 7)
    for _ in range(2):  # a day that is cut short misjudges its own level until the hours are roughly known
        levels = ratio(counts.sum(axis=-2), np.einsum("...hd,...h", exposure, factors)).astype(np.float32)
        surplus = counts - (due := exposure * levels[..., None, :])
        ordered = np.sort(surplus, axis=-1)
        ordinary = (surplus >= ordered[..., [odd]]) & (surplus <= ordered[..., [-1 - odd]])
        seen, expected = (np.einsum("...d,...d", each, ordinary) for each in (counts, due))
        expected = expected * ratio(seen.sum(axis=-1), expected.sum(axis=-1))[..., None]
        chi_square = ratio((seen - expected) ** 2, expected).sum(axis=-1, keepdims=True)
        spread = ratio(chi_square - len(cells), expected.sum(axis=-1, keepdims=True)).clip(0)
        factors = ((1 + spread * seen) / (1 + spread * expected)).astype(np.float32)
    return factors.take(slot, axis=-1)


def _weekdays(counts: Floats, due: Floats, grid: Grid) -> Floats:
    """By day: first the weekend's effect, then each weekday's own, as far as two or more days agree.

    An effect is shrunk to nothing at `z` standard errors: one for the weekend, which most sites feel.
    """
    weekday, open_days = grid.weekday[grid.day_starts], np.flatnonzero(due.any(axis=(0, 1)))
    rates, usable = np.log((counts + 0.5) / (due + 0.5))[..., open_days], due[..., open_days] > 0
    usable &= median_filter(counts[..., open_days], (1, 1, 7), mode="mirror") > 0
    # A first guess from the weekends' edges keeps them from pulling their week's median down.
    is_weekend = weekday[open_days] >= 5
    edges = np.diff(is_weekend * 1)
    guess = np.clip(0, *middles(np.diff(rates) * edges, usable[..., 1:] & usable[..., :-1] & (edges != 0)))
    surplus = rates - median_filter(rates - guess[..., None] * is_weekend, (1, 1, 7), mode="mirror")
    effects = np.zeros_like(due)
    for days, z in ((weekday >= 5, 1), *((weekday == each, 2) for each in range(7))):
        own = usable & days[open_days]
        others = median(surplus, usable & ~own)
        low, high = middles(surplus, own) - others
        effect = np.clip(0, low, high)  # of the two middle values, the one that claims less
        errors = abs(surplus - others[..., None] - effect[..., None] * own)
        # The median of n values has π/2 times the variance of their mean.
        variance = ratio((median(errors, usable) / _NORMAL_MAD) ** 2 * np.pi / 2, own.sum(axis=-1))
        effect *= (1 - z**2 * ratio(variance, effect**2)).clip(0) * (own.sum(axis=-1) > 1)
        surplus = surplus - effect[..., None] * own
        effects += effect[..., None] * days
    return np.exp(effects, dtype=np.float64)
