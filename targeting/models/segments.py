"""The best users by score, and who entered and left."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SCORES = pa.schema([("user", pa.string()), ("score", pa.float64())])


class Leaders:
    """The `size` best of a stream of scored users, in memory that follows `size`."""

    def __init__(self, size: int) -> None:
        self._size, self._best = size, SCORES.empty_table()

    def offer(self, scored: pa.Table) -> None:
        """Users with a null score are passed over."""
        best = pa.concat_tables([self._best, scored.drop_null()])
        if len(best) > self._size > 0:
            scores = best["score"].to_numpy()
            best = best.filter(scores >= np.partition(scores, -self._size)[-self._size])
        self._best = best if len(best) <= 2 * self._size else ranked(best)[: self._size]

    @property
    def table(self) -> pa.Table:
        return ranked(self._best)[: self._size]


def ranked(scored: pa.Table) -> pa.Table:
    """Best first, and by user among equals."""
    return scored.sort_by([("score", "descending"), ("user", "ascending")])


def missing_from(users: pa.Table, others: pa.Table) -> pa.Table:
    """The rows of `users` whose user is not in `others`."""
    return users.filter(pc.invert(pc.is_in(users["user"], others["user"].combine_chunks())))
