"""Job: read raw logs into the store as events by day. A text file is one task; Parquet goes by row group."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa
from msgspec import Struct, field

from clickstream.blocks import times_of, whole
from clickstream.errors import UnreadableLogError
from clickstream.event import Rows
from clickstream.reading.reader import read_rows
from clickstream.reading.source import Source
from clickstream.time.calendar import Calendar
from mr.inputs.logs import Problem, log_content
from mr.runtime.job import Job
from storage.identity import Identified
from storage.ledger import Forgotten, Identity, Piece
from storage.pieces import PieceWriter, count_rows

_NO_LIMIT = 1 << 62


class IngestSpec(Struct, frozen=True):
    sources: list[Source]
    timezone: str
    now: int
    forgotten: Forgotten


class Ingest(Struct, frozen=True):
    url: str
    source: int
    identity: Identity
    known_lines: int = 0  # the store already has the rows of these
    row_groups: tuple[int, int] | None = None


class Ingested(Struct):
    task: Ingest
    body: Piece = field(default_factory=Piece)
    tail: Piece = field(default_factory=Piece)
    times: list[int] = []  # the earliest and latest of the new events are among these
    rows: int = 0  # these two count known lines too: a file is judged whole
    rejected: int = 0
    first_reject: tuple[int, str] | None = None
    used_timezone: bool = False
    problem: Problem | None = None


class IngestLogs(Job[IngestSpec, Ingest, Ingested]):
    def mapper(self, _: None, task: Ingest) -> Iterator[tuple[None, Ingested]]:
        try:
            with log_content(task.url, self.spec.sources[task.source]) as content:
                is_text = task.identity.lines is not None
                identified = io.BufferedReader(Identified(content, task.identity)) if is_text else content
                yield None, self._ingest(task, identified)
        except UnreadableLogError as error:
            yield None, Ingested(task, problem=Problem.of(error))

    def _ingest(self, task: Ingest, content: BinaryIO) -> Ingested:
        spec, result = self.spec, Ingested(task)
        body, tail = (PieceWriter(self.store, Calendar(spec.timezone), spec.forgotten) for _ in range(2))
        whole_lines = _NO_LIMIT if task.identity.lines is None else task.identity.lines
        groups = range(*task.row_groups) if task.row_groups else None
        source = spec.sources[task.source]
        for rows in read_rows(content, source, timezone=spec.timezone, now=spec.now, groups=groups):
            result.rows += count_rows(rows.events) + len(rows.filtered) + len(rows.rejected)
            result.rejected += len(rows.rejected)
            result.used_timezone |= rows.used_timezone
            if len(rows.rejected) and not result.first_reject:
                result.first_reject = min(zip(*rows.rejected.to_pydict().values(), strict=True))
            new = _of_lines(rows, task.known_lines, _NO_LIMIT)
            if len(times := times_of(new.events)):
                result.times += [int(times.min()), int(times.max())]
            body.add(_of_lines(new, 0, whole_lines))
            tail.add(_of_lines(new, whole_lines, _NO_LIMIT))
        result.body, result.tail = body.finish(), tail.finish()
        return result


def _of_lines(rows: Rows, after: int, last: int) -> Rows:
    def cut(table: pa.Table) -> pa.Table:
        lines = whole(table["line"]).to_numpy()
        inside = (lines > after) & (lines <= last)
        return table if inside.all() else table.filter(inside)

    return replace(rows, events=cut(rows.events), filtered=cut(rows.filtered), rejected=cut(rows.rejected))


if __name__ == "__main__":
    IngestLogs.run()
