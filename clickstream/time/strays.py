"""The days that only a wrong clock has put among the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

_FAR = 7  # days; a longer gap parts two runs of days
_YEAR = 365
_MOST = 0.2  # of all rows; more are no strays
_THIN = 0.01  # of a usual day
_PROOF = 7  # usual days' rows, with which a run after a gap shows that the site has resumed
_PROOF_DAYS = 28  # or it lasts so long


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
    if not (runs := _runs(sorted(rows), _FAR)):
        return Strays([], [])

    def size(days: list[int]) -> int:
        return sum(rows[day] for day in days)

    main, total = max(runs, key=size), sum(rows.values()) + erased
    usual = median(rows[day] for day in main)

    def is_stray(run: list[int]) -> bool:
        # Clocks that were never set all give the same few days, where their rows pile up.
        is_unset = len(run) <= _FAR and run[-1] < main[0] - _YEAR
        is_slight = size(run) < usual and 2 * size(run) <= usual * len(run)
        return (is_unset or is_slight) and size(run) <= _MOST * total

    real = [run for run in runs if run is main or not is_stray(run)]
    if 2 * sum(map(size, real)) + 2 * erased <= total:  # the site is that quiet
        real = runs
    # The newest day decides much, so there one empty day is gap enough for a row or two.
    newest = _runs(real[-1], 1)
    while len(newest) > 1 and size(newest[-1]) <= _THIN * usual:
        newest.pop()
    real[-1] = [day for run in newest for day in run]

    unproven: list[int] = []
    for run in real[:0:-1]:
        after = run + unproven
        if size(after) >= _PROOF * usual or len(after) >= _PROOF_DAYS or 2 * size(after) > total:
            break
        unproven = after
    return Strays(sorted(set(rows).difference(*real)), unproven)


def _runs(days: list[int], longest_step: int) -> list[list[int]]:
    starts = [place for place, day in enumerate(days) if not place or day - days[place - 1] > longest_step]
    return [days[start:stop] for start, stop in pairwise([*starts, len(days)])]
