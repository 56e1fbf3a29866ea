"""How much noisier than chance each series is. Arrays are by outcome, series and bucket.

A count with the mean m has the variance `dispersion * m + between_days * m ** 2`. The first term is
chance, raised because visitors come in clumps. The second is what no amount of traffic averages out.

That second part may last for days. Then days differ the more the further apart they are, and a stretch of
several averages less of it out. How much more, the variogram, is measured over the whole panel.
"""

from typing import NamedTuple, Self

import numpy as np

from clickstream.blocks import Ints, Mask
from dect.grid import Floats, Grid, by_chunks, ratio
from incidents.seasons import median

_LAG = 2  # days apart are compared, since neighbours share their night and much of their weather
_LAGS = (1, _LAG, 4, 7)  # of the variogram. Days further apart too often have a true change between them
_LEAST_BETWEEN_DAYS = 0.04**2  # a few weeks can look steadier than any site is
_MEDIAN_SQUARE = 0.455  # of a standard normal
_OUTLIER = 3.0**2  # times the usual square: such a pair of days has an incident in it, and is no noise
_MOST_PEERS = 3  # a series' peers count as so many more series like it, since they differ in truth
_Z_LASTING = 2.0  # standard errors, within which the variogram is taken to be flat


class Noise(NamedTuple):
    dispersion: Floats
    between_days: Floats
    freedom: Floats  # the degrees of freedom of `between_days`
    variogram: Floats  # for the whole panel: at each of `_LAGS`, as a multiple of `between_days`

    @classmethod
    def of(cls, counts: Floats, exposure: Floats, grid: Grid, kinds: Ints | int = 0) -> Self:
        """`between_days` is drawn toward that of a like kind and size, by two standard errors at most."""
        (dispersion,) = by_chunks(lambda seen, due: _dispersion(seen, due, grid)[None], counts, exposure)
        days = grid.by_day(counts), grid.by_day(exposure)
        by_lag = {lag: _pairs(*days, lag) for lag in _LAGS}
        squares, precision = by_lag[_LAG]
        size = np.log2(1 + median(precision, squares >= 0)).round()
        group = kinds * (size.max(initial=0) + 1) + size
        groups = [group == each for each in np.unique(group)]
        usable = precision >= 1
        # A share that leaves 0 or 1 only once has no pairs but those of its own change.
        usable &= (usable.sum(axis=1) > _straddling(squares))[:, None]
        usable &= ~_outliers(squares, dispersion, groups)
        pairs, weight = usable.sum(axis=1), (precision * usable).sum(axis=1)
        own = ratio(((squares - dispersion[:, None]) * usable).sum(axis=1), weight)
        typical, prior = np.zeros((2, len(own)))
        for peers in groups:
            typical[peers] = np.median(own[peers])
            prior[peers] = np.median(pairs[peers]) * min(peers.sum() - 1, _MOST_PEERS)
        error = (own + dispersion * ratio(pairs, weight)) * np.sqrt(ratio(np.array(2), pairs))
        between_days = np.maximum(ratio(pairs * own + prior * typical, pairs + prior), own - 2 * error)
        variogram = _variogram(by_lag, dispersion, between_days.clip(0), typical.clip(0))
        return cls(dispersion, np.maximum(between_days, _LEAST_BETWEEN_DAYS), pairs + prior + 1, variogram)

    def lasting(self, most_days: int) -> Floats:
        """What lasting noise adds to the variance between the means of two adjacent runs of days.

        By the days of each, from 1, as a multiple of `between_days`. That variance is twice the variogram's
        mean across the runs, less its mean within each.

        >>> Noise(*np.ones((3, 1)), variogram=np.array([0.5, 1, 2, 3.5])).lasting(2).tolist()
        [[-1.0, -0.25], [-0.25, 0.5]]
        """
        day = np.arange(2 * most_days)
        beyond = np.interp(abs(day - day[:, None]), (0, *_LAGS), (0, *(self.variogram - 1)))
        within = beyond.cumsum(axis=0).cumsum(axis=1).diagonal()
        one, other = np.ogrid[1 : most_days + 1, 1 : most_days + 1]
        across = within[one + other - 1] - within[one - 1] - within[other - 1]
        added: Floats = across / (one * other) - within[one - 1] / one**2 - within[other - 1] / other**2
        return added


def _variogram(
    by_lag: dict[int, tuple[Floats, Floats]], dispersion: Floats, between_days: Floats, typical: Floats
) -> Floats:
    """That of the median series, so that a change in some of them is not taken for noise that lasts.

    It lies between that of independent days and that of a random walk. A pair of days weighs as the square
    of the part of its variance that is not chance: by the `typical` noise, since its own would bias it.
    """
    chance = dispersion[:, None]

    def measured(lag: int, so_far: float) -> tuple[Floats, Floats]:
        squares, precision = by_lag[lag]
        usual = chance + so_far * between_days[:, None] * precision
        usable = (precision >= 1) & (squares <= _OUTLIER * usual)
        weights = (1 - chance / (chance + typical[:, None] * precision)) ** 2
        excess, slope, weight = (
            (each * usable).sum(axis=1) for each in (squares - chance, precision, weights)
        )
        return ratio(excess, slope), weight

    variogram, (near, _) = np.ones(len(_LAGS)), measured(_LAG, 1)
    for number, lag in enumerate(_LAGS):
        own, weights = measured(lag, variogram.max())
        if weights.any():
            growth = np.quantile(ratio(own - near, between_days), 0.5, weights=weights, method="inverted_cdf")
            effect = np.log(np.clip(1 + growth, min(1, lag / _LAG), max(1, lag / _LAG)))
            # The log ratio of two such mean squares has the variance 2 / pairs, and a median π/2 times that.
            doubt = ratio(_Z_LASTING**2 * np.pi / weights.sum(), effect**2)
            variogram[number] = np.exp(effect * max(1 - doubt, 0))
    return np.maximum.accumulate(variogram)


def _straddling(squares: Floats) -> Ints:
    """How many of each series' pairs may lie across the ends of one change."""
    pairs: Ints = np.minimum(2 * _LAG, (squares >= 0).sum(axis=1) * 2 // 5)
    return pairs


def _outliers(squares: Floats, dispersion: Floats, groups: list[Mask]) -> Mask:
    """The pairs that have an incident in them, which must not hide itself by raising its own noise.

    A series' largest few pairs may all be of one change. So they are also judged against the noise that
    series of a like size have without their own largest pairs.
    """
    is_top = (-squares).argsort(axis=1).argsort(axis=1) < _straddling(squares)[:, None]
    others = (squares >= 0) & ~is_top
    usual = median(squares, squares >= 0) / _MEDIAN_SQUARE
    # Without its largest, a mean square is about half of what it was.
    left = 2 * ratio((squares * others).sum(axis=1), others.sum(axis=1))
    for peers in groups:
        left[peers] = np.median(left[peers])
    typical = np.where(is_top, np.minimum(usual, left)[:, None], usual[:, None])
    outliers: Mask = squares > _OUTLIER * np.maximum(typical, dispersion[:, None])
    return outliers


def _dispersion(counts: Floats, exposure: Floats, grid: Grid) -> Floats:
    """Pearson's, of the buckets about their own day's level, on the median day."""
    if grid.per_day == 1:
        return np.ones(counts.shape[1])
    due = exposure * ratio(grid.by_day(counts), grid.by_day(exposure)).take(grid.day, axis=-1)
    squares = grid.by_day(ratio((counts - due) ** 2, due).sum(axis=0))
    freedom = grid.by_day((exposure[0] > 0) * 1.0) - 1
    return np.maximum(median(ratio(squares, freedom), freedom > 0), 1)


def _pairs(counts: Floats, exposure: Floats, lag: int) -> tuple[Floats, Floats]:
    """For pairs of days: Pearson's chi-square, or -1 with no data, and its slope in `between_days`."""
    days = np.flatnonzero(exposure.any(axis=(0, 1)))
    (one, one_due), (other, other_due) = (
        (counts[..., each], exposure[..., each]) for each in (days[:-lag], days[lag:])
    )
    spread = (one + other) * one_due * other_due
    squares = ratio((one * other_due - other * one_due) ** 2, spread).sum(axis=0)
    squares[one_due[0] * other_due[0] == 0] = -1
    return squares, 2 / ratio((one_due + other_due) ** 2, spread, np.inf).sum(axis=0)
