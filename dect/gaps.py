"""Missing data: stretches in which nearly all of the usual traffic is absent."""

from statistics import median

import numpy as np

from clickstream.blocks import Mask, changes
from dect.grid import Floats, Grid, ratio

_STRAGGLERS = 0.1  # of the usual sessions may still show in a gap: other files' edges, other clocks
_USUAL_IN_EMPTY_GAP = 12  # by chance none comes with the probability exp(-12), once in 160,000 times
_USUAL_IN_GAP = 30  # and a tenth of these or fewer, once in 2 billion, which leaves room for real noise
_WHOLE = 0.75  # of its usual sessions make a day or a week at the edge of the data complete
_NEIGHBOURS = 7  # days on each side, so that every weekday has one vote


def missing_stretches(grid: Grid) -> list[range]:
    """The columns of each gap. A quiet night is none: too few sessions are expected in it."""
    usual = usual_sessions(grid)
    last = np.flatnonzero(grid.sessions)[-1]
    if last + 1 < grid.per_day:  # under a day of data cannot show that traffic usually goes on
        usual[last + 1 :] = 0
    low = grid.sessions <= _STRAGGLERS * usual
    runs = np.split(np.arange(len(grid)), np.flatnonzero(changes(low.astype(np.int8)))[1:])
    return [
        range(run[0], run[-1] + 1)
        for run in runs
        if low[run[0]]
        and usual[run].sum() >= (_USUAL_IN_GAP if grid.sessions[run].any() else _USUAL_IN_EMPTY_GAP)
    ]


def missing_columns(grid: Grid) -> Mask:
    missing = np.zeros(len(grid), np.bool_)
    for stretch in missing_stretches(grid):
        missing[stretch] = True
    return missing


def complete_columns(grid: Grid) -> Mask:
    """The columns whose shares can be trusted.

    Where a log breaks off, sessions are cut short and seem to exit; where it resumes, they seem to
    start in the middle. That matters in an hour, and in a day only if much of the day is absent.
    """
    absent = missing_columns(grid)
    absent[np.flatnonzero(grid.sessions)[-1] + 1 :] = True
    around = np.concatenate([[True], absent, [True]])
    cut: Mask = around[:-2] | around[2:]
    if grid.per_day == 1:
        cut &= grid.sessions < _WHOLE * usual_sessions(grid)
    return ~absent & ~cut


def usual_sessions(grid: Grid) -> Floats:
    """A cautious guess at each column's sessions, from the other days."""
    totals = grid.by_day(grid.sessions)
    weekdays = grid.weekday[grid.day_starts]
    days = np.arange(len(totals))
    with_data = np.flatnonzero(totals)
    # Empty days count as evidence only in a week that has data: the shop may be closed on Sundays.
    in_live_week = np.isin((days + weekdays[0]) // 7, (with_data + weekdays[0]) // 7)
    usual = totals.astype(np.float64)
    for day in days:
        before, after = with_data[with_data < day], with_data[with_data > day]
        alike = days[(weekdays == weekdays[day]) & (days != day) & in_live_week]
        views = [totals[near] for near in (before[-_NEIGHBOURS:], after[:_NEIGHBOURS], alike) if len(near)]
        usual[day] = min((median(view.tolist()) for view in views), default=totals[day])
    return usual[grid.day] * _share_of_day(grid)


def _share_of_day(grid: Grid) -> Floats:
    """What part of a day's sessions each column's time of day has on the other days."""
    totals = grid.by_day(grid.sessions)[grid.day]
    shares, live = ratio(grid.sessions, totals), (totals > 0).astype(np.float64)
    others = np.bincount(grid.minute, live)[grid.minute] - live
    return ratio(np.bincount(grid.minute, shares)[grid.minute] - shares, others, 1 / grid.per_day)
