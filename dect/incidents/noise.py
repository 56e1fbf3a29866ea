"""How much more than a binomial each path varies, over an hour, a day and a week.

A count of n trials at the share p has the binomial variance v = n p (1 - p). In real traffic its
log odds vary more, by

    dispersion / v + wobble + drift * days

- `dispersion`, from 1, is the clumping of visits. It multiplies the binomial noise, so traffic fades it.
- `wobble` is the share's own variance from one stretch to the next, which no amount of traffic removes.
- `drift` is what a random walk of the level adds for each day between a stretch and its reference.

The first two are fitted to the chi-squares between stretches some days apart, whose mean is
`dispersion + wobble * v`. A path's own mean, from few days, is drawn toward the site's:

    (prior * site + freedom * own) / (prior + freedom)

Both weights are degrees of freedom, and their sum is that of the t-test which follows. This is the
moderated variance of limma's `squeezeVar` (https://rdrr.io/pkg/limma/man/squeezeVar.html).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from clickstream.blocks import Ints
from clickstream.threads import side_by_side
from dect.grid import HOUR, Floats, Grid, chunks, ratio
from dect.incidents.contrast import Contrast, Stretches, Sums

# Where noise is measured.
_HOURS = (1, 3, 8, 24)  # about three times apart; lengths between them are interpolated in their logarithm
_LAG = 2  # days between compared stretches: they share no evening, and a lasting shift spoils two days' pairs
_LONG_LAG = 7  # the same weekday, and far enough for drift to show
_LEAST_VARIANCE = 2.0  # of a pair's counts; below it a chi-square takes too few values to show noise
_FEWEST_PAIRS = 4  # a mean of k squares has the relative error sqrt(2 / k), which is 70% here
_FEWEST_PATHS = 20  # to tell dispersion from wobble, or paths from their site; fewer get the defaults

# The mean of the squares, with the incidents among them left out. Z is a standard normal.
_MEDIAN_SQUARE = 0.455  # the median of Z², by which a median gives the first guess at the mean
_OUTLIER = 3.0**2  # times the mean; chance passes it in 0.27% of the pairs
_KEPT_VARIANCE = 0.973  # the mean of Z² where |Z| < 3, which undoes that cut

# The weights of the moderated variance, where `_weights` has too few paths to measure them.
_DEFAULT_PRIOR = 10.0  # as if paths' variances differed by sqrt(2 / 10), or 45%
_PRIOR_RANGE = (4.0, 300.0)  # they are taken to differ by at most 70% and at least 8%
_PAIR_WORTH = 0.5  # degrees of freedom, since each stretch is in two pairs

# Drift.
_STEADY = 1.2  # the long lag's wobble can be so many times the short one's through seasons and chance
_CALM = 0.3  # the quantile of days at which it is measured: up to 70% of them may hold a change
_REFERENCE_DAYS = (7, 14)  # at least every weekday once; beyond two weeks a reference gains little

_LEAST_WOBBLE = 0.02**2  # at five standard errors, odds must then move by 10%, however much traffic there is


class _Scale(NamedTuple):
    """The noise at one length of stretch."""

    dispersion: float
    site_wobble: float
    wobble: Floats  # by path
    freedom: Floats  # by path


@dataclass(frozen=True)
class Noise:
    days: Floats  # the measured lengths, ascending to 1
    dispersion: Floats  # by length
    wobble: Floats  # by path and length
    freedom: Floats  # by path and length
    drift: Floats  # by path: the variance that a random walk of its level gains in a day
    reference_days: int  # the r at which the reference's error, wobble / r + drift * r / 3, is least

    @classmethod
    def of(cls, sums: Sums, grid: Grid, *, by_path: bool) -> Self:
        """From the running sums of the listed paths. Unless `by_path`, each gets the site's noise."""
        lengths = sorted({min(grid.per_day, grid.columns_in(hours * HOUR)) for hours in _HOURS})
        scales = side_by_side(lambda length: _measure(sums, grid, length, _LAG), lengths)
        wobble = np.stack([scale.wobble for scale in scales], axis=1)
        if not by_path:
            wobble[:] = [scale.site_wobble for scale in scales]
        # A stretch is never steadier than a longer one, which is all that is known of a thin path.
        wobble = np.maximum.accumulate(wobble[:, ::-1], axis=1)[:, ::-1]
        daily = scales[-1]
        drift = _drift(sums, grid, daily)
        return cls(
            np.array(lengths) / grid.per_day,
            np.array([scale.dispersion for scale in scales]),
            wobble,
            np.stack([scale.freedom for scale in scales], axis=1),
            drift * np.maximum(1, (wobble[:, -1] + drift) / (daily.site_wobble + drift)),
            int(np.clip(np.sqrt(3 * daily.site_wobble / (drift + 1e-12)), *_REFERENCE_DAYS)),
        )

    def of_stretches(self, stretches: Stretches) -> "StretchNoise":
        days = np.maximum(stretches.days, self.days[0])
        reference_days = np.maximum(stretches.reference_days, self.days[0])
        blend = np.stack([np.interp(np.log(days), np.log(self.days), row) for row in np.eye(len(self.days))])
        weights = blend / np.maximum(days, 1)
        weights[-1] += 1 / reference_days
        return StretchNoise(self, *map(_single, (blend, weights, (days + reference_days) / 3)))


@dataclass(frozen=True)
class StretchNoise:
    """The noise in the contrasts of some stretches with their references."""

    noise: Noise
    blend: Floats  # by measured length and stretch
    weights: Floats  # how much of each length's wobble is left in a contrast
    distance: Floats  # the means of a random walk over a and then b days differ by (a + b) / 3 days of drift

    @cached_property
    def dispersion(self) -> Floats:
        return _single(self.noise.dispersion) @ self.blend

    def wobble(self, rows: slice | Ints | list[int]) -> Floats:
        wobble, drift = _single(self.noise.wobble[rows]), _single(self.noise.drift[rows, None])
        return wobble @ self.weights + drift * self.distance

    def squares(self, found: Contrast, rows: slice | Ints | list[int]) -> Floats:
        """Each contrast as the square of a standard normal score.

        `shift² / deviance` is the shift's binomial variance, so
        `t² = shift² / (dispersion * shift² / deviance + wobble)`. With f degrees of freedom,
        `z² = (f - 1/2) * log(1 + t² / f)` has nearly the same tail.
        """
        shift = found.shift**2
        squares = (
            shift * found.deviance / (shift * self.dispersion + found.deviance * self.wobble(rows) + 1e-12)
        )
        freedom = _single(self.noise.freedom[rows]) @ self.blend
        normal: Floats = (freedom - 0.5) * np.log1p(squares / freedom)
        return normal


def _single(values: Floats) -> Floats:
    """As contrasts are: one double among them would make all the arithmetic twice as slow."""
    return values.astype(np.float32)


def _measure(sums: Sums, grid: Grid, length: int, lag: int) -> _Scale:
    midnight = int(grid.day_starts[-1]) % length
    squares, variance = _pairs(sums, grid, midnight, length, lag)
    own, pairs = _mean_square(squares)
    if length == grid.per_day > 1:
        # The visitors' day may not be the calendar's, and days cut in two look steadier than they are.
        other = _pairs(sums, grid, (midnight + length // 2) % length, length, lag)
        if _mean_square(other[0])[0].sum() > own.sum():
            squares, variance = other
            own, pairs = _mean_square(squares)

    known = pairs >= _FEWEST_PAIRS
    dispersion, site_wobble = _site_noise(own[known], variance[known])
    site = dispersion + site_wobble * variance
    prior, worth = _weights(squares[known] / site[known, None], pairs[known])
    freedom = np.where(known, pairs * worth, 0)
    blended = (prior * site + freedom * own) / (prior + freedom)
    # A path that is far noisier than its kind is taken at its word, less two standard errors.
    blended = np.maximum(blended, own / (1 + 2 * np.sqrt(ratio(np.array(2.0), freedom, np.inf))))
    wobble = np.where(known, ratio(blended - dispersion, variance), site_wobble)
    return _Scale(dispersion, site_wobble, np.maximum(wobble, _LEAST_WOBBLE), prior + freedom)


def _drift(sums: Sums, grid: Grid, daily: _Scale) -> float:
    """Days a week apart differ more than near ones, by as much as the levels wander in between.

    Measured at a lag of k days, the wobble seems to be `wobble + drift * k / 2`. Two lags give the slope.
    """
    wobbles = []
    for lag in (_LAG, _LONG_LAG):
        squares, variance = _pairs(sums, grid, int(grid.day_starts[-1]) % grid.per_day, grid.per_day, lag)
        usual = (daily.dispersion + daily.wobble * variance)[:, None]
        weights = ~np.isnan(squares) * (variance[:, None] / usual) ** 2
        extra = (np.minimum(np.nan_to_num(squares), _OUTLIER * usual) - daily.dispersion) / (
            variance[:, None] + 1
        )
        by_day = ratio((weights * extra).sum(axis=0), weights.sum(axis=0))[weights.any(axis=0)]
        if len(by_day) < _LONG_LAG:
            return 0.0
        # A change of the whole site is in a week of the pairs. The calmer days show the usual wandering.
        wobbles.append(max(float(np.quantile(by_day, _CALM)), _LEAST_WOBBLE))
    return 2 * max(0.0, wobbles[1] - _STEADY * wobbles[0]) / (_LONG_LAG - _LAG)


def _pairs(sums: Sums, grid: Grid, first: int, length: int, lag: int) -> tuple[Floats, Floats]:
    """Chi-square between stretches `lag` days apart (NaN if too thin), and each path's mean variance."""
    starts = np.arange(first, len(grid) - lag * grid.per_day - length + 1, length)
    later = starts + lag * grid.per_day
    squares, variances = np.zeros((len(sums.taken), len(starts)), np.float32), np.zeros(len(sums.taken))
    for rows in chunks(len(squares)):
        one, other = (sums.of(rows).between(each, each + length) for each in (starts, later))
        variance = 2 * one.variance * other.variance / (one.variance + other.variance + 1e-9)
        # A share that stays at 0 or 1 says nothing of its noise at other times.
        taken, offered = one.taken + other.taken, one.offered + other.offered
        usable = (variance >= _LEAST_VARIANCE) & (taken > 0) & (taken < offered)
        squares[rows] = np.where(usable, _pearson(one, other) + _pearson(one.passed, other.passed), np.nan)
        variances[rows] = ratio((variance * usable).sum(axis=1), usable.sum(axis=1))
    return squares, variances


def _pearson(one: Sums, other: Sums) -> Floats:
    """Unlike the deviance, this has the mean 1 for small counts too."""
    gap = one.taken * other.expected - other.taken * one.expected
    spread = np.sqrt(one.taken + other.taken) * np.sqrt(
        one.expected * other.expected
    )  # within float32's range
    squares: Floats = (gap / (spread + 1e-5)) ** 2
    return squares


def _mean_square(squares: Floats) -> tuple[Floats, Floats]:
    """Each row's mean without its outliers, which are the incidents, and how many values it has."""
    pairs = np.count_nonzero(~np.isnan(squares), axis=1)
    ordered = np.sort(np.pad(squares, ((0, 0), (0, 1)), constant_values=np.nan), axis=1)
    mean = np.nan_to_num(ordered[np.arange(len(pairs)), pairs // 2]) / _MEDIAN_SQUARE
    for _ in range(3):
        usual = squares <= _OUTLIER * np.maximum(mean, 1)[:, None]
        mean = ratio(np.where(usual, squares, 0).sum(axis=1), usual.sum(axis=1)) / _KEPT_VARIANCE
    return mean, pairs


def _site_noise(own: Floats, variance: Floats) -> tuple[float, float]:
    """Fit `own = dispersion + wobble * variance` over the paths, minding relative errors."""
    dispersion, wobble = 1.0, _LEAST_WOBBLE
    if len(own):
        wobble = max(wobble, float(np.median((own - 1) / variance)))
        for _ in range(6):
            fitted = dispersion + wobble * variance
            design = np.stack([1 / fitted, variance / fitted], axis=1)
            extra, wobble = nnls(design, np.minimum(own / fitted, 4) - 1 / fitted)[0]
            dispersion = 1 + extra if len(own) >= _FEWEST_PATHS else 1.0
    return float(dispersion), max(float(wobble), _LEAST_WOBBLE)


def _weights(relative: Floats, pairs: Floats) -> tuple[float, float]:
    """The degrees of freedom that the site's estimate is worth, and those of one pair of a path's own.

    Where the two halves of history agree that a path is noisier than its kind, paths truly differ.
    Where they disagree, that is the error of measuring. A log variance has the variance 2 / freedom.
    """
    (early, early_pairs), (late, late_pairs) = map(_mean_square, np.array_split(relative, 2, axis=1))
    both = np.minimum(early_pairs, late_pairs) >= _FEWEST_PAIRS
    if both.sum() < _FEWEST_PATHS:
        return _DEFAULT_PRIOR, _PAIR_WORTH
    logs = np.log(np.maximum([early[both], late[both]], 0.05))
    between = max(np.cov(logs)[0, 1], 1e-9)
    error = np.mean((logs[0] - logs[1]) ** 2 * pairs[both]) / 4
    return float(np.clip(2 / between, *_PRIOR_RANGE)), float(min(1, 2 / max(error, 1e-9)))
