"""Step 2: n-gram counting (DECT, section 2.3.1). Sessions in; each day's unpruned batch digests out."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from clickstream.blocks import rows_by
from clickstream.sessions.session import STEP_COLUMNS, Sessions
from clickstream.time.calendar import day_name
from dect.ngrams import count_paths
from dect.series import Series
from mr.runtime.protocol import Block
from mr.steps.messages import MESSAGES, Batched, Digested, Span, StoredSessions, receive, send
from mr.steps.spec import Step
from storage.files import File

_BLOCKS_PER_MERGE = 32


class CountNgrams(Step):
    """A key is a day and a shard of the contexts. Shard 0 also adds up the day's sessions by batch."""

    def mapper(self, key: int, block: Block) -> Iterator[tuple[int, Block]]:
        message = receive(block)
        if isinstance(message, StoredSessions):
            for day, file in message.files:
                yield from self._count(day, file)
            return
        if isinstance(message, Batched) and message.file:
            yield from self._count(message.day, message.file)
        yield key, block

    def reducer(self, key: int, blocks: Iterator[Block]) -> Iterator[tuple[int, Block]]:
        if key >= MESSAGES:
            yield from ((key, block) for block in blocks)
            return
        shards = self.spec.digests.shards
        day, shard = divmod(key, shards)
        digested = self._add_up(day, shard, blocks)
        yield send(digested, shard)
        if batches := digested.sessions:
            yield from (send(Span(min(batches), max(batches)), each) for each in range(shards))

    def _count(self, day: int, file: File) -> Iterator[tuple[int, Block]]:
        rules, sessions = self.spec.digests, Sessions.from_table(self.store.read_table(file, STEP_COLUMNS))
        batches = rules.batches.of(sessions.start)
        digest = count_paths(sessions, batches, rules.order, rules.exits)
        for shard, rows in rows_by(digest.paths.shards(rules.shards)):
            yield day * rules.shards + shard, Block(0, digest.take(rows).to_table())
        traffic = pa.table(list(np.unique(batches, return_counts=True)), ["batch", "sessions"])
        yield day * rules.shards, Block(1, traffic)

    def _add_up(self, day: int, shard: int, blocks: Iterator[Block]) -> Digested:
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
        file = self.store.write_packed(folder, _merged(digests), shard=shard) if digests else None
        return Digested(day, file, sessions)


def _merged(digests: list[pa.Table]) -> pa.Table:
    if len(digests) == 1:
        return digests[0]
    return Series.merge([Series.from_table(table) for table in digests]).to_table()
