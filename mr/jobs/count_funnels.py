"""Job: the funnels and the daily conversions that the report shows. Sessions in; their counts out."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from msgspec import Struct

from clickstream.actions import Action
from clickstream.attributes import ATTRIBUTE
from clickstream.blocks import Ints, Mask, encoded, times_of
from clickstream.sessions.session import MARK_COLUMNS, STEP_COLUMNS, TIME_COLUMNS, Sessions
from clickstream.slices import Condition, attribute_of
from dect.funnels.breakdown import Group, add_cells, cells_of, groups_of
from dect.funnels.progress import Funnel, Progress, session_progress
from dect.grid import HOUR
from dect.locate import Slice
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from storage.files import File

WHO, WITHIN, OUTSIDE = "who", "within", "outside"  # the attribute that `Wanted.who` makes, and its values
HOURS = 25  # in the longest day
_TOTALS = 0  # the key before those of the funnels
_BLOCKS_PER_MERGE = 32


class Wanted(Struct, frozen=True):
    funnel: Funnel
    edges: list[int]  # when each period begins, and when the last one ends
    attributes: list[str] = []
    who: list[Slice] = []


class FunnelSpec(Struct, frozen=True):
    days: list[int]  # their edges
    goals: list[Action]
    wanted: list[Wanted]


class Totals(Struct, frozen=True, tag=True):
    hours: list[list[int]]  # sessions by day, and by whole hours since it began
    # By goal and day. A conversion is a session, and `squares` are those of each one's value.
    conversions: list[list[float]]
    value: list[list[float]]
    squares: list[list[float]]


class Counted(Struct, frozen=True, tag=True):
    number: int  # among those wanted
    groups: list[Group]


class CountFunnels(Job[FunnelSpec, list[File], Totals | Counted]):
    def mapper(self, _: None, task: list[File]) -> Iterator[tuple[int, Block]]:
        wanted = self.spec.wanted
        names = {name for each in wanted for names in (each.attributes, *each.who) for name in names}
        columns = [*STEP_COLUMNS, *MARK_COLUMNS, *(ATTRIBUTE + name for name in sorted(names))]
        columns += TIME_COLUMNS * any(each.funnel.is_timed for each in wanted)
        for file in task:
            table = self.store.read_table(file, columns)
            sessions = Sessions.from_table(table)
            yield _TOTALS, Block(0, self._totals(sessions))
            for key, each in enumerate(wanted, _TOTALS + 1):
                if (cells := _cells(each, table, sessions)) is not None:
                    yield key, Block(0, cells)

    def reducer(self, key: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Totals | Counted]]:
        if key == _TOTALS:
            yield None, self._summed(blocks)
            return
        cells = []
        for block in blocks:
            cells.append(block.table)
            if len(cells) == _BLOCKS_PER_MERGE:
                cells = [add_cells(cells)]
        wanted = self.spec.wanted[key - 1]
        groups = groups_of(add_cells(cells), len(wanted.funnel.steps), len(wanted.edges) - 1)
        yield None, Counted(key - 1, list(groups))

    def _totals(self, sessions: Sessions) -> pa.Table:
        """One column: the fields of `Totals`, flat."""
        edges = np.array(self.spec.days)
        (day, inside), days = _periods(edges, sessions.start), len(edges) - 1
        day = day[inside]
        hour = np.minimum((sessions.start[inside] - edges[day]) // HOUR, HOURS - 1)
        sums = [np.bincount(day * HOURS + hour, minlength=days * HOURS)]
        for goal in self.spec.goals:
            events, value = sessions.reached(goal)
            sums += [np.bincount(day, each[inside], days) for each in (events > 0, value, value**2)]
        return pa.table({"sums": np.concatenate(sums, dtype=np.float64)})

    def _summed(self, blocks: Iterator[Block]) -> Totals:
        days = len(self.spec.days) - 1
        # The last digits of money vary with the order of the sums.
        sums = np.round(sum(block.table["sums"].to_numpy() for block in blocks), 2)
        hours, by_goal = np.split(sums, [days * HOURS])
        by_measure = by_goal.reshape(len(self.spec.goals), 3, days).swapaxes(0, 1)
        return Totals(hours.reshape(days, HOURS).astype(np.int64).tolist(), *by_measure.tolist())


def _periods(edges: Ints, times: Ints) -> tuple[Ints, Mask]:
    return np.searchsorted(edges, times, "right") - 1, (times >= edges[0]) & (times < edges[-1])


def _cells(wanted: Wanted, table: pa.Table, sessions: Sessions) -> pa.Table | None:
    periods, inside = _periods(np.array(wanted.edges), times_of(table, "start"))
    if not inside.any():
        return None
    progress = session_progress(sessions, wanted.funnel)
    if not len(rows := np.flatnonzero(inside & (progress.reached > 0))):
        return None
    attributes = {name: attribute_of(table, name).take(rows) for name in wanted.attributes}
    if wanted.who:
        meets = [
            [Condition(name, (value,)).holds(table) for name, value in each.items()] for each in wanted.who
        ]
        within = np.any([np.all(each, axis=0) for each in meets], axis=0)
        attributes[WHO] = encoded(pa.array(np.where(within[rows], WITHIN, OUTSIDE), pa.string()))
    return cells_of(Progress(*(depths[rows] for depths in progress)), periods[rows], attributes)


if __name__ == "__main__":
    CountFunnels.run()
