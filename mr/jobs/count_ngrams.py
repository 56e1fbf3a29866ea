"""Job: n-gram counting (DECT, section 2.3.1). Sessions in; each day's unpruned batch digests out."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import rows_by
from clickstream.sessions.session import Sessions
from clickstream.time.calendar import Batches, Calendar, day_name
from dect.ngrams import count_paths
from dect.series import Series
from mr.runtime.job import Job
from mr.runtime.protocol import Block
from storage.files import File

_BLOCKS_PER_MERGE = 32


class DigestSpec(Struct, frozen=True):
    timezone: str
    batch_length: int
    order: int
    exits: bool
    shards: int


class SessionFile(Struct, frozen=True):
    day: int
    file: File


class Digested(Struct, frozen=True):
    day: int
    file: File | None = None
    sessions: dict[int, int] = {}  # by batch


class CountNgrams(Job[DigestSpec, list[SessionFile], Digested]):
    """A key is a day and a shard of the contexts. Shard 0 also adds up the day's sessions by batch."""

    def mapper(self, _: None, task: list[SessionFile]) -> Iterator[tuple[int, Block]]:
        spec = self.spec
        for each in task:
            sessions = Sessions.from_table(self.store.read_table(each.file))
            batches = Batches(Calendar(spec.timezone), spec.batch_length).of(sessions.start)
            digest = count_paths(sessions, batches, spec.order, spec.exits)
            for shard, rows in rows_by(digest.paths.shards(spec.shards)):
                yield each.day * spec.shards + shard, Block(0, digest.take(rows).to_table())
            traffic = pa.table(list(np.unique(batches, return_counts=True)), ["batch", "sessions"])
            yield each.day * spec.shards, Block(1, traffic)

    def reducer(self, key: int, blocks: Iterator[Block]) -> Iterator[tuple[None, Digested]]:
        day, shard = divmod(key, self.spec.shards)
        digests: list[pa.Table] = []
        sessions: dict[int, int] = {}
        for order, table in blocks:
            if order == 0:
                digests = (
                    [table, _merged(digests)] if len(digests) == _BLOCKS_PER_MERGE else [*digests, table]
                )
            else:
                for batch, count in zip(*table.to_pydict().values(), strict=True):
                    sessions[batch] = sessions.get(batch, 0) + count
        folder = f"digests/day={day_name(day)}"
        file = self.store.write_table(folder, _merged(digests), shard=shard) if digests else None
        yield None, Digested(day, file, sessions)


def _merged(digests: list[pa.Table]) -> pa.Table:
    if len(digests) == 1:
        return digests[0]
    return Series.merge([Series.from_table(table) for table in digests]).to_table()


if __name__ == "__main__":
    CountNgrams.run()
