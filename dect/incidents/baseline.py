"""What each listed path is expected to do, given its seasons and the changes found so far.

Any other share can stand in for a path, such as that of the sessions which have an event.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from clickstream.blocks import Ints, Mask
from clickstream.threads import side_by_side
from dect.grid import Floats, Grid, chunks, running
from dect.incidents.contrast import Contrast, Stretches, Sums, early_columns
from dect.incidents.noise import Noise
from dect.incidents.seasons import usual_odds


class Baseline:
    def __init__(self, taken: Ints, offered: Ints, grid: Grid, complete: Mask) -> None:
        self.grid, self.complete = grid, complete
        self.early = early_columns(grid, complete)
        self.odds = np.zeros(taken.shape, np.float32)
        self._shifts = np.zeros_like(self.odds)
        sums = running(taken * complete)
        self.sums = Sums(sums, np.zeros_like(sums), running(offered * complete))
        self._refit(np.arange(len(taken)))
        self.noise = Noise.of(self.sums, grid, by_path=False)

    def learn_apart_from(self, suspects: Mapping[int, range]) -> None:
        """Learn each path's seasons and its own noise, in which a change must not hide itself."""
        rows = np.array(list(suspects), np.int64)
        for _ in range(2):
            for row, columns in suspects.items():
                self._shifts[row, columns.start : columns.stop] += self.shift(row, columns)
            self._refit(rows)
        self.noise = Noise.of(self.sums, self.grid, by_path=True)
        self.odds -= self._shifts
        self._shifts[:] = 0
        self.sums.expected[rows] = running(self.counts(rows)[1] * expit(self.odds[rows]))

    def counts(self, rows: int | Ints) -> tuple[Floats, Floats]:
        """The sessions that took a path and that were offered it, in the complete columns."""
        return np.diff(self.sums.taken[rows]), np.diff(self.sums.offered[rows])

    def stretch(self, columns: range) -> Stretches:
        return self.stretches(np.array([columns.start]), np.array([columns.stop]))

    def stretches(self, start: Ints, stop: Ints) -> Stretches:
        return Stretches.of(start, stop, self.grid, self.complete, self.noise.reference_days)

    def compare(self, columns: range) -> tuple[Contrast, Floats]:
        """Every path in one stretch against its reference, and how many standard errors they differ."""
        stretch = self.stretch(columns)
        found = stretch.contrast(self.sums)
        squares = self.noise.of_stretches(stretch).squares(found, slice(None))
        return Contrast(*(each[:, 0] for each in found)), np.sqrt(squares[:, 0])

    def shift(self, row: int, columns: range) -> float:
        """One path's log odds ratio between a stretch and its reference."""
        return float(self.stretch(columns).contrast(self.sums.of(row)).shift[0])

    def before(self, row: int, columns: range) -> Floats:
        """A path's log odds in every column, at the level of the stretch's reference."""
        stretch = self.stretch(columns)
        reference = slice(stretch.reference_start[0], stretch.reference_stop[0])
        taken, offered = (counts[reference] for counts in self.counts(row))
        odds: Floats = self.odds[row].astype(np.float64)
        # Twice, because the ratio of sums only nears the odds ratio where the share has seasons.
        for _ in range(2):
            expected = offered @ expit(odds[reference])
            passed, expected_to_pass = offered.sum() - taken.sum(), offered.sum() - expected
            odds += np.log(
                (taken.sum() + 0.5) / (passed + 0.5) * (expected_to_pass + 1e-9) / (expected + 1e-9)
            )
        return odds

    def absorb(self, rows: Ints, changes: Sequence[range]) -> None:
        """Expect from now on what these paths did in these columns."""
        # The seasons had bent toward the change. Once they are mended, it shows in full.
        for _ in range(2):
            sums = self.sums.of(rows)
            for columns in changes:
                self._shifts[rows, columns.start : columns.stop] += self.stretch(columns).contrast(sums).shift
            self._refit(rows)

    def _refit(self, rows: Ints) -> None:
        def refit(chunk: Ints) -> None:
            taken, offered = self.counts(chunk)
            self.odds[chunk] = odds = usual_odds(taken, offered, self._shifts[chunk], self.grid)
            self.sums.expected[chunk] = running(offered * expit(odds))

        side_by_side(refit, (rows[some] for some in chunks(len(rows))))
