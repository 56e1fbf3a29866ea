"""Finds a table's header and delimiter, below any title that a person or a spreadsheet put above it."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from clickstream.reading import limits, streams
from clickstream.reading.formats.lines import Block
from clickstream.reading.layout import Layout
from clickstream.reading.source import Source, fold

DELIMITERS = ",;\t|"
TITLE_LINES = 100
_LONGEST_HEADER = 100_000

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_LINE_BYTES))


@dataclass(frozen=True)
class Header:
    cells: Sequence[str]
    delimiter: str
    places: dict[str, int]  # of the columns that are read

    @cached_property
    def width(self) -> int:
        """How many cells a row needs. Spreadsheets add empty ones after the last column."""
        return max(place + 1 for place, cell in enumerate(self.cells) if cell.strip())

    @cached_property
    def is_padded(self) -> bool:
        """Whether the table has a space after each delimiter, or is aligned with spaces."""
        return all(cell.startswith(" ") for cell in self.cells[1 : self.width]) or all(
            cell.endswith(" ") for cell in self.cells[: self.width - 1]
        )

    def is_repeated_by(self, row: Sequence[str]) -> bool:
        """Files that were joined end to end repeat their header, perhaps in another order."""
        return {fold(self.cells[place]) for place in self.places.values()} <= set(map(fold, row))


def split_line(text: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([text], delimiter=delimiter), [])
    except csv.Error:
        return []


def header_of(cells: Sequence[str], delimiter: str, layout: Layout) -> Header:
    return Header(cells, delimiter, layout.locate([cell.strip().strip('"') for cell in cells]))


def find_header(block: Block, source: Source, layout: Layout) -> tuple[Header, int]:
    """The first line with every required column, and how many lines to skip to reach the rows."""
    if source.header:
        _, _, delimiter = max(_splits(block, source), key=lambda split: len(split[1]), default=(0, [], ","))
        header = header_of(source.header, delimiter, layout)
        layout.check(header.places, source.header)
        return header, 0
    nearest = Header([], ",", {})
    for line, cells, delimiter in _splits(block, source):
        header = header_of(cells, delimiter, layout)
        if not layout.lacking(header.places):
            return header, line - block.first_line + 1
        nearest = max(nearest, header, key=lambda header: (len(header.places), len(header.cells)))
    if b"\0" in block.data[:4]:
        raise streams.undecodable(source.encoding, "the header")
    raise layout.missing(layout.lacking(nearest.places)[0], nearest.cells)


def _splits(block: Block, source: Source) -> Iterator[tuple[int, list[str], str]]:
    for line, text in block.part(0, TITLE_LINES).texts():
        for delimiter in source.delimiter or DELIMITERS:
            yield line, split_line(text[:_LONGEST_HEADER], delimiter), delimiter
