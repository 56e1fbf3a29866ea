"""Feature windows: what the modules made of each day before a target day."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from clickstream.blocks import Ints, offsets_of, spans
from modules.bags import Bags
from targeting.matrices import Matrix, with_values


@dataclass(frozen=True)
class Histories:
    """One user's overlapping windows share the rows of their days."""

    days: Bags
    ages: Matrix  # window by day: 1 for the day before the target day, and empty outside the window

    @classmethod
    def of(cls, days: Bags, dates: Ints, starts: Ints, lengths: Ints, targets: Ints) -> "Histories":
        """Windows that each hold some consecutive rows of `days`."""
        rows = spans(starts, lengths)
        ages = (np.repeat(targets, lengths) - dates[rows]).astype(np.int16)
        cells = (ages, rows.astype(np.int32), offsets_of(lengths).astype(np.int32))
        return cls(days, Matrix(cells, (len(starts), len(dates))))

    @classmethod
    def stack(cls, blocks: Sequence["Histories"]) -> "Histories":
        ages = sparse.block_diag([block.ages for block in blocks], format="csr")
        return cls(Bags.stack([block.days for block in blocks]), Matrix(ages))

    def __len__(self) -> int:
        return int(self.ages.shape[0])

    def take(self, windows: Ints) -> "Histories":
        """These windows, without the days and features that none of them has."""
        ages = self.ages[windows]
        used = np.flatnonzero(np.bincount(ages.indices, minlength=ages.shape[1]))
        return Histories(self.days.take(used), ages[:, used])

    def decayed(self, decay: float) -> Matrix:
        """Window by day: 1 for the day before the target day, divided by `decay` for each day more."""
        weights = float(decay) ** (1 - np.arange(self.ages.data.max(initial=0) + 1))
        return with_values(self.ages, weights[self.ages.data])
