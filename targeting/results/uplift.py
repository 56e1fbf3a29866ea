"""What a campaign changed: the segment against its hold-out.

The interval of a difference in rates is Newcombe's, which joins the Wilson intervals of the two rates
and holds up with few conversions. Trials with different shares held out are compared each within
itself and averaged with Mantel and Haenszel's weights: pooled, a change of share would pass for an effect.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from clickstream.blocks import Mask
from targeting.evaluation.metrics import Z_95, wilson
from targeting.matrices import Floats
from targeting.results.records import Uplift

_Z_POWER = 0.84  # a real effect is then found four times in five
_LEAST_EFFECT = 0.1  # of the rate: a smaller one is not worth waiting for


class Arm(Struct, frozen=True, array_like=True):
    users: int = 0
    converters: int = 0
    value: float = 0.0
    squares: float = 0.0  # of each user's value

    @classmethod
    def of(cls, converted: Mask, values: Floats) -> "Arm":
        spent = values[values != 0]
        return cls(len(converted), int(converted.sum()), math.fsum(spent), math.fsum(spent**2))

    def __add__(self, other: "Arm") -> "Arm":
        return Arm(
            self.users + other.users,
            self.converters + other.converters,
            self.value + other.value,
            self.squares + other.squares,
        )

    @property
    def rate(self) -> float:
        return self.converters / self.users

    @property
    def mean(self) -> float:
        return self.value / self.users

    @property
    def variance(self) -> float:
        return max(self.squares / self.users - self.mean**2, 0)


class Trial(NamedTuple):
    """Users who all had the same chance of being held out."""

    segment: Arm = Arm()
    held_out: Arm = Arm()

    def joined(self, other: "Trial") -> "Trial":
        return Trial(self.segment + other.segment, self.held_out + other.held_out)


def measure_uplift(trials: Iterable[Trial]) -> Uplift | None:
    """With 95% intervals. None unless some trial has users in both arms."""
    if not (compared := [each for each in trials if each.segment.users and each.held_out.users]):
        return None
    sizes = np.array([1 / (1 / each.segment.users + 1 / each.held_out.users) for each in compared])
    weights, treated = sizes / sizes.sum(), sum(each.segment.users for each in compared)
    uplift, low, high = _averaged([_rate_difference(each) for each in compared], weights)
    values = _averaged([_mean_difference(each) for each in compared], weights * treated)
    both = sum((arm for each in compared for arm in each), Arm())
    needed = _users_needed(both, sizes.sum(), uplift) if low <= 0 <= high else None
    return Uplift(uplift, low, high, uplift * treated, *values, needed)


def _rate_difference(trial: Trial) -> tuple[float, float, float]:
    """The difference, and how far its interval reaches below and above it."""
    ours, theirs = (arm.rate for arm in trial)
    (our_low, our_high), (their_low, their_high) = (wilson(arm.rate, arm.users) for arm in trial)
    return (
        ours - theirs,
        math.hypot(ours - our_low, their_high - theirs),
        math.hypot(our_high - ours, theirs - their_low),
    )


def _mean_difference(trial: Trial) -> tuple[float, float, float]:
    # A small hold-out often has no large order in it, and then seems steadier than it is.
    pooled = (trial.segment + trial.held_out).variance
    reach = Z_95 * math.sqrt(sum(max(arm.variance, pooled) / arm.users for arm in trial))
    return trial.segment.mean - trial.held_out.mean, reach, reach


def _averaged(
    differences: Sequence[tuple[float, float, float]], weights: Floats
) -> tuple[float, float, float]:
    middles, below, above = np.array(differences).T * weights
    middle = math.fsum(middles)
    return middle, middle - math.hypot(*below), middle + math.hypot(*above)


def _users_needed(both: Arm, size: float, uplift: float) -> int | None:
    """To tell an effect of the size seen from none. Its variance is rate * (1 - rate) / size."""
    if not 0 < both.rate < 1:
        return None
    effect = max(abs(uplift), _LEAST_EFFECT * both.rate)
    growth = both.rate * (1 - both.rate) / size * ((Z_95 + _Z_POWER) / effect) ** 2
    # Newcombe's interval can be wider than this variance says, and more users are needed in any case.
    return math.ceil(both.users * max(growth, 2))
