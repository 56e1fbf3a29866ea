"""Comparing a stretch of a path with a reference stretch, by likelihood ratio."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from clickstream.blocks import Ints, Mask, group
from dect.grid import Floats, Grid, running

_TINY = 1e-9  # keeps empty stretches out of divisions and logarithms
_EARLY_DAYS = 2  # the least reference: with one day, its own noise would be half of any contrast


class Sums(NamedTuple):
    """What happened in some stretches of some paths, and what the usual shares would have given."""

    taken: Floats
    expected: Floats
    offered: Floats

    def between(self, starts: Ints, stops: Ints) -> "Sums":
        """From running sums, those of each stretch."""
        ends = ((sums.take(each, axis=-1, mode="clip") for each in (stops, starts)) for sums in self)
        return Sums(*(np.subtract(*each).astype(np.float32) for each in ends))

    def of(self, rows: int | slice | Ints) -> "Sums":
        return Sums(*(sums[rows] for sums in self))

    @property
    def passed(self) -> "Sums":
        """The same for all other targets together."""
        return Sums(self.offered - self.taken, np.maximum(self.offered - self.expected, 0), self.offered)

    @property
    def variance(self) -> Floats:
        """Of `taken`, if it were binomial."""
        variance: Floats = self.expected * (1 - self.expected / (self.offered + _TINY))
        return variance


class Contrast(NamedTuple):
    shift: Floats  # the log odds ratio
    deviance: Floats  # twice the log likelihood ratio: z squared, were there no noise beyond the binomial
    taken: Floats
    expected: Floats  # at the reference's level
    offered: Floats


def contrast(inside: Sums, reference: Sums) -> Contrast:
    """The deviance is `2 * sum(count * log(count / due))` over taken and passed, inside and in the reference.

    `due` spreads their common total by what the usual shares expect, which takes the seasons out.

    >>> def sums(taken, offered): return Sums(*np.array([[taken], [offered / 10], [offered]]))
    >>> usual = sums(1000, 10_000)
    >>> [round(contrast(sums(k, 2 * k), usual).deviance.item()) for k in (1, 500)]
    [2, 875]
    """
    taking, taking_deviance, hits = _compare(inside, reference)
    passing, passing_deviance, misses = _compare(inside.passed, reference.passed)
    expected = inside.offered * hits / (hits + misses + _TINY)
    deviance = np.maximum(taking_deviance + passing_deviance, 0)
    return Contrast(np.log(taking / passing), deviance, inside.taken, expected, inside.offered)


def _compare(inside: Sums, reference: Sums) -> tuple[Floats, Floats, Floats]:
    """Of two Poisson rates: their ratio, kept off 0, their deviance, and the count if they were equal."""
    count, usual = inside.taken, inside.expected + _TINY
    other, other_usual = reference.taken, reference.expected + _TINY
    rate = (count + other + _TINY) / (usual + other_usual)
    due, other_due = usual * rate, other_usual * rate
    deviance = count * np.log((count + _TINY) / due) + other * np.log((other + _TINY) / other_due)
    times = (count + 0.5) / (due + 0.5) * (other_due + 0.5) / (other + 0.5)
    return times, 2 * deviance, usual * other / other_usual


def early_columns(grid: Grid, complete: Mask) -> int:
    """How many columns pass before there is enough history to compare with."""
    return int(np.searchsorted(running(complete), _EARLY_DAYS * grid.per_day))


@dataclass(frozen=True)
class Stretches:
    """Ranges of columns, each with its reference: the `days` before, or as long again if that is more.

    A stretch in the first two days is compared with what follows it. Gaps do not count as days.
    """

    start: Ints
    stop: Ints
    reference_start: Ints
    reference_stop: Ints
    days: Floats  # of complete columns
    reference_days: Floats

    @classmethod
    def of(cls, start: Ints, stop: Ints, grid: Grid, complete: Mask, days: int) -> Self:
        seen = running(complete)
        wanted = np.maximum(days * grid.per_day, seen[stop] - seen[start])
        early = start < early_columns(grid, complete)
        back = np.searchsorted(seen, seen[start] - wanted)
        ahead = np.minimum(np.searchsorted(seen, seen[stop] + wanted), len(grid))
        first, last = np.where(early, stop, back), np.where(early, ahead, start)
        seen /= grid.per_day
        return cls(start, stop, first, last, seen[stop] - seen[start], seen[last] - seen[first])

    def contrast(self, sums: Sums) -> Contrast:
        """Each path in each stretch, given the paths' running sums."""
        (starts, stops), own = self._references
        references = Sums(*(each.take(own, axis=-1, mode="clip") for each in sums.between(starts, stops)))
        return contrast(sums.between(self.start, self.stop), references)

    @cached_property
    def _references(self) -> tuple[tuple[Ints, Ints], Ints]:
        """The distinct ones, and each stretch's own. Most that start together share one."""
        own, firsts = group(self.reference_start, self.reference_stop)
        return (self.reference_start[firsts], self.reference_stop[firsts]), own
