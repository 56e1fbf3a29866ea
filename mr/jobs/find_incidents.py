"""Job: changes on the paths of the tree (DECT, sections 2.3.4 and 4.1), in slices and in amounts.

A mapper has all targets of its shard's contexts, and passes on a bounded shortlist of paths. Or it has
the sessions of a day that is new, and stores their tally. One reducer searches the merged list and all
days' tallies, because a cause shows on paths of many shards.
"""

from collections.abc import Iterator
from functools import cached_property, partial

from msgspec import Struct

from clickstream.actions import Goal
from clickstream.attributes import ATTRIBUTE
from clickstream.sessions.session import MARK_COLUMNS, STEP_COLUMNS
from clickstream.time.calendar import day_name
from dect.grid import Grid
from dect.incidents.amounts.tallies import Tallies
from dect.incidents.amounts.tally import Tally
from dect.incidents.amounts.tallying import tally
from dect.incidents.history import History
from dect.incidents.search import Found, search
from dect.incidents.shortlist import Shortlist
from dect.paths import Paths
from dect.series import Series
from mr.inputs.sessions import SessionDay
from mr.runtime.job import Job
from mr.runtime.protocol import Block, note, read_note
from storage.files import File

_TALLY = -1  # as a block's order; a shortlist's is its shard
_PATHS_HELD = 2_000_000  # of a shard's digests, in about 130 MB. With more, they are read again as needed


class IncidentSpec(Struct, frozen=True):
    history: History
    goals: list[Goal]
    exits: bool
    attributes: list[str]  # that any session has
    reader_seams: list[int]  # the times from which logs were read in another way
    attribute_seams: dict[str, int]  # and the last such time for each attribute
    tallies: dict[int, File]  # by day, those that still hold


class Shard(Struct, frozen=True, tag=True):
    tree: File
    digests: list[File]  # one for each day


class Searched(Struct, frozen=True):
    found: Found
    watched: int
    unreached: list[Goal]  # by any session that was searched
    tallies: dict[int, File]


class FindIncidents(Job[IncidentSpec, Shard | SessionDay, Searched]):
    def mapper(self, _: None, task: Shard | SessionDay) -> Iterator[tuple[int, Block]]:
        if isinstance(task, SessionDay):
            actions = list(dict.fromkeys(goal.conversion for goal in self.spec.goals))
            columns = [*STEP_COLUMNS, *MARK_COLUMNS, *(ATTRIBUTE + name for name in self.spec.attributes)]
            parts = partial(task.read, self.store, columns)
            table = tally(parts, self._grid.batches, actions, self.spec.exits).to_table()
            file = self.store.write_packed(f"tallies/day={day_name(task.day)}", table)
            yield 0, note({task.day: file}, _TALLY)
            return

        def digests() -> Iterator[Series]:
            return (Series.from_table(self.store.read_table(file)) for file in task.digests)

        fits = sum(file.rows for file in task.digests) <= _PATHS_HELD
        held = [each.narrowed() for each in digests()] if fits else None
        kept = Paths.from_arrow(self.store.read_table(task.tree, ["path"])["path"])
        shortlist = Shortlist.of(lambda: held or digests(), kept, self._grid)
        yield 0, Block(task.tree.shard, shortlist.to_table())

    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Searched]]:
        spec, files, shortlist = self.spec, dict(self.spec.tallies), Shortlist.empty(self._grid)
        for block in blocks:
            if block.order == _TALLY:
                files |= read_note(block, dict[int, File])
            else:
                shortlist = shortlist.merge(Shortlist.from_table(block.table), self._grid)

        days = (Tally.from_table(self.store.read_table(files[day])) for day in sorted(files))
        tallies = Tallies(days, self._grid, spec.attribute_seams)
        found = search(shortlist, tallies, spec.goals, spec.history.settings.false_alarms, spec.reader_seams)
        unreached = [goal for goal in spec.goals if not tallies.has(goal.conversion)]
        yield None, Searched(found, shortlist.tested, unreached, files)

    @cached_property
    def _grid(self) -> Grid:
        return self.spec.history.grid()


if __name__ == "__main__":
    FindIncidents.run()
