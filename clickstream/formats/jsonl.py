"""JSON objects, whose nested fields go by dotted names such as `request.headers.User-Agent`."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from clickstream.cells import Cells, Fault, text_columns
from clickstream.formats.records import Record, read_records, text_of
from clickstream.layout import Layout, fold
from clickstream.source import Source

_STRETCH_ROWS = 20_000
_STRETCH_CHARACTERS = 8 << 20


def read_text(chunks: Iterator[bytes], source: Source) -> Iterator[Cells]:
    layout = Layout.of(source)
    names = layout.names
    found: set[str] = set()
    example: Record | None = None
    lines: list[int] = []
    rows: list[list[str | None]] = []
    faults: list[Fault] = []
    size, has_pages = 0, False
    for line, record in read_records(chunks, source):
        if isinstance(record, str):
            faults.append((line, record))
        else:
            example = example or record
            values = [field_of(record, name) for name in names]
            if len(found) < len(names):
                found.update(name for name, value in zip(names, values, strict=True) if value is not ABSENT)
            lines.append(line)
            rows.append([text_of(value) for value in values])
            has_pages = has_pages or "page" in values
            size += sum(map(len, filter(None, rows[-1])))
        if len(lines) + len(faults) >= _STRETCH_ROWS or size >= _STRETCH_CHARACTERS:
            yield _cells(layout, lines, rows, faults)
            lines, rows, faults, size = [], [], [], 0
    if example:
        # Records leave out what they do not have, so a whole file may lack values, or even items.
        has_pages |= found.isdisjoint(layout.roles.get("type", ()))
        needed = ("user", "address", "time", *["item"] * has_pages)
        if lacking := [role for role in layout.lacking(found) if role in needed]:
            raise layout.missing(lacking[0], flattened(example))
    yield _cells(layout, lines, rows, faults)


ABSENT = object()


def field_of(record: Record, name: str) -> object:
    """The value at a dotted name, or ABSENT. A key may itself hold dots, or differ in case."""
    if name in record:
        return record[name]
    for key, rest in _routes(tuple(record), name):
        value = record[key]
        if rest:
            value = field_of(value, rest) if isinstance(value, dict) else ABSENT
        if value is not ABSENT:
            return value
    return ABSENT


def flattened(record: Record, prefix: str = "") -> Record:
    """The record with dotted names in place of nesting."""
    fields: Record = {}
    for key, value in record.items():
        fields |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return fields


@lru_cache(maxsize=256)
def _routes(keys: tuple[str, ...], name: str) -> list[tuple[str, str]]:
    """The keys that `name` may begin with, exact ones first, each with what is left of the name."""
    steps = name.split(".")
    splits = [(".".join(steps[:count]), ".".join(steps[count:])) for count in range(len(steps), 0, -1)]
    exact = [(first, rest) for first, rest in splits if first in keys]
    return exact or [(key, rest) for first, rest in splits for key in keys if fold(key) == fold(first)]


def _cells(layout: Layout, lines: list[int], rows: list[list[str | None]], faults: list[Fault]) -> Cells:
    columns: dict[str, pa.Array] = text_columns(layout.names, rows)
    return Cells(np.array(lines, np.int64), layout.assign(columns), faults)
