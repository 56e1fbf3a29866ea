"""A log inside JSON lines, each with one line of it as a field: Docker keeps a container's output so."""

from collections.abc import Iterator
from contextlib import suppress

import ujson

from clickstream.reading.formats.lines import line_blocks
from clickstream.reading.formats.records import text_of
from clickstream.reading.source import Source


def unwrapped(chunks: Iterator[bytes], source: Source) -> Iterator[bytes]:
    """Line for line, so that numbers hold. A line that wraps nothing stays as it is."""
    for block in line_blocks(chunks, source):
        lines = block.data.decode().split("\n")
        for place, line in enumerate(lines):
            with suppress(ValueError, TypeError, KeyError):
                lines[place] = (text_of(ujson.loads(line)[source.unwrap]) or "").rstrip().replace("\n", " ")
        for number, reason in block.faults:  # which were emptied, and would pass for blank
            lines[number - block.first_line] = reason
        yield "\n".join(lines).encode()
