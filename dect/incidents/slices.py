"""A step in one slice, as a path whose context begins with the slice.

A fault for one country hides in a step's total just as one on a long path hides in a short one. So
the search treats the two alike, and names whichever makes the page's counts most likely.
"""

from functools import reduce

import msgspec
import numpy as np

from clickstream.blocks import Ints, Mask
from clickstream.threads import side_by_side
from dect.grid import Grid
from dect.incidents.amounts.tallies import Tallies
from dect.incidents.amounts.tally import Key
from dect.incidents.incident import Path
from dect.incidents.shortlist import Shortlist
from dect.incidents.watched import FEWEST_A_DAY, Watched, count_type
from dect.locate import Slice
from dect.paths import Paths

_CELLS_LOADED = 500_000  # steps times columns, at once
_SUSPECT = 5.0  # standard errors; there are so many sliced steps that the threshold of each is higher still
_FEWEST_DAYS = 5
_MARK = "page:where "  # begins no step's name, in which `page:` is followed by `page:` or `event:`


def sliced_steps(tallies: Tallies) -> Shortlist:
    """Only the suspects are listed: everyone's paths show the site's noise."""
    grid, keys = tallies.grid, tallies.keys["step"]

    def suspects(load: list[Key]) -> Shortlist:
        taken, offered = tallies.of(load, count_type(grid))
        paths = Paths.of([(_MARK + key.who, key.name, key.detail) for key in load])
        steps = Watched(paths, taken, offered, taken, offered)
        steps = steps.take((grid.by_day(taken).max(axis=1) >= FEWEST_A_DAY) & _is_regular(offered, grid))
        return Shortlist.of_watched(steps, grid).suspects(_SUSPECT)

    size = max(1, _CELLS_LOADED // len(grid))
    parts = side_by_side(suspects, (keys[first : first + size] for first in range(0, len(keys), size)))
    return reduce(lambda one, other: one.merge(other, grid), parts, Shortlist.empty(grid))


def _is_regular(offered: Ints, grid: Grid) -> Mask:
    """Whether a step was counted on most days since its first. Otherwise those days are its unusual ones."""
    counted = grid.by_day(offered) > 0
    since = np.logical_or.accumulate(counted, axis=1) & (grid.by_day(grid.sessions) > 0)
    regular: Mask = counted.sum(axis=1) >= np.maximum(_FEWEST_DAYS, since.sum(axis=1) / 2)
    return regular


def unsliced(paths: Paths) -> list[tuple[Path, Slice]]:
    """Each path as it is told, and its slice, which may be empty."""
    told = []
    for *context, target in paths.to_arrow().to_pylist():
        is_sliced = bool(context) and (context[0] or "").startswith(_MARK)
        values = msgspec.json.decode(context.pop(0).removeprefix(_MARK)) if is_sliced else {}
        told.append((Path(tuple(context), target), values))
    return told
