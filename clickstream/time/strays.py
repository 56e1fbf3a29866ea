"""The days that only a wrong clock has put among the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

# Gaps, in days. The longer one is, the more rows beyond it may be strays.
_WEEK = 7
_MONTHS = 60
_YEARS = 5 * 365

_MOST = 0.2  # of all rows; more are no strays
_HABIT = 3  # more thin runs than these are how the site is used out of season
_PROOF = 7  # usual days' rows, with which a run after a gap shows that the site has resumed
_PROOF_DAYS = 28  # or it lasts so long

Run = list[int]  # days, in order


@dataclass(frozen=True)
class Strays:
    days: list[int]  # far from all real days, and with next to no rows
    unproven: list[int]  # the newest of the others, if they stand far after the rest and have not lasted yet


def find_strays(rows: Mapping[int, int], erased: int = 0) -> Strays:
    """`rows` is by day, and `erased` counts those of days that are gone.

    >>> find_strays({-9000: 1, 1: 100, 2: 90, 200: 20, 201: 20})
    Strays(days=[-9000, 200, 201], unproven=[])
    >>> find_strays({1: 100, 2: 90, 200: 100})
    Strays(days=[], unproven=[200])
    """
    if not rows:
        return Strays([], [])
    traffic = _Traffic(rows, erased)
    days = traffic.without_far_seasons(sorted(rows))
    days = traffic.without_thin_end(days, gap=_WEEK, share=0.05, end=0)
    days = traffic.without_thin_end(days, gap=_WEEK, share=0.05, end=-1)
    # The newest day decides much, so there one empty day is gap enough for a row or two.
    days = traffic.without_thin_end(days, gap=1, share=0.01, end=-1)
    return Strays(sorted(set(rows).difference(days)), traffic.unproven(days))


class _Traffic:
    """Days between real ones are real, so strays are looked for only at the two ends."""

    def __init__(self, rows: Mapping[int, int], erased: int) -> None:
        self._rows, self._total = rows, sum(rows.values()) + erased
        self._main = max(_runs(sorted(rows), _WEEK), key=self._size)
        self._usual = median(rows[day] for day in self._main)

    def without_far_seasons(self, days: Run) -> Run:
        """Leave out what lies months from the rest and is slight, unless the site has such pauses."""
        real = [day for run in _runs(days, _MONTHS) if not self._is_slight(run) for day in run]
        pause = max((later - day for day, later in pairwise(real)), default=0)
        near = [day for day in days if real[0] - 2 * pause <= day <= real[-1] + 2 * pause] if real else days
        is_habit = self._size(days) - self._size(near) > _MOST * self._total
        return days if is_habit else near

    def without_thin_end(self, days: Run, *, gap: int, share: float, end: int) -> Run:
        """Leave out the first or last runs that have at most this share of a usual day."""
        runs, thin = _runs(days, gap), list[Run]()
        while len(runs) > 1 and self._size(runs[end]) <= share * self._usual:
            thin.append(runs.pop(end))
        return days if len(thin) > _HABIT else [day for run in runs for day in run]

    def unproven(self, days: Run) -> Run:
        unproven: Run = []
        for run in _runs(days, _WEEK)[:0:-1]:
            after = run + unproven
            size = self._size(after)
            if size >= _PROOF * self._usual or len(after) >= _PROOF_DAYS or 2 * size > self._total:
                break
            unproven = after
        return unproven

    def _is_slight(self, run: Run) -> bool:
        size = self._size(run)
        if run[-1] < self._main[0] - _YEARS:  # clocks that were never set give a few days, where rows pile up
            return len(run) <= _WEEK or size < self._usual
        # A later run is soon more than that if it is real. An earlier one never grows.
        share = 0.5 if run[0] > self._main[-1] else 0.1
        return size < self._usual and size <= max(share * self._usual, 1) * len(run)

    def _size(self, days: Run) -> int:
        return sum(self._rows[day] for day in days)


def _runs(days: Run, longest_step: int) -> list[Run]:
    starts = [place for place, day in enumerate(days) if not place or day - days[place - 1] > longest_step]
    return [days[start:stop] for start, stop in pairwise([*starts, len(days)])]
