"""Google Analytics 4's BigQuery export, as Parquet or JSON.

JSON records are first brought to the few nested columns of the Parquet form, so one function maps both.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickstream.blocks import Integers, mask_of, plain, whole, without
from clickstream.reading.cells import Cells, Fault, part_numbers
from clickstream.reading.formats import parquet
from clickstream.reading.formats.records import Record, read_records, text_of
from clickstream.reading.layout import Layout, Roles
from clickstream.reading.source import Source

ROLES: Roles = {"user": ("user_pseudo_id",), "time": ("event_timestamp",), "type": ("event_name",)}

# The events that become one of Trodden's types, and the parameter that is their item.
_KNOWN = {"page_view": ("page", "page_location"), "view_search_results": ("search", "search_term")}
_PARAMETERS = [parameter for _, parameter in _KNOWN.values()]
_ITEM_FIELDS = ("item_name", "item_category", "item_revenue", "item_revenue_in_usd")
_VALUE_FIELDS = ("string_value", "int_value", "double_value")
_NOT_SET = pa.array(["", "(not set)"])

_ITEMS = pa.list_(pa.struct([(name, pa.string()) for name in _ITEM_FIELDS]))
_PARAMS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.struct([("string_value", pa.string())]))]))


def read_parquet(content: BinaryIO, source: Source, groups: range | None) -> Iterator[Cells]:
    layout = _layout(source)
    with parquet.parquet_errors():
        schema = parquet.schema_of(content)
        layout.check(schema.names, schema.names)
        names = [name for name in layout.names if name in schema.names]
        nested = [name for name in ("event_params", "items") if name in schema.names]
        for lines, table in parquet.read_batches(content, source, names + _leaves(content, nested), groups):
            columns = {name: whole(table[name]) for name in table.column_names}
            yield _cells(lines, columns, layout, [])


def read_text(chunks: Iterator[bytes], source: Source) -> Iterator[Cells]:
    layout = _layout(source)
    types = {**dict.fromkeys(layout.names, pa.string()), "event_params": _PARAMS, "items": _ITEMS}
    for stretch in read_records(chunks, source):
        slim = {
            line: _slim(record, layout) for line, record in zip(stretch.lines, stretch.records, strict=True)
        }
        events = {line: event for line, event in slim.items() if event}
        faults = stretch.faults + [(line, "not a GA4 event") for line in slim if line not in events]
        columns = {
            name: pa.array([event[name] for event in events.values()], kind) for name, kind in types.items()
        }
        yield _cells(np.array(list(events), np.int64), columns, layout, faults)


def _layout(source: Source) -> Layout:
    layout = Layout.of(source, ROLES)
    return Layout(layout.roles, layout.required | {"type"})


def _leaves(content: BinaryIO, nested: list[str]) -> list[str]:
    """Only a few of the many fields in the nested columns are worth decoding."""
    wanted = {"key", *_VALUE_FIELDS, *_ITEM_FIELDS}
    paths = [path.split(".") for path in parquet.leaf_paths(content)]
    return [
        ".".join(path)
        for path in paths
        if path[0] in nested and path[-1] in wanted and "item_params" not in path
    ]


def _slim(record: Record, layout: Layout) -> Record | None:
    if "event_name" not in record:
        return None
    try:
        return {
            **{name: text_of(record.get(name)) for name in layout.names},
            "event_params": [
                {
                    "key": parameter["key"],
                    "value": {"string_value": _json_value(parameter.get("value") or {})},
                }
                for parameter in record.get("event_params") or ()
                if parameter.get("key") in _PARAMETERS
            ],
            "items": [
                {name: text_of(item.get(name)) for name in _ITEM_FIELDS} for item in record.get("items") or ()
            ],
        }
    except (AttributeError, TypeError):
        return None


def _json_value(value: dict[str, Any]) -> str | None:
    return next((text_of(value[name]) for name in _VALUE_FIELDS if value.get(name) is not None), None)


def _cells(lines: Integers, fields: dict[str, pa.Array], layout: Layout, faults: list[Fault]) -> Cells:
    size = len(lines)
    own = layout.assign({name: fields[name] for name in layout.names if name in fields})
    own = {role: column if role == "time" else parquet.as_text(column) for role, column in own.items()}
    names = plain(own["type"])
    types, item = without(names, _NOT_SET), pa.nulls(size, pa.string())
    for name, (event_type, parameter) in _KNOWN.items():
        is_known = pc.equal(names, name).fill_null(False)
        types = pc.if_else(is_known, event_type, types)
        item = pc.if_else(is_known, _parameter(fields.get("event_params"), parameter, size), item)

    items = fields.get("items", pa.nulls(size, _ITEMS))
    listed = pc.list_value_length(items).fill_null(0).to_numpy()
    has_items = (listed > 0) & ~mask_of(pc.is_in(names, pa.array(list(_KNOWN))))
    counts = np.where(has_items, listed, 1)
    rows, parts = np.repeat(np.arange(size), counts), part_numbers(counts)
    products = items.flatten().take(
        pa.array((np.cumsum(listed) - listed)[rows] + parts, mask=~has_items[rows])
    )

    columns = {role: column.take(rows) for role, column in (own | {"type": types}).items()}
    columns["item"] = pc.coalesce(item.take(rows), _text_field(products, "item_name"))
    columns["category"] = _text_field(products, "item_category")
    columns["value"] = pc.coalesce(
        _text_field(products, "item_revenue"), _text_field(products, "item_revenue_in_usd")
    )
    return Cells(lines[rows], columns, faults, parts)


def _parameter(parameters: pa.Array | None, key: str, size: int) -> pa.Array:
    """A search for a number is exported as one, so each kind of value is looked at."""
    if parameters is None:
        return pa.nulls(size, pa.string())
    entries = parameters.flatten()
    places = np.flatnonzero(mask_of(pc.equal(_text_field(entries, "key"), key)))
    values = pc.struct_field(entries, "value").take(places)
    texts = pc.coalesce(*(_text_field(values, name) for name in _VALUE_FIELDS))
    ends = np.cumsum(pc.list_value_length(parameters).fill_null(0).to_numpy())
    found = np.full(size, -1)
    found[np.searchsorted(ends, places, side="right")] = np.arange(len(places))
    return texts.take(pa.array(found, mask=found < 0))


def _text_field(structs: pa.Array, name: str) -> pa.Array:
    if not pa.types.is_struct(structs.type) or structs.type.get_field_index(name) < 0:
        return pa.nulls(len(structs), pa.string())
    return without(pc.struct_field(structs, name).cast(pa.string()), _NOT_SET)
