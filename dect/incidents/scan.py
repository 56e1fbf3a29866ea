"""Testing each path in stretches of many lengths, with one budget of false alarms for all the tests."""

from itertools import pairwise, starmap

import numpy as np
from scipy.special import ndtri

from clickstream.blocks import Ints, Mask, changes
from clickstream.threads import side_by_side
from clickstream.time.lengths import DAY
from dect.grid import HOUR, Floats, Grid
from dect.incidents.baseline import Baseline
from dect.incidents.contrast import Contrast, Stretches
from dect.incidents.shape import bounds

# Each length is at most twice the last, so one of them keeps 2 ** -0.25, or 84%, of any change's score.
_HOURS = (0, 1, 2, 4, 6, 9, 12, 18)  # 0 is a single column
_DAYS = (1, 2, 3, 5, 7, 14)
_BUDGET_PERIOD = 28 * DAY  # the time in which `false_alarms` are accepted
_OVERLAP = 2  # tests that share visits raise one false alarm together; measured on sites with no change
_FEWEST_SESSIONS = 20  # observed or expected; with fewer, one party of visitors could be the whole change
_LEAST_SHIFT = 0.1  # in log odds: a change of under a tenth is not worth telling, however sure
_FEWEST_TARGETS = 3  # two targets mirror each other, so their own tests say it all
_LEAST_VARIANCE = 5.0  # for a target to count in its context's test: the usual rule for Pearson's chi-square
NEARLY = -0.5  # standard errors short of the threshold, which a change may lose by bending its own seasons
_WITHIN_REACH = -1.0  # likewise, which it may lose by straddling the tested stretches
_PRICE_OF_BOUNDS = 0.2  # what chance gains by choosing a stretch's bounds; measured on sites with no change
_BOUNDS_TRIED = 12  # on each side of a start or a stop
_CELLS = 100_000  # tested at once, to stay in the processor's cache


class Scan:
    """Each path's most surprising stretch. Where `margin` is positive, it passed its threshold.

    `budget` has each path's part of the false alarms. Bonferroni's rule splits it evenly over the
    lengths, then over the places of each length:

        level = _OVERLAP * budget / (lengths * places)

    `margin` is the score less the two-sided normal quantile of that level. Paths with the same number in
    `contexts` lie together, and are also tested together. A change must involve `fewest_a_day` sessions.

    Few changes fit a tested stretch, so a close call is decided by the best bounds near it, at a price.
    """

    def __init__(self, baseline: Baseline, budget: Floats, contexts: Ints, fewest_a_day: int) -> None:
        self._baseline = baseline
        grid, size = baseline.grid, len(budget)
        start, stop, length_of, places = _candidates(grid)
        tested = _is_tested(start, stop, baseline)
        start, stop, self._length_of = start[tested], stop[tested], length_of[tested]
        self._stretches = baseline.stretches(start, stop)
        self._noise = baseline.noise.of_stretches(self._stretches)
        self._fewest_a_day = fewest_a_day * max(1, grid.step // DAY)
        self._fewest = self._fewest_in(self._stretches)
        self._contexts = contexts
        self._levels = _OVERLAP * budget[:, None] / (len(places) * places)

        self.margin, self.score = np.zeros((2, size))
        self.start, self.stop = np.zeros((2, size), np.int64)
        self.collective = np.zeros(size, np.bool_)  # only the context's targets together passed
        self._outdated = np.zeros(size, np.bool_)
        self._update(np.arange(size))

    @classmethod
    def settled(
        cls, baseline: Baseline, budget: Floats, contexts: Ints, fewest_a_day: int, nearly: float = NEARLY
    ) -> "Scan":
        """The second scan, once the baseline has learned apart from all that `nearly` passed the first."""
        first = cls(baseline, budget, contexts, fewest_a_day)
        suspects = np.flatnonzero((first.margin > nearly) & ~first.collective).tolist()
        baseline.learn_apart_from({row: bounds(baseline, row, first.columns(row)) for row in suspects})
        return cls(baseline, budget, contexts, fewest_a_day)

    def columns(self, row: int) -> range:
        return range(self.start[row], self.stop[row])

    def outdate(self, rows: Mask) -> None:
        """These paths' baselines have changed. They are tested again when they are next asked for."""
        self._outdated |= rows

    def strongest(self, among: Mask) -> int | None:
        """The path that is furthest past its threshold, if any is."""
        self._update(np.flatnonzero(self._outdated & among))
        margins = np.where(among, self.margin, 0)
        return int(margins.argmax()) if margins.max() > 0 else None

    def _update(self, rows: Ints) -> None:
        """Test these paths, with all targets of their contexts."""
        rows = np.flatnonzero(np.isin(self._contexts, self._contexts[rows]))
        self._outdated[rows] = False
        firsts = np.flatnonzero(changes(self._contexts[rows]))
        cuts = firsts[changes(firsts * len(self._length_of) // _CELLS)]
        side_by_side(self._test, np.split(rows, cuts)[1:])
        is_close = (self.margin[rows] > _WITHIN_REACH) & (self.margin[rows] <= _PRICE_OF_BOUNDS)
        for row in rows[is_close & ~self.collective[rows]].tolist():
            self._decide(row)

    def _decide(self, row: int) -> None:
        """Test a path again, in all stretches about its best one."""
        baseline = self._baseline
        stretches = baseline.stretches(*_around(self.columns(row), baseline))
        found = stretches.contrast(baseline.sums.of(np.array([row])))
        squares = baseline.noise.of_stretches(stretches).squares(found, [row])
        (scores,) = np.sqrt(squares) * _is_notable(found, self._fewest_in(stretches))
        best = scores.argmax()
        self.margin[row] += scores[best] - self.score[row] - _PRICE_OF_BOUNDS
        self.score[row] = scores[best]
        self.start[row], self.stop[row] = stretches.start[best], stretches.stop[best]

    def _fewest_in(self, stretches: Stretches) -> Floats:
        return np.maximum(_FEWEST_SESSIONS, self._fewest_a_day * stretches.days).astype(np.float32)

    def _test(self, rows: Ints) -> None:
        found = self._stretches.contrast(self._baseline.sums.of(rows))
        squares = self._noise.squares(found, rows)
        scores = np.sqrt(squares)
        notable = _is_notable(found, self._fewest)
        quantiles = ndtri(np.minimum(self._levels[rows] / 2, 0.01)).astype(np.float32)
        margins = scores * notable + quantiles.take(self._length_of, axis=1)
        best = margins.argmax(axis=1)
        each = np.arange(len(rows))
        self._record(rows, best, margins[each, best], scores[each, best], collective=False)

        edges = [*np.flatnonzero(changes(self._contexts[rows])).tolist(), len(rows)]
        for targets in starmap(slice, pairwise(edges)):
            if len(rows[targets]) >= _FEWEST_TARGETS and self.margin[rows[targets]].max() <= 0:
                self._test_context(rows[targets], Contrast(*(a[targets] for a in found)), squares[targets])

    def _test_context(self, rows: Ints, found: Contrast, squares: Floats) -> None:
        """Pearson's test of all targets at once, for a change that is spread too thin to show in any."""
        passing = 1 - found.expected / np.maximum(found.offered, 1)
        variance = found.expected * passing
        counted = variance >= _LEAST_VARIANCE
        targets = np.maximum(counted.sum(axis=0, dtype=np.float32), 1)
        # Noise beyond the binomial may move all targets as one, which leaves fewer degrees of freedom.
        wobble = self._noise.wobble(rows) * variance
        shared = (counted * (1 - 1 / (self._noise.dispersion + wobble))).sum(axis=0)
        freedom = targets / (1 + shared**2 / targets)
        # The cube root of a mean square is nearly normal (Wilson and Hilferty).
        spread = 2 / (9 * freedom)
        scores = (np.cbrt((squares * passing * counted).sum(axis=0) / targets) - 1 + spread) / np.sqrt(spread)
        moved = (abs(found.taken - found.expected) * counted).sum(axis=0) / 2
        notable = (targets >= _FEWEST_TARGETS) & (moved >= self._fewest)
        margins = scores * notable + ndtri(np.minimum(self._levels[rows].mean(axis=0), 0.01))[self._length_of]
        best = margins.argmax(keepdims=True)
        if margins[best] > 0:
            leader = rows[squares[:, best].argmax(axis=0)]
            self._record(leader, best, margins[best], scores[best], collective=True)

    def _record(self, rows: Ints, best: Ints, margin: Floats, score: Floats, *, collective: bool) -> None:
        self.margin[rows], self.score[rows], self.collective[rows] = margin, score, collective
        self.start[rows], self.stop[rows] = self._stretches.start[best], self._stretches.stop[best]


def _is_notable(found: Contrast, fewest: Floats) -> Mask:
    return (np.maximum(found.taken, found.expected) >= fewest) & (abs(found.shift) >= _LEAST_SHIFT)


def _is_tested(start: Ints, stop: Ints, baseline: Baseline) -> Mask:
    """A long stretch from the first days is only the mirror image of a change at its end."""
    return (start >= baseline.early) | (stop <= baseline.early + baseline.grid.per_day)


def _around(columns: range, baseline: Baseline) -> tuple[Ints, Ints]:
    """The starts and stops of the stretches whose bounds are within half the length of these."""
    reach = len(columns) // 2
    moves = np.unique(np.linspace(-reach, reach, 2 * _BOUNDS_TRIED + 1).round().astype(np.int64))
    start, stop = np.clip(np.meshgrid(columns.start + moves, columns.stop + moves), 0, len(baseline.grid))
    tested = (start < stop) & _is_tested(start, stop, baseline)
    return start[tested], stop[tested]


def _candidates(grid: Grid) -> tuple[Ints, Ints, Ints, Floats]:
    """The starts and stops to test, each one's length by number, and each length's places in four weeks."""
    hours = {min(grid.per_day, grid.columns_in(hours * HOUR)) for hours in _HOURS}
    lengths = np.array(sorted(hours | {days * grid.per_day for days in _DAYS}))
    strides = np.clip((lengths + 2) // 3, 1, max(1, grid.per_day // 2))
    stops = [
        np.arange(len(grid), length - 1, -stride) for length, stride in zip(lengths, strides, strict=True)
    ]
    length_of = np.repeat(np.arange(len(lengths)), [len(each) for each in stops])
    stop = np.concatenate(stops)
    return stop - lengths[length_of], stop, length_of, _BUDGET_PERIOD / (strides * grid.step)
