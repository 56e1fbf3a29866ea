"""A path's usual share in each column: a level and the daily and weekly seasons, in log odds.

A season is shrunk by 1 - 2/F, where F is its variance ratio. Noise, and one odd column, both give
an F near 1, so a path gets only the seasons that recur in it.
"""

import numpy as np
from scipy.special import expit

from clickstream.blocks import Ints
from clickstream.time.lengths import DAY
from dect.grid import Floats, Grid, ratio, running

_MOST_ROUNDS = 12  # of Newton's method; only a share at 0 or 1 is still moving by then
_SETTLED = 0.03  # in log odds: under a third of the least shift that is told
_LONGEST_STEP = 2.0  # in log odds; Newton's method overshoots where a share is near 0 or 1
_LEAST_RATIO = 2.0  # 1 - 1/F would be the best guess; the 2 allows for F's own error
_FEWEST_SPARE = 4  # degrees of freedom, without which a season cannot be told from noise


def usual_odds(taken: Floats, offered: Floats, shifts: Floats, grid: Grid) -> Floats:
    """Fit log odds to each row, on top of the shifts that are already known."""
    total = taken.sum(axis=1, keepdims=True)
    odds: Floats = np.log((total + 0.5) / (offered.sum(axis=1, keepdims=True) - total + 0.5)) + shifts
    for _ in range(_MOST_ROUNDS if shifts.any() else 0):
        odds += _level(*_residuals(taken, offered, odds))
    rows = np.arange(len(odds))
    for _ in range(_MOST_ROUNDS):
        before = odds[rows]
        odds[rows] = _improved(taken[rows], offered[rows], before, grid)
        rows = rows[abs(odds[rows] - before).max(axis=1) > _SETTLED]
        if not len(rows):
            break
    return odds


def _improved(taken: Floats, offered: Floats, odds: Floats, grid: Grid) -> Floats:
    if grid.per_day > 1:
        odds = odds + _daily(*_residuals(taken, offered, odds), grid)
    if grid.step <= DAY:
        odds = odds + _weekly(*_residuals(taken, offered, odds), grid)
    return odds + _level(*_residuals(taken, offered, odds))


def _residuals(taken: Floats, offered: Floats, odds: Floats) -> tuple[Floats, Floats]:
    """Each column's surplus, and its binomial variance."""
    share = expit(odds)
    expected = offered * share
    return taken - expected, expected * (1 - share)


def _level(surplus: Floats, variance: Floats) -> Floats:
    step: Floats = surplus.sum(axis=1, keepdims=True) / (variance.sum(axis=1, keepdims=True) + 0.5)
    return np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)


def _daily(surplus: Floats, variance: Floats, grid: Grid) -> Floats:
    surplus = surplus - variance * ratio(grid.by_day(surplus), grid.by_day(variance))[:, grid.day]
    cells, cell_of = np.unique(grid.hour + 24 * grid.weekend, return_inverse=True)
    hours, weekend = cells % 24, cells[:, None] >= 24
    turns = hours[:, None] * np.arange(1, 4) * (2 * np.pi / 24)
    waves = np.stack([np.sin(turns), np.cos(turns)], axis=2).reshape(len(cells), -1)
    shapes = [waves[:, :2], waves[:, 2:], hours[:, None] == np.unique(hours)]
    if grid.day[-1] >= 13:
        shapes.append(waves[:, :4] * weekend)
    return _fit(surplus, variance, cell_of, shapes, levels=len(grid.day_starts))


def _weekly(surplus: Floats, variance: Floats, grid: Grid) -> Floats:
    surplus, variance = grid.by_day(surplus), grid.by_day(variance)
    days = surplus.shape[1]
    first = np.clip(np.arange(days) - 3, 0, max(0, days - 7))
    stop = np.minimum(first + 7, days)
    sums, weights = running(surplus), running(variance)
    trend = ratio(sums[:, stop] - sums[:, first], weights[:, stop] - weights[:, first])
    weekdays = np.arange(7)[:, None]
    shapes = [(weekdays >= 5) - 2 / 7, np.eye(7)]
    weekly = _fit(surplus - variance * trend, variance, grid.weekday[grid.day_starts], shapes, days // 7)
    return weekly[:, grid.day]


def _fit(surplus: Floats, variance: Floats, cell_of: Ints, shapes: list[Floats], levels: int) -> Floats:
    """One shrunk Newton step for each shape in turn. A shape has a row for each cell of the season."""
    membership = (cell_of[:, None] == np.arange(len(shapes[0]))).astype(np.float64)
    cell_surplus, cell_variance = surplus @ membership, variance @ membership
    squares = (surplus**2 / (variance + 0.1)).sum(axis=1)
    spare = np.count_nonzero(variance, axis=1) - levels
    season: Floats = np.zeros_like(cell_surplus)
    for shape in shapes:
        terms = shape.shape[1]
        products = (shape[:, :, None] * shape[:, None, :]).reshape(len(shape), -1)
        curvature = (cell_variance @ products).reshape(-1, terms, terms) + np.eye(terms) / 4
        slope = cell_surplus @ shape
        weights = np.linalg.solve(curvature, slope[..., None])[..., 0]
        explained = (weights * slope).sum(axis=1)
        noise = np.maximum(1, ratio(squares - explained, spare - terms))
        trust = np.maximum(0, 1 - _LEAST_RATIO * ratio(noise * terms, explained, 1))
        trust[spare - terms < _FEWEST_SPARE] = 0
        step = trust[:, None] * weights @ shape.T
        season += step
        cell_surplus -= cell_variance * step
        squares -= trust * (2 - trust) * explained
    return np.clip(season, -_LONGEST_STEP, _LONGEST_STEP)[:, cell_of]
