"""Funnels: how many sessions take some steps in order, with any others between."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clickstream.blocks import Ints
from clickstream.sessions.session import Sessions
from dect.moments import Moments


def count_funnel(sessions: Sessions, steps: Sequence[str]) -> Ints:
    """How many sessions reach each of the steps. Counts of separate sessions add up."""
    moments = Moments(sessions)
    # Taking each step at its first chance never rules out a later one.
    cursors, ends = moments.offsets[:-1], moments.offsets[1:]
    counts = []
    for step in steps:
        found = moments.next_of(moments.of(step), cursors)
        cursors, ends = found[found < ends] + 1, ends[found < ends]
        counts.append(len(ends))
    return np.array(counts, np.int64)


def funnel_table(steps: Sequence[str], counts: Ints) -> pa.Table:
    """`rate` is a share of the step before, and `overall` of the first step. Both are null for 0 of 0."""
    return pa.table(
        {
            "step": pa.array(steps, pa.string()),
            "sessions": counts,
            "rate": _nullable(_rates(counts)),
            "overall": _nullable(_shares(counts, np.full_like(counts, counts[0]))),
        }
    )


def compare_funnels(steps: Sequence[str], counts: Ints, other: Ints) -> pa.Table:
    """The funnel beside another period's, with the step whose rate differs most.

    Differences are ranked in standard errors, so that a last step with a handful of sessions does not win
    by chance.
    """
    change = _rates(counts) - _rates(other)
    pooled = _rates(counts + other)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(pooled * (1 - pooled) * (1 / _before(counts) + 1 / _before(other)))
        z = change / error
    z = np.where(change == 0, 0, z)
    size = np.nan_to_num(np.abs(z))
    return (
        funnel_table(steps, counts)
        .append_column("compare_sessions", pa.array(other))
        .append_column("compare_rate", _nullable(_rates(other)))
        .append_column("change", _nullable(change))
        .append_column("z", _nullable(z))
        .append_column("differs_most", pa.array((np.arange(len(size)) == size.argmax()) & (size > 0)))
    )


def _before(counts: Ints) -> Ints:
    return np.concatenate([[0], counts[:-1]])


def _rates(counts: Ints) -> NDArray[np.float64]:
    return _shares(counts, _before(counts))


def _shares(parts: Ints, wholes: Ints) -> NDArray[np.float64]:
    return parts / np.where(wholes > 0, wholes, np.nan)


def _nullable(values: NDArray[np.float64]) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
