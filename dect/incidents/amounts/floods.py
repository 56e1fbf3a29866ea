"""Floods: days on which some sessions have an event far more often than anybody's do on other days.

The rest of the search counts sessions, so to it five robots are five visitors. A test of significance
would say the same. So a flood is judged by its size alone, against the days before it.
"""

from collections.abc import Iterator

import numpy as np

from clickstream.blocks import Ints, Mask
from dect.grid import Floats, Grid

_FEWEST_EVENTS = 500  # a person can reload a page 150 times, and three may do so in one day
_SPREADS = 8  # standard deviations of the other days, whose tail is long
_TIMES_USUAL = 2  # and so many times their upper quartile
_MAD = 1.4826  # a normal distribution's standard deviation, in median absolute deviations
_REFERENCE_DAYS = 14
_PART_OF_THE_TIME = 0.5  # of the type's ordinary events in the same columns, which a flood must add
_PART_OF_THE_DAY = 0.1  # or of those in the whole day
_EDGE = 0.1  # of a flood's greatest column, which its first and last must have
_FEWEST_REPEATS = 2  # on the same day of other weeks, for it to be a habit


def floods(overflow: Ints, ordinary: Ints, grid: Grid) -> Iterator[tuple[range, float]]:
    """The columns and score of each, from a type's events by column: beyond `MOST_REPEATS`, and within."""
    flooded, scores = _flooded_days(overflow, ordinary, grid)
    edges = np.append(grid.day_starts, len(grid))
    usual = np.median(overflow[~flooded[grid.day]]) if not flooded.all() else 0
    for first, stop in np.flatnonzero(np.diff(flooded, prepend=False, append=False)).reshape(-1, 2):
        weekday = np.delete(flooded[first % 7 :: 7], first // 7)
        if stop - first == 1 and weekday.sum() >= max(_FEWEST_REPEATS, len(weekday) / 2):
            continue
        extra = overflow[edges[first] : edges[stop]] - usual
        high = edges[first] + np.flatnonzero(extra >= min(_EDGE * extra.max(), extra.max()))
        columns = range(high[0], high[-1] + 1)
        least = min(
            _PART_OF_THE_TIME * ordinary[columns].sum(),
            _PART_OF_THE_DAY * ordinary[edges[first] : edges[stop]].sum(),
        )
        if extra.sum() >= least:
            yield range(int(columns.start), int(columns.stop)), float(scores[first:stop].max())


def _flooded_days(overflow: Ints, ordinary: Ints, grid: Grid) -> tuple[Mask, Floats]:
    amounts, live = grid.by_day(overflow), np.flatnonzero(grid.by_day(ordinary))
    flooded, scores = np.zeros(len(amounts), np.bool_), np.zeros(len(amounts))
    for day in live[amounts[live] >= _FEWEST_EVENTS]:
        before = live[(live < day) & ~flooded[live]]
        # The first days have no past, and are compared with those that follow.
        others = amounts[
            before[-_REFERENCE_DAYS:] if len(before) >= 7 else live[live != day][:_REFERENCE_DAYS]
        ]
        if not len(others):
            continue
        usual = np.median(others)
        spread = max(_MAD * np.median(abs(others - usual)), _FEWEST_EVENTS / _SPREADS)
        scores[day] = (amounts[day] - usual) / spread
        flooded[day] = scores[day] >= _SPREADS and amounts[day] >= _TIMES_USUAL * np.quantile(others, 0.75)
    return flooded, scores
