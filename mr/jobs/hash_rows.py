"""Job: check files, and hash their rows so that order, sharding and encoding play no part."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from clickstream.blocks import (
    Hashes,
    encode,
    hash_names,
    mask_of,
    mix,
    offsets_of,
    spans,
    times_of,
    unlist,
    whole,
)
from mr.runtime.job import Job
from storage.files import File
from storage.store import DamagedFileError

MODULUS = 1 << 64


class Hash(Struct, frozen=True):
    label: str  # comes back with the result; hashes with one label are meant to be summed
    file: File
    rows: bool = True  # False only checks the checksum
    lines: tuple[int, int] | None = None  # for events: only those after one line, up to another
    since: int | None = None  # and only those from this instant on


class Hashed(Struct, frozen=True):
    label: str
    hash: int = 0
    damage: str | None = None


class HashRows(Job[None, list[Hash], Hashed]):
    def mapper(self, _: None, tasks: list[Hash]) -> Iterator[tuple[None, Hashed]]:
        for task in tasks:
            try:
                yield None, Hashed(task.label, self._hash(task) % MODULUS)
            except DamagedFileError as error:
                yield None, Hashed(task.label, damage=str(error))
            except FileNotFoundError:
                yield None, Hashed(task.label, damage=f"{self.store.locate(task.file.path)} is missing")

    def _hash(self, task: Hash) -> int:
        if task.rows and task.file.path.endswith(".parquet"):
            table = self.store.read_table(task.file)
            if task.lines:
                lines = whole(table["line"]).to_numpy()
                table = table.filter((lines > task.lines[0]) & (lines <= task.lines[1]))
            if task.since is not None:
                table = table.filter(times_of(table) >= task.since)
            return int(_hash_rows(table).sum()) if len(table) else 0
        if task.rows and task.file.path.endswith(".jsonl.zst"):
            return sum(map(xxh3_64_intdigest, self.store.read_lines(task.file)))
        return xxh3_64_intdigest(self.store.read(task.file))


def _hash_rows(table: pa.Table) -> Hashes:
    """By the columns' names. Files lack some columns that are null throughout, so a null adds nothing."""
    hashes = np.zeros(len(table), np.uint64)
    for name, column in zip(hash_names(pa.array(table.column_names)), table.columns, strict=True):
        hashes += mix(name + _hash_values(column)) * mask_of(column.is_valid())
    return mix(hashes)


def _hash_values(column: pa.Array | pa.ChunkedArray) -> Hashes:
    array = whole(column)
    if pa.types.is_struct(array.type):
        hashes = np.ones(len(array), np.uint64)
        for child in array.flatten():
            hashes = mix(hashes + _hash_values(child))
        return hashes
    if pa.types.is_list(array.type):
        lengths, values = unlist(array.fill_null([]) if array.null_count else array)
        positions = spans(np.ones_like(lengths), lengths).astype(np.uint64)
        sums = np.cumsum(np.append(np.uint64(0), mix(_hash_values(values) + mix(positions))))
        return np.diff(sums[offsets_of(lengths)])
    if pa.types.is_integer(array.type) and not array.null_count:
        return mix(array.to_numpy().astype(np.uint64))
    codes, names = encode(array)
    texts = names if pa.types.is_binary(names.type) else names.cast(pa.string())
    return np.append(hash_names(texts), np.uint64(1))[codes]


if __name__ == "__main__":
    HashRows.run()
