"""Job: read raw logs into the store as events by day. A text file is one task; Parquet goes by row group."""

import io
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import BinaryIO

import pyarrow as pa
from msgspec import Struct

from clickstream.blocks import whole
from clickstream.errors import UnreadableLogError
from clickstream.event import Rows
from clickstream.reading.reader import read_rows
from clickstream.reading.source import Source
from clickstream.time.calendar import Calendar
from mr.inputs.logs import Problem, log_content
from mr.runtime.job import Job
from storage.files import File
from storage.forgotten import Forgotten, read_forgotten
from storage.identity import Identified
from storage.ledger import Identity, Piece
from storage.pieces import PieceWriter, count_rows

NO_LIMIT = 1 << 62


class IngestSpec(Struct, frozen=True):
    sources: list[Source]
    timezone: str
    now: int
    forgotten: File | None


class Ingest(Struct, frozen=True):
    url: str
    source: int
    identity: Identity
    # The lines to store, each stretch after one line and up to another. The store has the rest already.
    stretches: tuple[tuple[int, int], ...] = ((0, NO_LIMIT),)
    row_groups: tuple[int, int] | None = None


class Stretch(Struct):
    piece: Piece
    filled: set[str]  # the attributes that have any value in it, and the account


class Ingested(Struct):
    task: Ingest
    stretches: list[Stretch] = []
    rows: int = 0  # these count every line, stored or not: a file is judged whole
    rejected: int = 0
    first_reject: tuple[int, str] | None = None
    is_open: bool = False  # its whole lines may end within a row
    used_timezone: bool = False
    currencies: frozenset[str] = frozenset()
    problem: Problem | None = None


class IngestLogs(Job[IngestSpec, Ingest, Ingested]):
    def mapper(self, _: None, task: Ingest) -> Iterator[tuple[None, Ingested]]:
        try:
            with log_content(task.url, self.spec.sources[task.source]) as content:
                if task.identity.lines is None:
                    result = self._ingest(task, content, None)
                else:
                    identified = Identified(content, task.identity)
                    result = self._ingest(task, io.BufferedReader(identified), identified)
            yield None, result
        except UnreadableLogError as error:
            yield None, Ingested(task, problem=Problem.of(error))

    @cached_property
    def _forgotten(self) -> Forgotten:
        return read_forgotten(self.store, self.spec.forgotten)

    def _ingest(self, task: Ingest, content: BinaryIO, text: Identified | None) -> Ingested:
        spec, result = self.spec, Ingested(task)
        writers = [PieceWriter(self.store, Calendar(spec.timezone), self._forgotten) for _ in task.stretches]
        groups = range(*task.row_groups) if task.row_groups else None
        source, whole_lines = spec.sources[task.source], task.identity.lines or 0
        last_sound = last_rejected = 0
        for rows in read_rows(content, source, timezone=spec.timezone, now=spec.now, groups=groups):
            result.rows += count_rows(rows.events) + len(rows.filtered) + len(rows.rejected)
            result.rejected += len(rows.rejected)
            result.used_timezone |= rows.used_timezone
            result.currencies |= rows.currencies
            if len(rows.rejected) and not result.first_reject:
                result.first_reject = min(zip(*rows.rejected.to_pydict().values(), strict=True))
            last_sound = max(last_sound, _last_line(rows.events), _last_line(rows.filtered))
            last_rejected = max(last_rejected, _last_line(rows.rejected, whole_lines))
            for writer, (after, last) in zip(writers, task.stretches, strict=True):
                writer.add(_of_lines(rows, after, last))
                if last < last_sound:
                    writer.flush()
        result.stretches = [Stretch(writer.finish(), writer.filled) for writer in writers]
        if text:
            # The start of a row that is cut short is rejected, or else is read with its last cell cut.
            result.is_open = last_rejected > last_sound or (not text.ends_line and last_sound <= whole_lines)
        return result


def _last_line(table: pa.Table, limit: int = NO_LIMIT) -> int:
    lines = whole(table["line"]).to_numpy()
    return int(lines.max(initial=0, where=lines <= limit))


def _of_lines(rows: Rows, after: int, last: int) -> Rows:
    def cut(table: pa.Table) -> pa.Table:
        lines = whole(table["line"]).to_numpy()
        inside = (lines > after) & (lines <= last)
        return table if inside.all() else table.filter(inside)

    return replace(rows, events=cut(rows.events), filtered=cut(rows.filtered), rejected=cut(rows.rejected))


if __name__ == "__main__":
    IngestLogs.run()
