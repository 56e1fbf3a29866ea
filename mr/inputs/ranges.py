"""Cutting a large plain text log into ranges that tasks read in parallel.

The cuts, and the headings at them, are guesses. Each task checks its own, and where one fails the file is
read whole. A cut lies where the reader of the whole file would end a block, so both see the same blocks.
"""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
from msgspec import Struct
from xxhash import xxh3_128

from clickstream.errors import UnreadableLogError
from clickstream.reading import streams
from clickstream.reading.excerpts import Excerpt, Heading
from clickstream.reading.formats import lines
from clickstream.reading.reader import heading_after, read_excerpt
from clickstream.reading.source import Source
from clickstream.time.lengths import NEVER
from mr.inputs.logs import opened
from storage.ledger import Identity

RANGE_BYTES = 64 << 20


class Range(Struct, frozen=True):
    start: int  # in the content
    mark: int  # the length of the byte-order mark, which is in the file but not in its content
    identity: Identity
    lines_above: int
    above: Heading | None  # None for the first
    below: Heading | None  # None for the last

    def chunks(self, content: BinaryIO) -> Iterator[bytes]:
        """Chunks that end at the same offsets as when the whole file is read."""
        return chain([content.read(-self.start % streams.CHUNK_BYTES)], streams.chunks_of(content))


class RangeCutter:
    """Finds a log's `ranges` as its content streams through `watch`. With none, the log is read whole."""

    def __init__(self, url: str, size: int, source: Source) -> None:
        self._url, self._size, self._source = url, size, source
        self.ranges: list[Range] = []
        self._mark = self._start = self._lines_above = 0
        self._above: Heading | None = None
        self._hasher, self._length, self._lines, self._quotes = xxh3_128(), 0, 0, 0

    def watch(self, content: BinaryIO) -> BinaryIO:
        is_utf8 = codecs.lookup(self._source.encoding).name in ("utf-8", "utf-8-sig")
        if not is_utf8 or self._size < 1.5 * RANGE_BYTES:
            return content
        return streams.as_file(self._watched(streams.chunks_of(content)))

    def _watched(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        heading, unfinished, position, last_cut = None, b"", 0, 0
        for chunk in chunks:
            yield chunk
            end = chunk.rfind(b"\n") + 1
            if not end and len(chunk) < streams.CHUNK_BYTES:
                unfinished += chunk
                continue
            text, unfinished = b"".join([unfinished, memoryview(chunk)[:end]]), chunk[end:]
            heading = heading_after(heading, text, self._source) if heading else self._first_heading(text)
            if heading is None or not end:  # after so long a line, blocks end elsewhere
                self.ranges = []
                yield from chunks
                return
            self._take(text)
            position += len(chunk)
            if self._is_due(position, position - last_cut):
                self._cut(heading)
                last_cut = position
        self._take(unfinished)
        if self.ranges:
            self._cut(None)

    def _first_heading(self, head: bytes) -> Heading | None:
        """The heading that applies after `head`, or None if the file is compressed or cannot be cut."""
        with opened(self._url) as raw:
            stored = raw.read(len(codecs.BOM_UTF8) + len(head))
        self._mark = len(codecs.BOM_UTF8) * stored.startswith(codecs.BOM_UTF8)
        if not stored.startswith(head, self._mark):
            return None
        excerpt = Excerpt()
        try:
            for _ in read_excerpt(iter([head]), self._source, excerpt, timezone="UTC", now=NEVER):
                pass
        except UnreadableLogError:
            return None
        return excerpt.heading

    def _take(self, text: bytes) -> None:
        letters = np.frombuffer(text, np.uint8)
        self._hasher.update(text)
        self._length += len(text)
        self._lines += int(np.count_nonzero(letters == ord("\n")))
        if self._source.format == "csv" and b'"' in text:
            self._quotes += int(np.count_nonzero(letters == ord('"')))

    def _is_due(self, position: int, length: int) -> bool:
        """An odd number of quotes may mean an open cell, so wait. After two ranges, assume a stray quote."""
        if position % lines.BLOCK_BYTES or self._size - position < RANGE_BYTES / 2:
            return False
        return length >= RANGE_BYTES * (2 if self._quotes % 2 else 1)

    def _cut(self, heading: Heading | None) -> None:
        identity = Identity(self._hasher.hexdigest(), self._length, self._lines)
        self.ranges.append(Range(self._start, self._mark, identity, self._lines_above, self._above, heading))
        self._start += self._length
        self._lines_above += self._lines
        self._above, self._hasher, self._length, self._lines, self._quotes = heading, xxh3_128(), 0, 0, 0
