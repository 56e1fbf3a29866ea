"""What is usual in a series: the level of the two weeks before, times its seasons, within its noise.

A share has two outcomes, its successes and its failures, and a count has one. Each outcome is taken as a
Poisson count with an exposure, which for a share gives the binomial likelihood.
"""

from typing import NamedTuple

import numpy as np

from clickstream.blocks import Ints, Mask
from dect.grid import Floats, Grid, running
from incidents.noise import Noise
from incidents.seasons import seasons

REFERENCE_DAYS = 14  # each weekday twice, and recent enough for a site that drifts
EARLY_DAYS = 3  # with fewer before it, a stretch is compared with the days that follow
_DRIFT = 0.02  # of the variance between days, the least that a level wanders for each day of a stretch
_TINY = 1e-9  # keeps empty stretches out of divisions and logarithms


class Contrast(NamedTuple):
    """A stretch against its reference."""

    shift: Floats  # the logarithm of the ratio of rates; for a share, of odds
    deviance: Floats  # twice the log likelihood ratio
    score: Floats  # in standard errors, given the noise
    observed: Floats  # successes
    expected: Floats
    ratios: Floats  # of each outcome's rate
    size: Floats  # the successes beyond those expected, for each trial

    def of(self, series: Ints | Mask | int) -> "Contrast":
        return Contrast(*(each.T[series].T for each in self))


class Baseline:
    """`counts`, `season` and `exposure` are by outcome, series and bucket. No trials means no data."""

    def __init__(
        self,
        successes: Floats,
        trials: Floats,
        grid: Grid,
        judged: Mask,
        *,
        is_share: bool,
        kinds: Ints | int = 0,
        most_noise: float = np.inf,
    ) -> None:
        self.grid = grid
        self.counts: Floats = np.stack([successes, trials - successes][: 1 + is_share], dtype=np.float64)
        level = (self.counts.sum(axis=2, keepdims=True) + 0.5) / (trials.sum(axis=1, keepdims=True) + 1)
        self.exposure: Floats = level * trials
        self.season = seasons(self.counts, self.exposure, grid)
        self.exposure *= self.season
        noise = Noise.of(self.counts, self.exposure, grid, kinds)
        self.noise = noise._replace(between_days=np.minimum(noise.between_days, most_noise))
        self.lasting = self.noise.lasting(REFERENCE_DAYS)
        self.days_before = running(judged) / grid.per_day  # with data, before each bucket

    def reference(self, start: Ints, stop: Ints) -> tuple[Ints, Ints]:
        """The bounds of each stretch's reference. Gaps do not count as days."""
        days = self.days_before
        back = np.searchsorted(days, days[start] - REFERENCE_DAYS)
        ahead = np.minimum(np.searchsorted(days, days[stop] + REFERENCE_DAYS), len(self.grid))
        is_early = days[start] < EARLY_DAYS
        return np.where(is_early, stop, back), np.where(is_early, ahead, start)

    def stretches(self, rows: Ints, start: Ints, stop: Ints, fewest: float) -> tuple[Ints, Ints, Contrast]:
        """Each of these series in each stretch, where it has about `fewest` successes too many or too few.

        That is seldom so, and cheap to see. Returns the places in `rows` and in `start`, and their contrasts.
        """
        sums = running(np.stack([self.counts[:, rows], self.exposure[:, rows]]))
        bounds = (start, stop), self.reference(start, stop)
        (seen, exposure), (other, other_exposure) = (
            sums[:, 0].take(last, axis=-1) - sums[:, 0].take(first, axis=-1) for first, last in bounds
        )
        row, place = np.nonzero(abs(seen * other_exposure - exposure * other) > fewest * other_exposure)
        inside, reference = (
            (
                (sums[..., row, last[place]] - sums[..., row, first[place]]).clip(0),
                (self.days_before[last] - self.days_before[first])[place],
            )
            for first, last in bounds
        )
        return row, place, self._contrast(rows[row], *inside, *reference)

    def compare(self, rows: Ints, inside: Mask, reference: Mask, exposure: Floats | None = None) -> Contrast:
        """Each series in any buckets of its own. The masks are by series and bucket."""
        both = self.counts[:, rows], self.exposure[:, rows] if exposure is None else exposure
        own, other = (
            (np.stack([within(each, mask) for each in both]), mask @ np.diff(self.days_before))
            for mask in (inside * 1.0, reference * 1.0)
        )
        return self._contrast(rows, *own, *other)

    def _contrast(
        self, rows: Ints, inside: Floats, days: Floats, reference: Floats, reference_days: Floats
    ) -> Contrast:
        """`shift² / deviance` is the shift's variance by chance alone. That between days is added."""
        (count, exposure), (other, other_exposure) = inside + _TINY, reference + _TINY
        rate = (count + other) / (exposure + other_exposure)
        due, other_due = exposure * rate, other_exposure * rate
        deviance = 2 * (count * np.log(count / due) + other * np.log(other / other_due)).sum(axis=0).clip(0)
        ratios = (count + 0.5) / (due + 0.5) * (other_due + 0.5) / (other + 0.5)
        usual = exposure * other / other_exposure
        is_share = len(count) == 2
        shift = np.log(ratios[0] / ratios[1] if is_share else ratios[0])
        trials = count.sum(axis=0) if is_share else exposure[0]
        expected = usual[0] * trials / usual.sum(axis=0) if is_share else usual[0]

        dispersion, between_days, freedom = (each[rows] for each in self.noise[:3])
        chance = dispersion * (shift**2 + _TINY) / (deviance + _TINY)
        weather = between_days * left_of_days(days, reference_days, self.lasting)
        # Only the second part is estimated, which gives Satterthwaite's degrees of freedom. Student's t is
        # then made a normal score by Wallace's approximation (1959).
        freedom = freedom * (1 + chance / weather) ** 2
        score = np.sqrt((freedom - 0.5) * np.log1p(shift**2 / (chance + weather) / freedom))
        return Contrast(shift, deviance, score, count[0], expected, ratios, (count[0] - expected) / trials)

    def absorb(self, rows: Ints, inside: Mask, found: Contrast) -> None:
        """Expect these changes from now on, so that the next ones are measured beside them."""
        self.exposure[:, rows] *= np.where(inside, found.ratios[..., None], 1)

    def rhythm(self, row: int) -> Floats:
        """By bucket, the factor of the seasons on the successes for each trial."""
        totals, season = self.counts[:, row].sum(axis=1) + 0.5, self.season[:, row]
        factors: Floats = season[0] * totals.sum() / (totals @ season) if len(totals) > 1 else season[0]
        return factors


def within(amounts: Floats, buckets: Mask | Floats) -> Floats:
    """Each series' sum over its own buckets."""
    sums: Floats = np.einsum("...b,...b", amounts, buckets)
    return sums


def left_of_days(
    days: Floats | float, reference_days: Floats | float, lasting: Floats | None = None
) -> Floats:
    """How much of the variance between days is left in a contrast of so many days with so many."""
    days = np.minimum(days, REFERENCE_DAYS)
    drift = _DRIFT * days
    if lasting is not None:
        one, other = (
            np.rint(each).clip(1, REFERENCE_DAYS).astype(np.int64) - 1 for each in (days, reference_days)
        )
        drift = np.maximum(drift, lasting[one, other])
    left: Floats = 1 / np.maximum(days, 1) + 1 / np.maximum(reference_days, 1) + drift
    return left
