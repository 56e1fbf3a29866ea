"""How far into a funnel a stretch of moments gets, in order and in any order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clickstream.blocks import Ints, Mask, changes, group, spans
from clickstream.sessions.session import Sessions
from dect.moments import Moments

_NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Funnel:
    steps: Sequence[str]
    patterns: frozenset[str] = frozenset()  # the steps in which * stands for any text
    within: int | None = None  # how long after the first step the others may come
    tolerance: int = 0  # how long before the step that it should follow a step may come

    @property
    def is_timed(self) -> bool:
        return bool(self.within or self.tolerance)


class Progress(NamedTuple):
    reached: Ints  # how many of the first steps were taken in order
    taken: Ints  # and how many in any order, which is no fewer


class Attempts(NamedTuple):
    """Each takes the first step at moment `first`, and may use the moments from `start` up to `stop`."""

    first: Ints
    start: Ints
    stop: Ints

    def where(self, rows: Ints | Mask) -> "Attempts":
        return Attempts(*(column[rows] for column in self))


def session_progress(sessions: Sessions, funnel: Funnel) -> Progress:
    """For each session. If the funnel `is_timed`, they must have been read with their times."""
    moments = Moments(sessions)
    matches = [moments.of(step, step in funnel.patterns) for step in funnel.steps]
    first, owners = matches[0], np.searchsorted(moments.offsets, matches[0], "right") - 1
    if funnel.within is None:  # then no later first step gets further
        first, owners = first[changes(owners)], owners[changes(owners)]
    attempts = Attempts(first, moments.offsets[owners], moments.offsets[owners + 1])
    times = moments.times() if funnel.is_timed else np.arange(0)
    progress = Progress(*np.zeros((2, len(sessions)), np.int64))
    for furthest, depths in zip(progress, follow(attempts, matches, times, funnel), strict=True):
        np.maximum.at(furthest, owners, depths)
    return progress


def follow(attempts: Attempts, matches: Sequence[Ints], times: Ints, funnel: Funnel) -> Progress:
    """For each attempt. `matches` has the ascending moments of each step, and no moment serves two."""
    if funnel.within is not None:
        first, start, stop = attempts
        start = _first_at(times, times[first] - funnel.within, start, first)
        attempts = Attempts(first, start, _first_at(times, times[first] + funnel.within + 1, first, stop))
    reached = _in_order(attempts, matches, times, funnel.tolerance)
    return Progress(reached, _in_any_order(attempts, matches, reached))


def _first_at(times: Ints, wanted: Ints, start: Ints, stop: Ints) -> Ints:
    """`np.searchsorted`, for each wanted time in a sorted stretch of its own.

    >>> _first_at(np.array([5, 7, 1, 9]), np.array([8, 8]), np.array([0, 2]), np.array([2, 4])).tolist()
    [2, 3]
    """
    low, high = start.copy(), stop.copy()
    rows = np.flatnonzero(low < high)
    while len(rows):
        middle = (low[rows] + high[rows]) // 2
        early = times[middle] < wanted[rows]
        low[rows[early]], high[rows[~early]] = middle[early] + 1, middle[~early]
        rows = rows[low[rows] < high[rows]]
    return low


def _in_order(attempts: Attempts, matches: Sequence[Ints], times: Ints, tolerance: int) -> Ints:
    """Each step is taken at its first chance, which leaves the most time for the later ones."""
    reached = np.ones(len(attempts.first), np.int64)
    rows, used = np.arange(len(reached)), attempts.first[None, :]
    for moments in matches[1:]:
        last, chances = used[-1], np.append(moments, _NEVER)
        if tolerance:
            earliest = _first_at(times, times[last] - tolerance, attempts.start[rows], last)
            chance = np.searchsorted(moments, earliest)
            while (is_used := (used == chances[chance]).any(axis=0)).any():
                chance += is_used
        else:
            chance = np.searchsorted(moments, last + 1)
        found = chances[chance] < attempts.stop[rows]
        rows, used = rows[found], np.vstack([used, chances[chance]])[:, found]
        reached[rows] += 1
    return reached


def _in_any_order(attempts: Attempts, matches: Sequence[Ints], reached: Ints) -> Ints:
    taken, rows = reached.copy(), np.flatnonzero(reached < len(matches))
    overlap = False
    for count, moments in enumerate(matches[1:], 2):
        rows = rows[_among(moments, attempts.where(rows))[1] > 0]
        overlap = overlap or any(np.isin(moments, each).any() for each in matches[: count - 1])
        if overlap and len(doubtful := rows[reached[rows] < count]):
            short = doubtful[~_have_enough(attempts.where(doubtful), matches[:count])]
            rows = np.setdiff1d(rows, short, assume_unique=True)
        taken[rows] = np.maximum(taken[rows], count)
    return taken


def _have_enough(attempts: Attempts, matches: Sequence[Ints]) -> Mask:
    """Whether each step can have a moment of its own, where some moments fit several: a matching."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    steps, size = len(matches), len(attempts.first)
    needs, offers = [], []
    for step, moments in enumerate(matches):
        firsts, counts = _among(moments, attempts)
        counts = np.minimum(counts, steps)  # the other steps cannot take all of these
        needs.append(np.repeat(np.arange(size) * steps + step, counts))
        offers.append(moments[spans(firsts, counts)])
    need = np.concatenate(needs)
    offer, distinct = group(need // steps, np.concatenate(offers))
    cells = (need.astype(np.int32), offer.astype(np.int32))
    graph = csr_array((np.ones(len(need), np.bool_), cells), (size * steps, len(distinct)))
    enough: Mask = (maximum_bipartite_matching(graph, "column") >= 0).reshape(size, steps).all(axis=1)
    return enough


def _among(moments: Ints, attempts: Attempts) -> tuple[Ints, Ints]:
    """The first of the moments that each attempt may use, and how many it may."""
    firsts = np.searchsorted(moments, attempts.start)
    return firsts, np.searchsorted(moments, attempts.stop) - firsts
