"""From a feature window to a vector (user modelling, sections 7.2 and 7.4).

With c(d) a feature's count on day d, and d running over the window's days that have the feature:

    days      the number of such days
    sum       the sum of c(d)
    log       1 + the sum of ln c(d)
    recency   the sum of decay ** -(target day - d)
    damped    ln(1 + recency), which the default recipe uses

Each feature type is then scaled to length 1.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

from clickstream.blocks import changes
from modules.bags import Bags
from targeting.examples.histories import Histories
from targeting.matrices import Matrix, presence, product, signed_log, with_values
from targeting.settings import Weighting


class Weigher(Struct, frozen=True):
    weighting: Weighting | Literal["damped"]
    decay: float = 1.0

    def weigh(self, histories: Histories) -> Bags:
        columns = histories.days.columns
        types = np.unique([feature_type for feature_type, _ in columns], return_inverse=True)[1]
        return Bags(_normalised(self._weights(histories), types.astype(np.int32)), columns)

    def _weights(self, histories: Histories) -> Matrix:
        counts = histories.days.matrix
        window = histories.decayed(self.decay if self.weighting in ("recency", "damped") else 1)
        if self.weighting == "sum":
            return product(window, counts)
        days = product(window, presence(counts))
        if self.weighting == "log":
            logs = with_values(counts, np.log(np.maximum(np.abs(counts.data), 1)))
            return presence(days) + product(window, logs)
        return signed_log(days) if self.weighting == "damped" else days


def _normalised(weights: Matrix, types: np.typing.NDArray[np.int32]) -> Matrix:
    """Columns are sorted by type, so a row's features of one type lie side by side."""
    if weights.nnz == 0:
        return weights
    opens = changes(types[weights.indices])
    opens[weights.indptr[weights.indptr < weights.nnz]] = True
    starts = np.flatnonzero(opens)
    lengths = np.sqrt(np.add.reduceat(weights.data**2, starts))
    weights.data /= np.repeat(lengths, np.diff(starts, append=weights.nnz))
    return weights
