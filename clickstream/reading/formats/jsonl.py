"""JSON objects, whose nested fields go by dotted names such as `request.headers.User-Agent`."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from clickstream.reading.cells import Cells
from clickstream.reading.formats.records import Record, read_records, text_of
from clickstream.reading.layout import Layout
from clickstream.reading.source import Source, fold


def read_text(chunks: Iterator[bytes], source: Source) -> Iterator[Cells]:
    layout = Layout.of(source)
    found: set[str] = set()
    example: Record = {}
    has_pages = False
    for stretch in read_records(chunks, source):
        example = example or next(filter(None, stretch.records), {})
        fields = text_fields(stretch.records, layout.names)
        found.update(fields)
        absent = pa.nulls(len(stretch.records), pa.string())
        columns = layout.assign({name: fields.get(name, absent) for name in layout.names})
        has_pages = has_pages or _has_pages(columns.get("type"), source)
        yield Cells(stretch.line_numbers, columns, stretch.faults)
    # Records leave out what they do not have, so a whole file may lack values, or even items.
    needed = ("user", "address", "time", *["item"] * has_pages)
    if found.intersection(layout.roles.get("account", ())):  # as from a server, which knows no devices
        needed = needed[1:]
    if example and (lacking := [role for role in layout.lacking(found) if role in needed]):
        raise layout.missing(lacking[0], flattened(example))


def flattened(record: Record, prefix: str = "") -> Record:
    """The record with dotted names in place of nesting."""
    fields: Record = {}
    for key, value in record.items():
        fields |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return fields


def text_fields(records: list[Record], names: list[str]) -> dict[str, pa.Array]:
    """A column for each of the names that any record has."""
    return {name: _texts(values) for name, values in _fields(records, names).items()}


def _fields(records: list[Record], names: list[str]) -> dict[str, list[object]]:
    """The values under each name that any record has. A key may itself hold dots, or differ in case."""
    keys = {key: fold(key) for key in sorted(set().union(*records))}
    fields: dict[str, list[object]] = {}
    for name in names:
        for key, rest in _routes(keys, name):
            values = [record.get(key) for record in records]
            if rest:
                inner = _fields([value if isinstance(value, dict) else {} for value in values], [rest])
                if not inner:
                    continue
                values = inner[rest]
            if name in fields:
                pairs = zip(fields[name], values, strict=True)
                values = [value if earlier is None else earlier for earlier, value in pairs]
            fields[name] = values
    return fields


def _routes(keys: dict[str, str], name: str) -> list[tuple[str, str]]:
    """The keys that `name` may begin with, exact ones first, each with what is left of the name."""
    steps = name.split(".")
    splits = [(".".join(steps[:count]), ".".join(steps[count:])) for count in range(len(steps), 0, -1)]
    routes = [(first, rest) for first, rest in splits if first in keys]
    for first, rest in splits:
        wanted = fold(first)
        routes += [(key, rest) for key, folded in keys.items() if folded == wanted and key != first][:3]
    return routes


def _texts(values: list[object]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except (pa.ArrowException, UnicodeEncodeError):
        return pa.array([text_of(value) for value in values], pa.string())


def _has_pages(types: pa.Array | None, source: Source) -> bool:
    names = [None] if types is None else pc.unique(types).to_pylist()
    return any(source.rename_types.get(name or "", name or source.type) == "page" for name in names)
