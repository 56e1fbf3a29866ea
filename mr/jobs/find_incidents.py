"""Job: incidents on the paths of the tree (DECT, sections 2.3.4 and 4.1).

A mapper has all targets of its shard's contexts, and passes on a bounded shortlist of paths. One
reducer searches the merged list, because a cause shows on paths of many shards.
"""

from collections.abc import Iterator
from functools import cached_property, reduce

import msgspec
from msgspec import Struct

from clickstream.time.calendar import Batches, Calendar
from dect.grid import Grid
from dect.incidents.history import searched
from dect.incidents.search import find_incidents
from dect.incidents.settings import AnomalySettings
from dect.incidents.shortlist import Shortlist
from dect.paths import Paths
from dect.series import Series
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from storage.files import File


class IncidentSpec(Struct, frozen=True):
    timezone: str
    batch_length: int
    sessions: dict[int, int]  # by batch
    settings: AnomalySettings


class Shard(Struct, frozen=True):
    tree: File
    digests: list[File]  # one for each day


class Searched(Struct, frozen=True):
    incidents: File
    watched: int
    cut_short: bool


class FindIncidents(Job[IncidentSpec, Shard, Searched]):
    def mapper(self, _: None, task: Shard) -> Iterator[tuple[int, Block]]:
        def digests() -> Iterator[Series]:
            return (Series.from_table(self.store.read_table(file)) for file in task.digests)

        kept = Paths.from_arrow(self.store.read_table(task.tree, ["path"])["path"])
        yield 0, Block(task.tree.shard, Shortlist.of(digests, kept, self._grid).to_table())

    def reducer(self, _: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Searched]]:
        shortlists = (Shortlist.from_table(block.table) for block in blocks)
        shortlist = reduce(lambda one, other: one.merge(other, self._grid), shortlists)
        found = find_incidents(shortlist, self._grid, self.spec.settings.false_alarms)
        file = self.store.write_lines("incidents", map(msgspec.json.encode, found.incidents))
        yield None, Searched(file, shortlist.tested, found.cut_short)

    @cached_property
    def _grid(self) -> Grid:
        spec = self.spec
        return searched(Batches(Calendar(spec.timezone), spec.batch_length), spec.sessions, spec.settings)


if __name__ == "__main__":
    FindIncidents.run()
