"""Job: changes on the paths of the tree (DECT, sections 2.3.4 and 4.1), in slices and in amounts.

A mapper has all targets of its shard's contexts, and passes on a bounded shortlist of paths. Or it has
the sessions of a day that is new, and stores the sums of their activity. One reducer searches the merged
list and all days' sums, because a cause shows on paths of many shards.
"""

from collections.abc import Iterator
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from clickstream.actions import Goal
from clickstream.attributes import ATTRIBUTE
from clickstream.threads import CORES, in_threads
from clickstream.time.calendar import day_name
from dect.grid import Grid
from dect.paths import Paths
from dect.series import Series
from incidents.history import SearchedTime
from incidents.search import SearchResult, search
from incidents.series import SeriesSums
from incidents.shortlist import Shortlist
from metrics.activity import activity_sums, periods_for
from metrics.measures import SESSION_COLUMNS
from metrics.sums import BY_EACH
from mr.inputs.sessions import SessionDay
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.files import File

_ACTIVITY = -1  # as a block's order; a shortlist's is its shard
_SESSIONS = ("path", "batch", "sessions")
_PATHS_HELD = 2_000_000  # of a shard's digests, in about 130 MB. With more, they are read again as needed


class IncidentSpec(Struct, frozen=True):
    history: SearchedTime
    goals: list[Goal]
    exits: bool
    attributes: list[str]  # that are watched
    reader_changes: list[int]  # the times from which logs were read in another way
    attribute_changes: dict[str, int]  # and the last such time for each attribute
    sums: list[File]  # of the metrics, for each day
    activity: dict[int, File]  # by day, the stored sums that are still valid


class Shard(Struct, frozen=True, tag=True):
    tree: File
    digests: list[File]  # one for each day


class Searched(Struct, frozen=True):
    found: SearchResult
    watched: int
    unreached: list[Goal]  # the goals that no searched session reached
    activity: dict[int, File]


class FindIncidents(Job[IncidentSpec, Shard | SessionDay, Searched]):
    def mapper(self, _: None, task: Shard | SessionDay) -> Iterator[tuple[int, Block]]:
        spec, grid = self.spec, self._grid
        if isinstance(task, SessionDay):
            actions = list(dict.fromkeys(goal.conversion for goal in spec.goals))
            parts = partial(
                task.read, self.store, [*SESSION_COLUMNS, *(ATTRIBUTE + name for name in spec.attributes)]
            )
            table = activity_sums(parts, periods_for(grid.batches), actions, spec.exits)
            yield (
                0,
                note(
                    {task.day: self.store.write_arrow(f"tallies/day={day_name(task.day)}", table)}, _ACTIVITY
                ),
            )
            return

        def digests() -> Iterator[Series]:
            return (Series.from_table(self.store.read_table(file, _SESSIONS)) for file in task.digests)

        fits = sum(file.rows for file in task.digests) <= _PATHS_HELD
        held = [each.narrowed() for each in digests()] if fits else None
        kept = Paths.from_arrow(self.store.read_table(task.tree, ["path"])["path"])
        shortlist = Shortlist.of(lambda: held or digests(), kept, grid, spec.history.judged(grid))
        yield 0, Block(task.tree.shard, shortlist.to_table())

    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Searched]]:
        spec, grid, files = self.spec, self._grid, dict(self.spec.activity)
        judged = spec.history.judged(grid)

        def shortlists() -> Iterator[Shortlist]:
            yield Shortlist.of(tuple, Paths.of([]), grid, judged)
            for block in blocks:
                if block.order == _ACTIVITY:
                    files.update(read_note(block, dict[int, File]))
                else:
                    yield Shortlist.from_table(block.table)

        shortlist = Shortlist.merged(shortlists(), grid)
        activity = in_threads(self.store.read_table, [files[day] for day in sorted(files)], CORES.get())
        traffic = in_threads(self._traffic, spec.sums, CORES.get())
        sums = SeriesSums(activity, traffic, grid, judged, spec.attribute_changes)
        found = search(shortlist, sums, spec.goals, spec.history.settings.false_alarms, spec.reader_changes)
        unreached = [goal for goal in spec.goals if not sums.one("reach", str(goal.conversion)).any()]
        yield None, Searched(found, shortlist.watched, unreached, files)

    def _traffic(self, file: File) -> pa.Table:
        sums = self.store.read_table(file, [*BY_EACH, "sessions"])
        return sums.filter(pc.is_in(sums["attribute"], pa.array([None, *self.spec.attributes], pa.string())))

    @cached_property
    def _grid(self) -> Grid:
        return self.spec.history.grid()


if __name__ == "__main__":
    FindIncidents.run()
