"""The time that is searched for incidents."""

from collections.abc import Mapping

import numpy as np

from clickstream.time.calendar import Batches
from clickstream.time.lengths import DAY
from dect.grid import HOUR, Grid
from dect.incidents.settings import AnomalySettings

_FEWEST_DAYS = 7  # or weekly batches: every weekday once, and five pairs to measure noise by
FINEST = HOUR // 4  # shorter batches are searched several at a time


def searched(batches: Batches, sessions: Mapping[int, int], settings: AnomalySettings) -> Grid:
    """`sessions` is by batch, and not empty."""
    fewest = _FEWEST_DAYS * max(1, batches.length // DAY)
    return Grid.of(batches, sessions, days=max(settings.history, fewest), finest=FINEST)


def shortage(grid: Grid) -> str | None:
    """Why nothing can be said yet, if that is so."""
    days = np.count_nonzero(grid.by_day(grid.sessions))
    if days >= _FEWEST_DAYS:
        return None
    unit = "weeks" if grid.step > DAY else "days"
    return (
        f"Too little history to look for incidents: it takes {_FEWEST_DAYS} {unit} with sessions, not {days}."
    )
