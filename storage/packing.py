"""Tables of counts as Arrow IPC files, which are read three times as fast as Parquet.

Parquet spends that time on taking lists apart. Here they stay as they are in memory, and integers are
stored above their column's least, in as few bytes as hold them.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from clickstream.blocks import NAME, whole

Choose = Callable[[pa.Table], pa.Table]  # takes some rows, going by their names and not their numbers

_LEAST = b"least"
_ZSTD = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)
_SHORT_NAME = pa.dictionary(pa.int16(), pa.string())


def pack(table: pa.Table) -> bytes:
    fields, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        array, metadata = _narrowed(whole(column))
        fields.append(pa.field(name, array.type, metadata=metadata))
        columns.append(array)
    sink, schema = pa.BufferOutputStream(), pa.schema(fields)
    with pa.ipc.new_file(sink, schema, options=_ZSTD) as writer:
        writer.write_batch(pa.record_batch(columns, schema=schema))
    packed: bytes = sink.getvalue().to_pybytes()
    return packed


def unpack(data: bytes, columns: Sequence[str] | None = None, choose: Choose | None = None) -> pa.Table:
    """Those of the columns that it has. The others are never decompressed, nor other rows widened."""
    names = pa.ipc.open_file(data).schema.names
    wanted = names if columns is None else [name for name in columns if name in names]
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=list(map(names.index, wanted)))
    batch = pa.ipc.open_file(data, options=options).get_batch(0)
    table = pa.Table.from_batches([batch])
    table = choose(table) if choose else table
    return pa.table({name: _widened(whole(table[name]), batch.field(name).metadata or {}) for name in wanted})


def _narrowed(array: pa.Array) -> tuple[pa.Array, dict[bytes, bytes]]:
    if pa.types.is_list(array.type):
        values, metadata = _narrowed(array.values)
        return pa.ListArray.from_arrays(array.offsets, values), metadata
    if array.type == NAME and len(array.dictionary) <= np.iinfo(np.int16).max:
        return array.cast(_SHORT_NAME, safe=False), {}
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
        return array.cast(NAME, safe=False)
    if _LEAST not in metadata:
        return array
    return pa.array(np.add(array.to_numpy(), int(metadata[_LEAST]), dtype=np.int64, casting="unsafe"))
