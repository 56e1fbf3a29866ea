"""Comparing a stretch of a path with a reference stretch, by likelihood ratio."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from clickstream.blocks import Ints, Mask
from dect.grid import Floats, Grid, running

_TINY = 1e-9
_REFERENCE_DAYS = 7
_FEWEST_REFERENCE_DAYS = 2


class Sums(NamedTuple):
    """What happened in some stretches of some paths, and what the usual shares would have given."""

    taken: Floats
    expected: Floats
    offered: Floats

    def between(self, starts: Ints, stops: Ints) -> "Sums":
        """From running sums, those of each stretch."""
        return Sums(*(sums.take(stops, axis=-1) - sums.take(starts, axis=-1) for sums in self))

    @property
    def variance(self) -> Floats:
        """Of `taken`, if it were binomial."""
        return self.expected * (1 - self.expected / (self.offered + _TINY))


class Contrast(NamedTuple):
    shift: Floats  # the log odds ratio
    deviance: Floats  # twice the log likelihood ratio: z squared, were there no noise beyond the binomial
    taken: Floats
    expected: Floats  # at the reference's level
    offered: Floats


def contrast(inside: Sums, reference: Sums) -> Contrast:
    """
    >>> def sums(taken, offered): return Sums(*np.array([[taken], [offered / 10], [offered]]))
    >>> usual = sums(1000, 10_000)
    >>> [round(contrast(sums(k, 2 * k), usual).deviance.item()) for k in (1, 500)]
    [2, 881]
    """
    taking, taking_deviance = _compare(inside.taken, inside.expected, reference.taken, reference.expected)
    passing, passing_deviance = _compare(
        inside.offered - inside.taken,
        inside.offered - inside.expected,
        reference.offered - reference.taken,
        reference.offered - reference.expected,
    )
    shift = np.log(taking / passing)
    hits = inside.expected * reference.taken / (reference.expected + _TINY)
    misses = (inside.offered - inside.expected) * (reference.offered - reference.taken)
    misses /= np.maximum(reference.offered - reference.expected, _TINY)
    expected = inside.offered * hits / (hits + misses + _TINY)
    deviance = np.maximum(taking_deviance + passing_deviance, 0)
    return Contrast(shift, deviance, inside.taken, expected, inside.offered)


def _compare(count: Floats, usual: Floats, other: Floats, other_usual: Floats) -> tuple[Floats, Floats]:
    """The ratio of two Poisson rates, drawn slightly toward 1 so that it is never 0, and their deviance."""
    usual, other_usual = np.maximum(usual, _TINY), np.maximum(other_usual, _TINY)
    rate = (count + other + _TINY) / (usual + other_usual)
    due, other_due = usual * rate, other_usual * rate
    deviance = count * np.log((count + _TINY) / due) + other * np.log((other + _TINY) / other_due)
    return (count + 0.5) / (due + 0.5) * (other_due + 0.5) / (other + 0.5), 2 * deviance


@dataclass(frozen=True)
class Stretches:
    """Ranges of columns, each with its reference: the week before, or as long again if that is more.

    A stretch in the first two days is compared with what follows it. Gaps do not count toward a week.
    """

    start: Ints
    stop: Ints
    reference_start: Ints
    reference_stop: Ints
    days: Floats  # of complete columns
    reference_days: Floats

    @classmethod
    def of(cls, start: Ints, stop: Ints, grid: Grid, complete: Mask) -> Self:
        seen = running(complete)
        wanted = np.maximum(_REFERENCE_DAYS * grid.per_day, seen[stop] - seen[start])
        early = seen[start] < _FEWEST_REFERENCE_DAYS * grid.per_day
        back = np.searchsorted(seen, seen[start] - wanted)
        ahead = np.minimum(np.searchsorted(seen, seen[stop] + wanted), len(grid))
        first, last = np.where(early, stop, back), np.where(early, ahead, start)
        days = (seen[stop] - seen[start]) / grid.per_day
        return cls(start, stop, first, last, days, (seen[last] - seen[first]) / grid.per_day)

    def contrast(self, sums: Sums) -> Contrast:
        """Each path in each stretch, given the paths' running sums."""
        inside = sums.between(self.start, self.stop)
        return contrast(inside, sums.between(self.reference_start, self.reference_stop))
