"""Which buckets of a grid lack data, and which can be judged."""

from collections.abc import Iterable

import numpy as np

from clickstream.blocks import Mask
from clickstream.time.coverage import Extent
from clickstream.time.lengths import NEVER
from clickstream.time.usual_days import SLOT
from clickstream.time.whole_days import Stretch
from dect.grid import Floats, Grid

_NEARLY_ALL = 0.9  # of a bucket's time


def missing_buckets(grid: Grid) -> Mask:
    """The buckets that lie in a gap, or in the part of the last day that has not arrived yet."""
    extent = grid.extent
    rest = max(extent.span[1], extent.full_days[1]), NEVER
    return _absent(grid, [*extent.gaps, rest]) >= _NEARLY_ALL


def complete_buckets(grid: Grid, type: str | None = None) -> Mask:
    """The buckets that can be judged: for the steps, and for the events of a type if one is given."""
    complete = _complete(grid, grid.extent)
    complete[np.flatnonzero(grid.sessions)[-1] + 1 :] = False
    return complete & _complete(grid, grid.by_type[type]) if type and type in grid.by_type else complete


def _complete(grid: Grid, extent: Extent) -> Mask:
    """A day or a week must be whole. A shorter bucket must keep clear of the data's edges.

    Where a log breaks off, sessions are cut short and seem to exit; where it resumes, they seem to
    start in the middle.
    """
    (start, end), margin = (extent.full_days, 0) if grid.per_day == 1 else (extent.span, SLOT)
    absent = [(-NEVER, start), *extent.gaps, (end, NEVER)]
    complete: Mask = _absent(grid, ((since - margin, until + margin) for since, until in absent)) == 0
    return complete


def _absent(grid: Grid, stretches: Iterable[Stretch]) -> Floats:
    """The share of each bucket's time that lies in these stretches."""
    lengths = sum(np.diff(np.clip(grid.edges, *each)) for each in stretches)
    shares: Floats = lengths / np.diff(grid.edges)
    return shares
