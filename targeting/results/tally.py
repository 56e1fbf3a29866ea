"""What was forecast against what happened, for each scoring day and for all of them together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import mask_of, whole
from targeting.results.arms import Heirs
from targeting.results.records import Forecast, Result
from targeting.results.uplift import Arm, Trial, measure_uplift


@dataclass(frozen=True)
class JudgedDay:
    """A scoring day whose horizon has passed."""

    forecast: Forecast
    chosen: pa.Table  # `user`, `score`, `expected_value` and `held_out`
    converters: pa.Table  # the `user` and `value` of all who converted within the horizon
    base_rate: float  # of all ranked users


def tally(days: Iterable[JudgedDay], heirs: Heirs) -> Iterator[Result]:
    """A result for each of the days, which come in order. Then one with each person once.

    A person counts there from the first day on which they were chosen. On later days their arm may have
    decided whether they were chosen again, and their horizons overlap.
    """
    overall, seen = _Sums(), pa.array([], pa.string())  # ids, in the order of their first choice
    for day in days:
        chosen = day.chosen.sort_by("user")
        users = whole(chosen["user"])
        before = heirs(seen)
        seen = pa.concat_arrays([seen, users.filter(pc.invert(pc.is_in(users, seen)))])
        chosen = _once_each(chosen.take(pc.sort_indices(pc.index_in(users, seen))), heirs)
        chosen = _with_conversions(chosen, day.converters, heirs)

        sums = _Sums()
        sums.add(chosen, day)
        yield sums.result(day.forecast.day)
        overall.add(chosen.filter(pc.invert(pc.is_in(chosen["user"], before))), day)
    if overall.trials:
        yield overall.result(None)


def _once_each(chosen: pa.Table, heirs: Heirs) -> pa.Table:
    """Each person's first row, under the id that they have now."""
    persons = heirs(whole(chosen["user"]))
    is_first = pc.index_in(persons, persons).to_numpy() == np.arange(len(persons))
    return chosen.set_column(chosen.column_names.index("user"), "user", persons).filter(is_first)


def _with_conversions(chosen: pa.Table, converters: pa.Table, heirs: Heirs) -> pa.Table:
    rows = pc.index_in(heirs(whole(converters["user"])), whole(chosen["user"]))
    values, found = converters["value"].to_numpy()[mask_of(rows.is_valid())], rows.drop_null().to_numpy()
    converted = np.bincount(found, minlength=len(chosen)) > 0
    chosen = chosen.append_column("converted", pa.array(converted, pa.bool_()))
    return chosen.append_column("value", pa.array(np.bincount(found, values, len(chosen)), pa.float64()))


@dataclass
class _Sums:
    """A forecast is None once any user has been added without one."""

    trials: dict[float, Trial] = field(default_factory=lambda: defaultdict(Trial))  # by the share held out
    usual: float = 0  # the converters among as many users of all who were ranked
    expected: float | None = 0
    expected_value: float | None = 0
    lifted: float | None = 0  # `usual`, times the lift that was expected

    def add(self, chosen: pa.Table, day: JudgedDay) -> None:
        segment, held_out = chosen.filter(pc.invert(chosen["held_out"])), chosen.filter(chosen["held_out"])
        arms = (Arm.of(mask_of(each["converted"]), each["value"].to_numpy()) for each in (segment, held_out))
        forecast = day.forecast
        self.trials[forecast.holdout] = self.trials[forecast.holdout].joined(Trial(*arms))
        if not len(segment):
            return
        usual = day.base_rate * len(segment)
        self.usual += usual
        self.expected = _plus(
            self.expected, None if forecast.from_seeds else pc.sum(segment["score"]).as_py()
        )
        self.expected_value = _plus(self.expected_value, pc.sum(segment["expected_value"]).as_py())
        lift = None if forecast.from_seeds else forecast.lift
        self.lifted = _plus(self.lifted, None if lift is None else lift * usual)

    def result(self, day: int | None) -> Result:
        segment, held_out = (sum(arms, Arm()) for arms in zip(*self.trials.values(), strict=True))
        has_holdout = any(self.trials)
        return Result(
            day=day,
            users=segment.users,
            expected=self.expected,
            converters=segment.converters,
            expected_value=self.expected_value if segment.users else None,
            value=segment.value,
            expected_lift=self.lifted / self.usual if self.usual and self.lifted is not None else None,
            lift=segment.converters / self.usual if self.usual else None,
            held_out=held_out.users if has_holdout else None,
            held_out_converters=held_out.converters if has_holdout else None,
            held_out_value=held_out.value if has_holdout else None,
            uplift=measure_uplift(self.trials.values()),
        )


def _plus(total: float | None, amount: float | None) -> float | None:
    return None if total is None or amount is None else total + amount
