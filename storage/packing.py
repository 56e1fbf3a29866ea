"""Tables of counts as Arrow IPC files, which are read several times as fast as Parquet.

A file has one row, in which each column of the table is a list. A column of lists is its values end to end,
and columns whose lists are equally long share one of those lengths. Integers are stored above their
column's least, in as few bytes as hold them. So little is left to compress that the quickest codec will do.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from clickstream.blocks import NAME, Ints, indexed_by, unlist, whole

Choose = Callable[[pa.Table], pa.Table]  # takes some rows, going by their names and not their numbers

_LEAST, _LENGTHS = b"least", b"lengths"  # in a field's metadata
_OF_LENGTHS = "#"  # begins the name of a column of lengths
_LZ4 = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_SHORT_NAME = pa.dictionary(pa.int16(), pa.string())


def pack(table: pa.Table) -> bytes:
    parts, shapes = [], dict[str, Ints]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        values, metadata = whole(column), {}
        if pa.types.is_list(values.type):
            lengths, values = unlist(values)
            alike = (shape for shape, others in shapes.items() if np.array_equal(lengths, others))
            shapes[shape := next(alike, _OF_LENGTHS + name)] = lengths
            metadata[_LENGTHS] = shape.encode()
        values, least = _narrowed(values)
        parts.append((name, values, metadata | least))
    for shape, lengths in shapes.items():
        parts.append((shape, pa.array(lengths.astype(np.min_scalar_type(lengths.max(initial=0)))), {}))

    schema = pa.schema(pa.field(name, pa.list_(each.type), metadata=about) for name, each, about in parts)
    row = [pa.ListArray.from_arrays(pa.array([0, len(each)], pa.int32()), each) for _, each, _ in parts]
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), schema, options=_LZ4) as writer:
        writer.write_batch(pa.record_batch(row, schema=schema))
    packed: bytes = sink.getvalue().to_pybytes()
    return packed


def unpack(data: bytes, columns: Sequence[str] | None = None, choose: Choose | None = None) -> pa.Table:
    """Those of the columns that it has. The others are never decompressed, nor other rows widened."""
    schema = pa.ipc.open_file(data).schema
    names = schema.names
    wanted = [name for name in (names if columns is None else columns) if name in names]
    about = {name: schema.field(name).metadata or {} for name in wanted if not name.startswith(_OF_LENGTHS)}
    shapes = {name: each[_LENGTHS].decode() for name, each in about.items() if _LENGTHS in each}
    fields = list(map(names.index, {*about, *shapes.values()}))
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=fields)
    row = pa.ipc.open_file(data, options=options).get_batch(0)

    @cache
    def offsets(shape: str) -> pa.Array:
        ends = np.zeros(len(lengths := row[shape].values) + 1, np.int32)
        np.cumsum(lengths.to_numpy(), dtype=np.int32, out=ends[1:])
        return pa.array(ends)

    def column(name: str, values: pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(offsets(shapes[name]), values) if name in shapes else values

    if choose is None:
        return pa.table({name: column(name, _widened(row[name].values, about[name])) for name in about})
    table = choose(pa.table({name: column(name, row[name].values) for name in about}))
    return pa.table({name: _widened(whole(table[name]), about[name]) for name in about})


def _narrowed(array: pa.Array) -> tuple[pa.Array, dict[bytes, bytes]]:
    if array.type == NAME and len(array.dictionary) <= np.iinfo(np.int16).max:
        return indexed_by(array, _SHORT_NAME.index_type), {}
    if array.type != pa.int64() or array.null_count or not len(array):
        return array, {}
    numbers = array.to_numpy()
    least = int(numbers.min())
    above = np.empty(len(numbers), np.min_scalar_type(int(numbers.max()) - least))
    np.subtract(numbers, least, out=above, casting="unsafe")
    return pa.array(above), {_LEAST: b"%d" % least}


def _widened(array: pa.Array, metadata: dict[bytes, bytes]) -> pa.Array:
    if pa.types.is_list(array.type):
        return pa.ListArray.from_arrays(array.offsets, _widened(array.values, metadata))
    if array.type == _SHORT_NAME:
        return indexed_by(array, NAME.index_type)
    if _LEAST not in metadata:
        return array
    numbers = array.to_numpy().astype(np.int64)
    numbers += int(metadata[_LEAST])
    return pa.array(numbers)
