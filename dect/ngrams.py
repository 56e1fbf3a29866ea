"""Counting the paths of sessions into a batch digest (DECT, section 2.3.1)."""

import numpy as np

from clickstream.blocks import Ints, changes, sort_order
from clickstream.sessions.session import Sessions
from dect.paths import EDGE, FIRST_NAME, Paths
from dect.series import Series


def count_paths(sessions: Sessions, batches: Ints, order: int, exits: bool) -> Series:
    """Count every target under each context of 0 to `order` symbols. `batches` has each session's batch.

    Beside the exact `count`, `sessions` counts a path once for each session that took it.
    Each order costs one sort: a path is the path one shorter, already numbered, and one older symbol.
    """
    lengths = np.diff(sessions.offsets) + 2
    session_of = np.repeat(np.arange(len(sessions)), lengths)
    depth = np.arange(len(session_of)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    is_step = (depth > 0) & (depth < lengths[session_of] - 1)
    tokens = np.full(len(session_of), EDGE, np.int32)
    tokens[is_step] = sessions.steps + FIRST_NAME

    at = np.flatnonzero(depth > 0 if exits else is_step)
    suffix = np.zeros(len(at), np.int64)
    symbols, rows, times, counts, visitors = [], [], [], [], []
    known = 0
    for length in range(order + 1):
        deep_enough = depth[at] >= length
        at, suffix = at[deep_enough], suffix[deep_enough]
        oldest = tokens[at - length]
        # The sort is stable, so the visits of each shorter path stay together, and in time order.
        by_path = sort_order(oldest)
        at = at[by_path]
        new_path = changes(suffix[by_path], oldest[by_path])
        suffix = np.cumsum(new_path) - 1

        visitor = session_of[at]
        batch = batches[visitor]
        firsts = np.flatnonzero(new_path | changes(batch))
        rows.append(known + suffix[firsts])
        times.append(batch[firsts])
        counts.append(np.diff(firsts, append=len(at)))
        visitors.append(np.add.reduceat(new_path | changes(visitor), firsts, dtype=np.int64))

        examples = at[new_path]
        paths = np.zeros((len(examples), order + 1), np.int32)
        paths[:, order - length :] = tokens[examples[:, None] + np.arange(-length, 1)]
        symbols.append(paths)
        known += len(paths)

    return Series(
        Paths(sessions.names, np.concatenate(symbols)),
        np.concatenate(rows),
        np.concatenate(times),
        {"count": np.concatenate(counts), "sessions": np.concatenate(visitors)},
    )
