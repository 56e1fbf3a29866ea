"""How often a page is followed by an event, by the path that led to the page (DECT, section 4.2).

Sessions are first reduced to a tally: a table of keys with their `visits` and `events`. Tallies of separate
sessions add up, so that any number of days can be counted a file at a time.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Ints, Mask
from clickstream.sessions.session import Sessions
from dect.moments import EVENT, Moments

Within = Literal["session", "step"]

MOST_VIEWS = 10  # later views of a page count with this one


def before(distance: int) -> str:
    """The tally's column for the step that far before the page. It is null at and beyond the start."""
    return f"before_{distance}"


class Views:
    """Every view of some pages, and which events followed each.

    Within "session" an event may come at any later point; within "step", before or as the next step.
    If `groups` has a number for each session, the tallies are also by `group`.
    """

    def __init__(
        self,
        sessions: Sessions,
        pages: Sequence[str],
        events: Sequence[str],
        within: Within,
        groups: Ints | None = None,
    ) -> None:
        self._sessions = sessions
        self._within = within
        wanted = pc.is_in(sessions.names, pa.array(pages, pa.string())).to_numpy(zero_copy_only=False)
        self._positions = np.flatnonzero(wanted[sessions.steps])
        self._session = np.searchsorted(sessions.offsets, self._positions, "right") - 1
        self._numbers = occurrences(self._session * len(sessions.names) + sessions.steps[self._positions])
        self._groups = {} if groups is None else {"group": groups[self._session]}

        moments = Moments(sessions)
        ends = moments.offsets[self._session + 1]
        if within == "step":
            ends = np.minimum(ends, moments.steps[self._positions + 1] + 1)
        cursors = moments.steps[self._positions] + 1
        self._followed = {
            event: moments.next_of(moments.of(EVENT + event), cursors) < ends for event in events
        }

    def by_path(self, order: int, periods: Ints) -> pa.Table:
        """A tally by page, steps before it, period and event. `periods` has a number for each session.

        Within "session" only a session's first arrival counts, so that one purchase is counted once.
        """
        sessions = self._sessions
        counted = self._numbers == 1 if self._within == "session" else np.ones(len(self._numbers), bool)
        firsts = sessions.offsets[self._session]
        steps = {"page": pa.array(sessions.steps[self._positions])}
        for distance in range(1, order + 1):
            earlier = self._positions - distance
            steps[before(distance)] = pa.array(sessions.steps[np.maximum(earlier, 0)], mask=earlier < firsts)
        return self._tally(steps, {"period": periods[self._session]}, counted)

    def by_view(self) -> pa.Table:
        """A tally by page, how many times the session has seen it, and event."""
        pages = {"page": pa.array(self._sessions.steps[self._positions])}
        views = {"view": np.minimum(self._numbers, MOST_VIEWS)}
        return self._tally(pages, views, np.ones(len(self._numbers), bool))

    def _tally(self, steps: dict[str, pa.Array], numbers: dict[str, Ints], counted: Mask) -> pa.Table:
        numbers = numbers | self._groups
        outcomes = {str(index): followed for index, followed in enumerate(self._followed.values())}
        sums = (
            pa.table(steps | numbers | outcomes)
            .filter(counted)
            .group_by([*steps, *numbers], use_threads=False)
            .aggregate([([], "count_all"), *((outcome, "sum") for outcome in outcomes)])
        )
        keys = {key: self._sessions.names.take(sums[key]) for key in steps} | {
            key: sums[key] for key in numbers
        }
        return pa.concat_tables(
            pa.table(
                keys
                | {
                    "event": pa.repeat(event, len(sums)),
                    "visits": sums["count_all"],
                    "events": sums[f"{outcome}_sum"].cast(pa.int64()),
                }
            )
            for outcome, event in zip(outcomes, self._followed, strict=True)
        )


def add_tallies(tallies: Iterable[pa.Table]) -> pa.Table:
    """The sum of one or more tallies with the same columns."""
    rows = pa.concat_tables(tallies)
    keys = [name for name in rows.column_names if name not in ("visits", "events")]
    sums = rows.group_by(keys, use_threads=False).aggregate([("visits", "sum"), ("events", "sum")])
    return sums.rename_columns({"visits_sum": "visits", "events_sum": "events"}).select(rows.column_names)


def occurrences(keys: Ints) -> Ints:
    """For each key, how many times it has occurred so far.

    >>> occurrences(np.array([7, 3, 7, 7, 3]))
    array([1, 1, 2, 3, 2])
    """
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = np.arange(1, len(keys) + 1) - np.searchsorted(ordered, ordered)
    return numbers
