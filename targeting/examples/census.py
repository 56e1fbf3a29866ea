"""Counts over all users, from which the rates of sampling and the warnings follow."""

from collections.abc import Sequence
from operator import add
from typing import Any

import numpy as np
from msgspec import Struct, structs

from clickstream.blocks import Ints
from targeting.examples.activity import Activity
from targeting.examples.labels import Goal, Labeller, Seeds
from targeting.examples.timeline import Timeline


class GoalCounts(Struct, frozen=True):
    converters: int  # users who are a positive on any day
    positives: list[int]  # on each of the timeline's `days`
    reached: list[int]  # the same, with those who were not seen before
    daily: list[int]  # users with a conversion on each date from the census's first
    matches: list[int]  # days of users with each of the goal's `actions`


class Census(Struct, frozen=True):
    first_date: int
    active: list[int]  # users with a feature window on each of the timeline's `days`
    daily: list[int]  # users seen on each date
    goals: list[GoalCounts]

    @classmethod
    def of(
        cls,
        activity: Activity,
        timeline: Timeline,
        first_date: int,
        goals: Sequence[Goal],
        seeds: Seeds | None = None,
    ) -> "Census":
        def daily(rows: Ints) -> Any:
            dates = activity.dates[rows[activity.owners[rows] < activity.current]]
            return np.bincount(dates - first_date, minlength=timeline.scoring_day - first_date).tolist()

        labeller, counts = Labeller(activity, timeline, goals, seeds), []
        for goal in goals:
            users, days = np.divmod(np.flatnonzero(labeller.label(goal)[0]), len(timeline.days))
            seen = labeller.active[users, days]
            counts.append(
                GoalCounts(
                    converters=int(np.count_nonzero(np.bincount(activity.heirs[users[seen]]))),
                    positives=np.bincount(days[seen], minlength=len(timeline.days)).tolist(),
                    reached=np.bincount(days, minlength=len(timeline.days)).tolist(),
                    daily=daily(labeller.rows(goal.conversion)) if goal.conversion else [],
                    matches=[len(labeller.rows(action)) for action in goal.actions],
                )
            )
        return cls(
            first_date, labeller.active.sum(axis=0).tolist(), daily(np.arange(len(activity.dates))), counts
        )

    def __add__(self, other: "Census") -> "Census":
        goals = [
            GoalCounts(*map(_add, structs.astuple(ours), structs.astuple(theirs)))
            for ours, theirs in zip(self.goals, other.goals, strict=True)
        ]
        return Census(self.first_date, _add(self.active, other.active), _add(self.daily, other.daily), goals)


def _add(ours: Any, theirs: Any) -> Any:
    return list(map(add, ours, theirs)) if isinstance(ours, list) else ours + theirs
